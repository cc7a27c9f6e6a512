"""Reads what decides a run's tasks from its event, from git and from GitHub."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from slipway.spec import Repo
from slipway.spec.filters import matches

from .. import changes, web
from ..job import setting
from ..settings import Settings
from . import on_request
from .pulls import payload
from .run_tasks import Occasion

DEPENDABOT = "dependabot[bot]"


def has_secrets() -> bool:
    """Return whether this run's pull request is neither a fork's nor Dependabot's."""
    pull = payload()["pull_request"]
    is_a_fork = (pull["head"]["repo"] or {}).get("full_name") != setting("GITHUB_REPOSITORY")
    return not is_a_fork and pull["user"]["login"] != DEPENDABOT


def read(pipeline: str, repo: Repo, settings: Settings) -> Occasion:
    event, details = setting("GITHUB_EVENT_NAME"), payload()
    is_ours = setting("GITHUB_REPOSITORY").partition("/")[0].lower() == settings.owner.lower()
    if pull := details.get("pull_request"):
        return Occasion(
            "pull_request",
            _changed_by_pull(pull, settings.protected),
            stands_for_the_queue=_stands_for_the_queue(pull["base"]["ref"], repo, settings),
            has_secrets=has_secrets(),
            can_stage=has_secrets() and is_ours,
            base=(base := f"origin/{pull['base']['ref']}"),
            added_or_removed=changes.added_or_removed(base),
        )
    if group := details.get("merge_group"):
        base = group["base_sha"]
        changed, moved = changes.differing(f"{base}...HEAD"), changes.added_or_removed(base)
        return Occasion(event, changed, can_stage=is_ours, base=base, added_or_removed=moved)
    if pipeline == "push":
        return Occasion(event, changes.differing(f"{details['before']}..HEAD"))
    if pipeline == "daily" and event == "workflow_dispatch":
        return on_request.occasion(details.get("inputs") or {}, setting("GITHUB_REF"), repo)
    return Occasion(event, schedule=details.get("schedule") or repo.daily.default if pipeline == "daily" else "")


def _changed_by_pull(pull: dict[str, Any], protected: Sequence[str]) -> list[str] | None:
    if setting("GITHUB_EVENT_NAME") == "pull_request_target":
        head = pull["head"]["sha"]
        own = changes.differing(f"{pull['base']['sha']}...{head}")
    else:
        head, own = "HEAD", changes.in_pull_request(pull["base"]["sha"])
    brought = changes.brought(head, pull["base"]["ref"], protected)
    return None if own is None or brought is None else own + brought


def _stands_for_the_queue(base: str, repo: Repo, settings: Settings) -> bool:
    """Only GitHub knows whether a branch has a queue. The stack may want one that the branch cannot have yet."""
    if not any("merge-queue" in leg.when for leg in repo.tests.values()):
        return False
    rules = [rule["type"] for rule in web.github_list(f"/rules/branches/{quote(base)}")]
    return "merge_queue" not in rules and (matches(settings.protected, [base]) or "required_status_checks" in rules)
