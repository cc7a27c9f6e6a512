"""Refuses a PyPI token that cannot upload its package, which a release would find out only after other uploads."""

import base64
import re
from collections.abc import Callable, Container, Iterator

from slipway.spec import Stack
from slipway.spec.packages import normalized
from slipway.spec.problems import Problem

from . import config_keys
from .pipelines.publishing import PackageToken

# A token is a macaroon, which holds its restrictions as JSON in the clear. Older tokens use the second form.
_PROJECTS = re.compile(rb'(?:\[1,|"projects": ?)\[((?:"[a-z0-9-]+",? ?)+)\]')


def _other_projects(token: str, package: str) -> list[str]:
    """Return the projects that the token is limited to, if the package is not among them."""
    text = token.strip().removeprefix("pypi-")
    try:
        macaroon = base64.urlsafe_b64decode(text + "==")
    except ValueError:
        return []
    limits = [re.findall(r"[a-z0-9-]+", found.decode()) for found in _PROJECTS.findall(macaroon)]
    return next((projects for projects in limits if normalized(package) not in projects), [])


def problems(stack: Stack, given: Container[str], text_of: Callable[[str], str | None]) -> Iterator[Problem]:
    for setting, repo in config_keys.uses(stack):
        if repo and isinstance(setting, PackageToken):
            key = config_keys.config_key(stack, setting, repo, given)
            if projects := _other_projects(text_of(key) or "", setting.package):
                own = key if key.endswith(setting.key) else setting.key
                message = (
                    f"{key} can upload only {', '.join(projects)}. Give this package a token of its own: "
                    + config_keys.set_command(stack, setting, own)
                )
                yield Problem(("repos", repo, "release", "packages", setting.package), message)
