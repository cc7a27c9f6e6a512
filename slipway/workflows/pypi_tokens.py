"""Refuses a PyPI token that cannot upload its package, which a release would find out only after other uploads."""

from collections.abc import Callable, Container, Iterator

from packaging.utils import canonicalize_name

from slipway.spec import Stack
from slipway.spec.problems import Problem

from . import config_keys
from .pipelines.publishing import PackageToken


def _other_projects(token: str, package: str) -> list[str]:
    """Return the projects that the token is limited to, if the package is not among them."""
    # It is slow to import, and most stacks have no token for a package.
    import pypitoken  # type: ignore[import-untyped]

    try:
        restrictions = pypitoken.Token.load(token.strip()).restrictions
    except pypitoken.LoaderError:
        return []  # PyPI may know a form that this library does not.
    by_name = (pypitoken.ProjectNamesRestriction, pypitoken.LegacyProjectNamesRestriction)
    limits: list[list[str]] = [each.project_names for each in restrictions if isinstance(each, by_name)]
    return next((projects for projects in limits if canonicalize_name(package) not in projects), [])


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
