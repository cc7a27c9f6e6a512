"""Decides which of the workflow's jobs are due for this event.

RULES      a JSON object that gives each job's conditions:
             skip_drafts  not on a draft
             label        on a pull request, only with this label
             paths        only if a changed file matches
             queue        "only" in the merge queue, "always" there whatever the labels, or "never" there
             cron         only on this schedule
             legs         the job's legs, any of which a manual run can choose
             matrix       the name by which it can choose them all
             for          only if one of these other jobs is due
PROTECTED  the protected branches and patterns, one a line, the default branch first
DAILY_CRON the schedule that a push stands for
GATE       in a workflow that labels or edits start, the name of its gate

Each job gets an output of its own, `due` or `not-due`. GitHub drops an output that holds any line of any secret, so
these hold no name and no bracket. The output `why` is only for people to read.
"""

import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import changes
import web
from job import StepError, output, setting, start

Rule = dict[str, Any]
Reasons = dict[str, str | None]
"""For each job, why it is not due, or None if it is. An empty reason is not worth telling."""

_GITHUB_ACTIONS_APP = 15368


class Event:
    def __init__(self) -> None:
        self.name = setting("GITHUB_EVENT_NAME")
        self.payload = json.loads(Path(setting("GITHUB_EVENT_PATH")).read_bytes())
        self.pull = self.payload.get("pull_request") or {}
        self.labels = {label["name"].lower() for label in self.pull.get("labels", ())}
        self.chosen = ((self.payload.get("inputs") or {}).get("legs") or "").lower().replace(",", " ").split()
        self.changed = cache(self._changed)

    def bypasses_the_queue(self) -> bool:
        """A branch that only a pattern protects has no merge queue."""
        protected, base = setting("PROTECTED").splitlines(), self.pull["base"]["ref"]
        return changes.matches(protected, [base]) and base not in protected

    def _changed(self) -> list[str] | None:
        """Return the changed paths, or None if they cannot be told, as for a new branch."""
        if self.name == "push":
            return changes.differing(f"{self.payload['before']}..HEAD")
        if self.name == "merge_group":
            return changes.differing(f"{self.payload['merge_group']['base_sha']}...HEAD")
        head, base = "HEAD", self.pull["base"]["sha"]
        if self.name == "pull_request_target":
            head = self.pull["head"]["sha"]
            changes.fetch(head)
            own = changes.differing(f"{base}...{head}")
        else:
            own = changes.in_pull_request(base)
        brought = changes.brought(head, self.pull["base"]["ref"], setting("PROTECTED").splitlines())
        return None if own is None or brought is None else own + brought


def _names(rule: Rule) -> list[str]:
    """Return the names by which a manual run can choose the job."""
    return [name for name in (rule.get("matrix"), *rule.get("legs", ())) if name]


def _why_not(rule: Rule, event: Event) -> str | None:
    if event.pull:
        if rule.get("skip_drafts") and event.pull.get("draft"):
            return "the pull request is a draft"
        in_place_of_the_queue = rule.get("queue") in ("only", "always") and event.bypasses_the_queue()
        if rule.get("queue") == "only" and not in_place_of_the_queue:
            return "it runs in the merge queue"
        if "label" in rule and rule["label"].lower() not in event.labels and not in_place_of_the_queue:
            return f'the pull request does not have the label "{rule["label"]}"'
    if event.name == "merge_group" and rule.get("queue") == "never":
        return "it does not run in the merge queue"
    if event.chosen and not set(map(str.lower, _names(rule))).intersection(event.chosen):
        return "this run did not choose it"
    schedule = event.payload.get("schedule") or os.environ.get("DAILY_CRON")
    if event.name != "workflow_dispatch" and rule.get("cron", schedule) != schedule:
        return f"it runs on the schedule {rule['cron']}"
    if "paths" in rule and (changed := event.changed()) is not None and not changes.matches(rule["paths"], changed):
        return "no changed file matches its paths"
    return None


def _check_choice(rules: dict[str, Rule], event: Event) -> None:
    names = list(dict.fromkeys(name for rule in rules.values() for name in _names(rule)))
    if unknown := sorted(set(event.chosen) - set(map(str.lower, names))):
        raise StepError(f"There is no daily leg {', '.join(unknown)}. Choose from: {', '.join(names)}.")


def _changes_nothing(rules: dict[str, Rule], payload: dict[str, Any]) -> bool:
    if payload.get("action") == "labeled":
        return payload["label"]["name"].lower() not in {rule.get("label", "").lower() for rule in rules.values()}
    return payload.get("action") == "edited" and "base" not in payload["changes"]


def _already_judged(rules: dict[str, Rule], event: Event) -> bool:
    """A new title, or a label that no leg waits for, starts a run too. It repeats the verdict that the commit has.

    GitHub looks for a required check in a workflow's newest run, so the gate cannot simply be left out.
    """
    if not _changes_nothing(rules, event.payload) or os.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1":
        return False
    query = f"check_name={setting('GATE').replace(' ', '%20')}&app_id={_GITHUB_ACTIONS_APP}&filter=all&per_page=100"
    checks = web.github("GET", f"/commits/{event.pull['head']['sha']}/check-runs?{query}") or {}
    last = max(checks.get("check_runs", ()), key=lambda check: int(check["id"]), default=None)
    if not last or last["conclusion"] not in ("success", "failure"):
        return False
    # A run that was superseded gives no verdict, even if its gate had passed: more may be due now.
    suite = web.github("GET", f"/check-suites/{last['check_suite']['id']}") if last.get("check_suite") else None
    if suite and suite["conclusion"] == "cancelled":
        return False
    if last["conclusion"] == "success":
        return True
    raise StepError(f"This commit has failed already: {last['html_url']}. To test it again, re-run all jobs.")


def decide(rules: dict[str, Rule]) -> Reasons:
    event = Event()
    _check_choice(rules, event)
    if _already_judged(rules, event):
        return dict.fromkeys(rules, "this commit has passed already, and no label or edit has changed what is due")
    if event.chosen:
        output("left-out", "".join(f"<{name}>" for name in _left_out(rules, event.chosen)))
    return {job: _why_not(rule, event) for job, rule in rules.items()}


def _left_out(rules: dict[str, Rule], chosen: list[str]) -> Iterator[str]:
    """Where legs share a job, those that were not chosen skip themselves."""
    for rule in rules.values():
        if rule.get("matrix", "").lower() not in chosen:
            yield from (name for name in rule.get("legs", ()) if name.lower() not in chosen)


def publish(rules: dict[str, Rule], reasons: Reasons) -> None:
    def due(job: str) -> bool:
        return reasons[job] is None and ("for" not in rules[job] or any(map(due, rules[job]["for"])))

    jobs_by_reason: dict[str, list[str]] = {}
    for job, reason in reasons.items():
        output(job, "due" if due(job) else "not-due")
        if reason:
            jobs_by_reason.setdefault(reason, []).append(job)
    output("why", "\t".join(f"{' '.join(jobs)}:{reason}" for reason, jobs in jobs_by_reason.items()))


def main() -> None:
    rules = json.loads(setting("RULES"))
    publish(rules, decide(rules))


if __name__ == "__main__":
    start(main)
