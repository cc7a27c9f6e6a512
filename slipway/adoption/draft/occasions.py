"""The events that start a workflow, as the occasions on which a leg can run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from slipway.spec import Repo, filters
from slipway.spec.cron import check_cron
from slipway.spec.evaluation import Partial, text

from .source import LeftOutError, Map, Notes, as_list, as_map, refuse_other_keys
from .values import UNTOLD

_EVENTS = {"pr": "pull_request", "push": "push", "merge-queue": "merge_group", "daily": "schedule"}
_FILTERS = {"branches", "branches-ignore", "tags", "tags-ignore", "paths", "paths-ignore", "types"}
_USUAL_TYPES = {"opened", "synchronize", "reopened"}


@dataclass(frozen=True)
class Occasion:
    when: str
    event: str
    """What the old job saw as `github.event_name`."""
    paths: tuple[str, ...] = ()
    cron: str = ""
    inputs: tuple[tuple[str, object], ...] = ()
    """The inputs of a manual run that have a value unless a person gives one."""

    @property
    def given(self) -> Map:
        """The context `inputs`."""
        return Partial("inputs", dict(self.inputs)) if self.when == "manual" else {}

    @property
    def stands_for_pull_requests(self) -> bool:
        """A push to any branch tests pull requests too."""
        return (self.when, self.event) == ("pr", "push")

    def known(self, full_name: str, branch: str) -> Partial:
        """Return the context `github`, as far as it is the same in every run."""
        event = Partial("github.event", {"inputs": None, "schedule": self.cron or None, "label": None})
        github = Partial("github", {"event_name": self.event, "event": event, "repository": full_name})
        github["repository_owner"] = full_name.partition("/")[0]
        if self.event == "pull_request":
            github |= {"ref": f"refs/pull/{UNTOLD}/merge", "ref_name": f"{UNTOLD}/merge"}
            event |= {"pull_request": Partial("github.event.pull_request"), "head_commit": None}
        else:
            github |= {"head_ref": "", "base_ref": ""}
            event["pull_request"] = None
        if self.when == "manual":
            event["inputs"] = Partial("github.event.inputs", {name: text(value) for name, value in self.inputs})
        if self.event == "schedule":
            github |= {"ref": f"refs/heads/{branch}", "ref_name": branch}
        return github

    def usual(self, full_name: str, branch: str, label: str = "") -> Partial:
        """Return the context `github` of the run that USUAL_RUN describes."""
        github = self.known(full_name, branch)
        ref = branch if self.when in ("push", "daily", "manual") else UNTOLD
        github |= {"actor": UNTOLD, "ref_type": "branch"}
        github["event"]["repository"] = repo = Partial("github.event.repository")
        repo |= {"full_name": full_name, "fork": False, "default_branch": branch}
        if self.event != "pull_request":
            github |= {"ref": f"refs/heads/{ref}", "ref_name": ref}
            github["event"]["head_commit"] = Partial("github.event.head_commit", {"message": UNTOLD})
            return github
        github |= {"head_ref": UNTOLD, "base_ref": branch}
        github["event"]["action"] = "synchronize"
        github["event"]["pull_request"] |= {
            "draft": False,
            "title": UNTOLD,
            "body": UNTOLD,
            "labels": [{"name": label}] if label else [],
            "user": Partial("github.event.pull_request.user", {"login": UNTOLD}),
            "head": Partial("github.event.pull_request.head", {"repo": repo}),
        }
        return github


def occasions_of(on: object, repo: Repo, notes: Notes) -> list[Occasion]:
    events = on if isinstance(on, dict) else dict.fromkeys(map(text, as_list(on)))
    found: list[Occasion] = []
    for event, details in events.items():
        try:
            found += _occasions(event, details, repo, notes)
        except LeftOutError as error:
            notes.missing += error.args
    if notes.missing:  # By hand, it would do what it does on the trigger that no leg has, such as a release.
        found = [each for each in found if each.when != "manual"]
    return sorted(dict.fromkeys(found), key=lambda each: (each.when == "manual", each.stands_for_pull_requests))


def _occasions(event: str, details: object, repo: Repo, notes: Notes) -> Iterator[Occasion]:
    if event == "schedule":
        yield from (_schedule(as_map(entry, "A schedule")) for entry in as_list(details))
    elif event == "workflow_dispatch":
        yield _by_hand(as_map(as_map(details, f"`on.{event}`").get("inputs"), "`inputs`"))
    elif event == "merge_group" and not repo.merge_queue:
        notes.changed.append("Its `merge_group` is dropped, since the repo has no merge queue.")
    elif when := next((when for when, name in _EVENTS.items() if name == event), None):
        given = as_map(details, f"`on.{event}`")
        refuse_other_keys(given, _FILTERS, f"`on.{event}`")
        lists = {key: [*map(text, as_list(value))] for key, value in given.items()}
        paths = lists.get("paths") or (_all_but(lists["paths-ignore"]) if "paths-ignore" in lists else ())
        if event == "pull_request":
            _check_types({*lists.get("types", _USUAL_TYPES)}, notes)
        branches = _branches(event, lists, repo, notes)
        if event == "push" and _selects(branches, UNTOLD):
            yield Occasion("pr", event, tuple(paths))
        if _selects(branches, repo.default_branch):
            yield Occasion(when, event, tuple(paths))
    else:
        raise LeftOutError(f"No leg runs on `{event}`.")


def _schedule(entry: Map) -> Occasion:
    refuse_other_keys(entry, {"cron"}, "A schedule")
    try:
        return Occasion("daily", "schedule", cron=check_cron(text(entry.get("cron"))))
    except ValueError as error:
        raise LeftOutError(f"A schedule is refused: {error}.") from None


def _by_hand(inputs: Map) -> Occasion:
    known: list[tuple[str, object]] = []
    for name, written in inputs.items():
        details = as_map(written, f"The input {name}")
        if details.get("type") == "boolean":
            known.append((name, details.get("default") is True))
        elif "default" in details or not (details.get("required") or details.get("type") == "choice"):
            known.append((name, text(details.get("default"))))
    return Occasion("manual", "workflow_dispatch", inputs=tuple(known))


def _check_types(types: set[str], notes: Notes) -> None:
    listed = ", ".join(sorted(types))
    if not types & {"opened", "synchronize"}:
        raise LeftOutError(f"No leg runs only when a pull request is {listed}.")
    if types - {"ready_for_review"} != _USUAL_TYPES:
        notes.changed.append(f"It runs once for each commit of a pull request, in place of on: {listed}.")


def _branches(event: str, lists: dict[str, list[str]], repo: Repo, notes: Notes) -> list[str]:
    has_tags, has_branches = ({key, f"{key}-ignore"} & lists.keys() for key in ("tags", "branches"))
    if has_tags and not has_branches:
        raise LeftOutError("No leg runs on a pushed tag, but in Slipway's own release.")
    patterns = lists.get("branches") or _all_but(lists.get("branches-ignore", []))
    is_for_any = event == "push" and _selects(patterns, UNTOLD)
    if not (is_for_any or _selects(patterns, repo.default_branch)):
        raise LeftOutError(f"Its `{event}` is not for {repo.default_branch}, and a leg has no filter of branches.")
    if event != "push":
        if has_branches:
            notes.changed.append(f"Its `{event}` now counts whatever the base branch is.")
        return patterns
    if has_tags:
        notes.missing.append("It does not run on a pushed tag.")
    if not _selects(patterns, repo.default_branch):
        notes.changed.append("In place of a push to any other branch, it runs on pull requests.")
        return patterns
    if is_for_any:
        notes.changed.append("In place of every push, it runs on pull requests and on protected branches.")
    elif others := [each for each in patterns if each not in repo.protected and each[:1] != "!"]:
        notes.missing.append(f"Only a push to a protected branch starts it, and it also ran for {', '.join(others)}.")
    if others := [each for each in repo.protected if not _selects(patterns, each)]:
        notes.changed.append(f"It now also runs on a push to {', '.join(others)}.")
    return patterns


def _all_but(patterns: list[str]) -> list[str]:
    return ["**", *(each[1:] if each.startswith("!") else f"!{each}" for each in patterns)]


def _selects(patterns: list[str], branch: str) -> bool:
    try:
        return filters.matches(patterns, [branch])
    except re.error:
        raise LeftOutError("A filter of branches is not valid.") from None
