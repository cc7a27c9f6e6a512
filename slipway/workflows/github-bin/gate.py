"""Fails unless every job passed, or was skipped because it was not due.

GitHub counts a skipped check as passed, so branch rules require this one job, which always runs.

NEEDS     toJSON(needs). The job `plan` has an output for each job that it decides on
DUE       `JOB JOB=true` or `JOB JOB=false` on each line, for the jobs that the event alone decides on
OPTIONAL  the jobs that do not count
"""

import json
import os
import re
from typing import Any

from job import StepError, setting, start, summary

_ENDINGS = {"failure": "failed", "cancelled": "was cancelled, or timed out"}


def _needs() -> dict[str, Any]:
    return dict(json.loads(setting("NEEDS")))


def _plan(needs: dict[str, Any]) -> dict[str, str]:
    return needs.get("plan", {}).get("outputs") or {}


def _not_for_this_event() -> set[str]:
    lines = (line.rpartition("=") for line in os.environ.get("DUE", "").splitlines())
    return {job for jobs, _, answer in lines if answer == "false" for job in jobs.split()}


def problems() -> list[str]:
    needs = _needs()
    plan = _plan(needs)
    excused = {job for job, answer in plan.items() if answer == "not-due"} | _not_for_this_event()
    bad = {
        name: job["result"]
        for name, job in needs.items()
        if job["result"] != "success"
        and not (job["result"] == "skipped" and name in excused)
        and name not in os.environ.get("OPTIONAL", "").split()
    }
    skipped = [name for name, result in bad.items() if result == "skipped"]
    found = [f"`{name}` {_ENDINGS.get(bad[name], 'has no result')}." for name in bad if name not in skipped]
    if found and skipped:
        found.append(f"These did not start: {', '.join(f'`{name}`' for name in skipped)}.")
    else:
        found += [f"`{name}` was due, but did not run." for name in skipped]
    if needs.get("plan", {}).get("result") == "success" and not {"due", "not-due"} & set(plan.values()):
        found.append("`plan` gave no answer. GitHub drops an output that holds a line of a secret, however short.")
    return found


def not_due() -> list[str]:
    """Return one sentence of Markdown for each reason that the plan gives."""
    sentences = []
    for entry in filter(None, _plan(_needs()).get("why", "").split("\t")):
        jobs, _, reason = entry.partition(":")
        text = re.sub(r"[\\`*_\[\]<>&|~$]", r"\\\g<0>", reason)
        sentences.append(f"Not due, because {text}: {', '.join(f'`{job}`' for job in jobs.split())}.")
    return sentences


def main() -> None:
    for sentence in not_due():
        summary(f"- {sentence}")
    if found := problems():
        raise StepError("\n".join(found))
    print("Every job that was due has passed.")


if __name__ == "__main__":
    start(main)
