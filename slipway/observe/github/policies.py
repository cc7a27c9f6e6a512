"""A repo's Actions policies, which say on what events each workflow may start."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

import httpx

from slipway import names

from ..report import Report
from .api import GitHubApi, GitHubError

_PAGE = 100


@dataclass(frozen=True)
class Policies:
    """GitHub shows them only to a caller with write access to Administration, even to read."""

    api: GitHubApi
    repository: str

    def send(self, method: str, number: int | str | None = None, **options: Any) -> Any:
        """Return the reply's JSON, or None if there is no such thing or the reply is empty."""
        path = f"/repos/{self.api.owner}/{self.repository}/actions/policies" + (f"/{number}" if number else "")
        reply = self.api.send(method, path, headers={"X-GitHub-Api-Version": "2026-03-10"}, **options)
        if reply.status_code in (httpx.codes.NOT_FOUND, httpx.codes.NO_CONTENT):
            return None
        if reply.status_code == httpx.codes.BAD_REQUEST and "not a supported version" in reply.text:
            return None  # An Enterprise Server that is older than this version of the API.
        if not reply.is_success:
            raise GitHubError(reply)
        return reply.json()

    def summaries(self, *, inherited: bool) -> list[Any] | None:
        """Return None on an Enterprise Server that has no policies, and so blocks nothing."""
        found: list[Any] = []
        for page in count(1):
            reply = self.send("GET", params={"has_parents": inherited, "per_page": _PAGE, "page": page})
            if reply is None:
                return None
            found += reply["policies"]
            if len(reply["policies"]) < _PAGE:
                break
        return found

    def active(self) -> list[Any] | None:
        """Return the policies in force, the organization's included, or None if GitHub does not show them."""
        try:
            listed = self.summaries(inherited=True)
        except GitHubError as error:
            if error.status != httpx.codes.FORBIDDEN:
                raise
            return None
        if listed is None:
            return None
        return [self.send("GET", each["id"]) or each for each in listed if each["enforcement"] == "active"]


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
