"""The part of a job's summary that says what it ran on, what that has cost, and where its time went."""

import os
import time
from pathlib import Path

from .config import Group

ADMITTED = "runner/admitted"
"""This file in the group's folder was written when the job began."""
_PULLS = "pull-seconds"


def count_pull(group: Group, seconds: float) -> None:
    """`slipway-node pull` and `slipway-node run` are two processes, so their waits add up in a file."""
    with group.path(_PULLS).open("a") as file:
        print(seconds, file=file)


def write(group: Group, test_seconds: float) -> None:
    if group.job.instance_type and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        pull_seconds = sum(map(float, group.path(_PULLS).read_text().split()))
        text = table(group, group.path(ADMITTED).stat().st_mtime, pull_seconds, test_seconds, time.time())
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)


def table(group: Group, began_at: float, pull_seconds: float, test_seconds: float, now: float) -> str:
    job, nodes = group.job, len(group.peers)
    cost = "unknown"
    if job.hourly_usd is not None and job.launched_at:
        hourly = nodes * job.hourly_usd
        billed_seconds = max(60, now - job.launched_at)  # EC2 bills at least a minute.
        cost = f"${hourly * billed_seconds / 3600:,.2f} at ${hourly:,.2f} an hour"
    cells = {
        "Machine": f"{nodes} x {job.instance_type} in {job.zone}",
        "Market": job.market or "unknown",
        "Cost so far": cost,
        "Queue": _between(job.queued_at, job.launched_at),
        "Boot": _between(job.launched_at, began_at),
        "Pull": _between(0, pull_seconds),
        "Tests": _between(0, test_seconds),
    }
    rows = (cells, ["---"] * len(cells), cells.values())
    # GitHub's Markdown takes the text between two bare dollar signs for mathematics.
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows).replace("$", "\\$") + "\n"


def _between(start: float | None, end: float | None) -> str:
    return "unknown" if start is None or end is None else f"{max(0, end - start):,.0f} s"
