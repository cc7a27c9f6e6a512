"""Whether a repo's Actions settings, and its organization's, let workflows use their actions."""

import base64
import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from slipway.workflows.tools import tools_commit, tools_files

from .api import GitHubApi
from .live import LiveRepo
from .settings import Level

_USES = re.compile(r"""(?m)^ *(?:- +)?(?:\{(?:.*,)? *)?uses: +["']?(\w[\w.-]*/[\w./-]+@[^\s"',}]+)""")
_LOCAL = re.compile(r"""(?m)^ *(?:- +)?(?:\{(?:.*,)? *)?uses: +["']?[.$]/([^\s"',}]*)""")
_PINNED = re.compile(r".*@[0-9a-fA-F]{40}")
_BY_GITHUB = ("actions", "github")


def actions_in(text: str) -> set[str]:
    """Return each `owner/repo@ref` that a workflow or a composite action uses."""
    return set(_USES.findall(text))


def with_local_actions(texts: list[str], live: LiveRepo, branch: str) -> list[str]:
    """Return these workflows or actions, and the repo's own actions that they use, however deep."""
    found = list(dict.fromkeys(texts))
    for text in found:  # It grows meanwhile.
        for folder in _LOCAL.findall(text):
            paths = (posixpath.normpath(posixpath.join(folder, name)) for name in ("action.yml", "action.yaml"))
            sources = (live.file(branch, path) for path in paths if not _is_workflow(f"/{path}"))
            found += [source for source in sources if source and source not in found]
    return found


def refuse_forbidden_actions(levels: Sequence[tuple[Level, dict[str, Any]]], workflows: Iterable[str]) -> None:
    """Each level comes with its permissions. The organization is first, since a repo also shows what it inherits."""
    if all(each.get("allowed_actions", "all") == "all" and not each.get("sha_pinning_required") for _, each in levels):
        return
    api = levels[0][0].api
    actions = _with_nested(api, {action for text in workflows for action in actions_in(text)})
    lists = []
    for level, permissions in levels:
        selected = {}
        if permissions.get("allowed_actions") == "selected":
            lists.append(selected := level.read("permissions/selected-actions"))
        if reasons := _reasons(level, permissions, selected, actions):
            level.report.refuse(f"{level.name} would stop the workflows. At {level.page}, {'. Also '.join(reasons)}")
            return
    if lists and not any(lists):
        levels[0][0].report.warn(
            "only selected actions are allowed, by a list that these credentials cannot read. "
            f"Be sure that it has these: {_lines(_outside(api, actions))}"
        )


def _reasons(level: Level, permissions: dict[str, Any], selected: dict[str, Any], actions: set[str]) -> list[str]:
    reasons, outside = [], _outside(level.api, actions)
    if permissions.get("allowed_actions") == "local_only" and outside:
        reasons.append(f"allow selected actions from outside {level.api.owner}, and list these: {_lines(outside)}")
    patterns = [pattern.strip() for pattern in selected.get("patterns_allowed") or ()]
    if blocks := [each for each in patterns if each.startswith("!") and any(_matches(each[1:], a) for a in actions)]:
        reasons.append(f"take these blocks off the list of actions: {', '.join(blocks)}")
    unlisted = [
        action
        for action in outside
        if selected
        and not (selected.get("github_owned_allowed") and _owner(action) in _BY_GITHUB)
        and not any(_matches(pattern, action) for pattern in patterns)
    ]
    if unlisted and selected.get("verified_allowed"):
        level.report.warn(
            f"{level.name} allows some of the workflows' actions only if their creators are verified, which GitHub's "
            f"API does not tell. To be sure, allow these at {level.page}: {_lines(unlisted)}"
        )
    elif unlisted:
        reasons.append(f"add these to the allowed actions: {_lines(unlisted)}")
    # A reusable workflow may still be called by a tag.
    loose = sorted(action for action in actions if not (_PINNED.fullmatch(action) or _is_workflow(action)))
    if permissions.get("sha_pinning_required") and loose:
        reasons.append(f"stop requiring full-length SHAs, or pin these where they are used: {', '.join(loose)}")
    return reasons


def _with_nested(api: GitHubApi, actions: set[str]) -> set[str]:
    """GitHub holds the actions inside a composite one to the same rules, whether or not their steps run."""
    found: set[str] = set()
    while actions:
        found |= actions
        actions = {nested for action in actions for nested in actions_in(_source(api, action))} - found
    return found


@lru_cache(maxsize=256)
def _source(api: GitHubApi, action: str) -> str:
    name, _, ref = action.partition("@")
    owner, repo, *folder = name.split("/")
    if ref == tools_commit():  # It may not be on GitHub yet.
        return tools_files().get(posixpath.join(*folder, "action.yaml"), "")
    for file in [()] if _is_workflow(action) else [("action.yml",), ("action.yaml",)]:
        reply = api.send("GET", f"/repos/{owner}/{repo}/contents/{'/'.join([*folder, *file])}", params={"ref": ref})
        if reply.is_success:
            return base64.b64decode(reply.json()["content"]).decode(errors="replace")
    return ""


def _outside(api: GitHubApi, actions: set[str]) -> list[str]:
    return sorted(action for action in actions if _owner(action) != api.owner.lower())


def _owner(action: str) -> str:
    return action.partition("/")[0].lower()


def _is_workflow(action: str) -> bool:
    return "/.github/workflows/" in action


def _matches(pattern: str, action: str) -> bool:
    return fnmatchcase(action.lower(), pattern.lower())


def _lines(actions: Iterable[str]) -> str:
    """Return the entries to paste into GitHub's list. With `@*`, they outlast an upgrade of the pins."""
    return ", ".join(dict.fromkeys(f"{action.partition('@')[0]}@*" for action in actions))
