"""Whether a repo's Actions settings, and its organization's, let the managed workflows use their actions."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from slipway.observe.github.api import GitHubApi
from slipway.workflows.tools import tools_files

from .finding import Result, failure, warning

_USES = re.compile(r"(?m)^ *(?:- )?uses: ([\w.-]+/[\w./-]+@\w+)")
_BY_GITHUB = ("actions/", "github/")
_WHERE = "in the repo's or the organization's settings, under Actions, General"


def outside_actions(owner: str, workflows: Iterable[str]) -> set[str]:
    """Return the actions of other owners that these workflows use, also from inside the tools repo's."""
    found = set()
    for action in {action for text in workflows for action in _USES.findall(text)}:
        its_owner, _, *folder = action.partition("@")[0].split("/")
        if its_owner.lower() == owner.lower():
            found.update(_USES.findall(tools_files().get("/".join([*folder, "action.yaml"]), "")))
        else:
            found.add(action)
    return found


def check_allowed_actions(api: GitHubApi, path: str, name: str, actions: set[str]) -> Iterator[Result]:
    """`path` is a repo's or the organization's. Settings that the credentials may not read are passed over."""
    settings = _read(api, f"{path}/actions/permissions") or {}
    allowed = settings.get("allowed_actions")
    if settings.get("enabled") is False or settings.get("enabled_repositories") == "none" or allowed == "local_only":
        text = f"{name}: its Actions settings would not let the workflows run, so no gate would report"
        yield failure(text, f"Allow actions {_WHERE}")
    elif allowed == "selected":
        lists = (_read(api, f"{each}/actions/permissions/selected-actions") for each in (path, f"/orgs/{api.owner}"))
        selected = next(filter(None, lists), None)
        if refused := sorted(action for action in actions if not _is_listed(action, selected or {})):
            patterns = ", ".join(dict.fromkeys(f"{action.partition('@')[0]}@*" for action in refused))
            # GitHub's API does not say which creators are verified.
            is_sure = selected is not None and not selected.get("verified_allowed")
            text = f"{name} allows only selected actions, and {'does' if is_sure else 'may'} not allow {patterns}"
            yield (failure if is_sure else warning)(text, f"Add them to the list {_WHERE}")


def _read(api: GitHubApi, path: str) -> Any:
    reply = api.send("GET", path)
    return reply.json() if reply.is_success else None


def _is_listed(action: str, selected: dict[str, Any]) -> bool:
    """A pattern that starts with `!` blocks an action, whatever else allows it."""
    patterns = [pattern.lower() for pattern in selected.get("patterns_allowed") or ()]
    matching = [pattern for pattern in patterns if fnmatchcase(action.lower(), pattern.removeprefix("!"))]
    is_githubs = selected.get("github_owned_allowed") and action.startswith(_BY_GITHUB)
    return bool(matching or is_githubs) and not any(pattern.startswith("!") for pattern in matching)
