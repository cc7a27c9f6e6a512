"""A repo's Actions policies, which say on what events each workflow may start."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import httpx

from slipway import names

from ..report import Report
from .api import GitHubApi, GitHubError


class Policies:
    """GitHub shows them only to a caller with write access to Administration, even to read."""

    def __init__(self, api: GitHubApi, repository: str) -> None:
        self.api, self.path = api.at_version("2026-03-10"), f"/repos/{api.owner}/{repository}/actions/policies"

    def get(self, number: int | str) -> Any:
        return self.api.get(f"{self.path}/{number}")

    def delete(self, number: int | str) -> None:
        """One that is gone already is no error."""
        reply = self.api.send("DELETE", f"{self.path}/{number}")
        if not reply.is_success and reply.status_code != httpx.codes.NOT_FOUND:
            raise GitHubError(reply)

    def summaries(self, *, inherited: bool) -> list[Any]:
        return self.api.pages(self.path, "policies", has_parents=inherited)

    def active(self) -> list[Any] | None:
        """Return the policies in force, the organization's included, or None if GitHub does not show them."""
        try:
            listed = self.summaries(inherited=True)
        except GitHubError as error:
            if error.status != httpx.codes.FORBIDDEN:
                raise
            return None
        return [self.get(each["id"]) or each for each in listed if each["enforcement"] == "active"]


def allowed_events(policy: Any, path: str) -> list[str] | None:
    """Return the only events on which the policy lets this workflow start, or None if it sets it no limit."""
    paths = (policy.get("conditions") or {}).get("workflow_path") or {}

    def lists(patterns: Iterable[str]) -> bool:
        return any(pattern == "~ALL" or fnmatchcase(path, pattern) for pattern in patterns)

    if not lists(paths.get("include") or ["~ALL"]) or lists(paths.get("exclude", ())):
        return None
    rules = [rule for rule in policy.get("rules", ()) if rule["type"] == "restrict_action_events"]
    return rules[0].get("parameters", {}).get("allowed_events", []) if rules else None


def conflicts(policies: list[Any], events: Mapping[str, Iterable[str]], stack: str) -> list[str]:
    """Say which policies, other than the stack's own, stop these workflows. Where several apply, each must allow."""
    found = []
    for policy in (each for each in policies if names.stack_of_ruleset(each["name"]) != stack):
        stopped = [
            f"{path} on {', '.join(missing)}"
            for path, wanted in events.items()
            if (allowed := allowed_events(policy, path)) is not None
            if (missing := [event for event in wanted if event not in allowed])
        ]
        if stopped:
            source = f'the Actions policy "{policy["name"]}" of {policy["source"]}'
            fix = "Exclude those files from it, in the settings under Actions, Policies"
            found.append(f"{source} stops {'; '.join(stopped)}. {fix}")
    return found


def refuse_conflicts(policies: Policies, events: Mapping[str, Iterable[str]], stack: str, report: Report) -> None:
    for message in conflicts(policies.active() or [], events, stack) if events else ():
        report.refuse(message)
