"""What `slipway rehearse` prints."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .results import Job, Outcome, short

_COLOURS = {"success": "green", "failure": "bold red", "skipped": "dim"}
_PLACES = {"image": "registry", "pypi": "PyPI", "testpypi": "Test PyPI", "release": "GitHub release"}
_DIGEST = len("sha256:") + 12
_MOST_NAMES = 5


def warn_of_no_engine() -> None:
    host = os.environ.get("DOCKER_HOST")
    cause = f"No Docker engine answers at {host}" if host else "DOCKER_HOST names no Docker engine"
    advice = "" if host else "\nTo use your own: export DOCKER_HOST=unix:///var/run/docker.sock"
    print(f"{cause}, so jobs that use images will not run. The rest will.{advice}", file=sys.stderr)


def warn_of_stale_files(repo: str, paths: Sequence[str]) -> None:
    if paths:
        print(
            f"warning: this rehearses {repo} as it was last deployed, and the stack now differs in {_some(paths)}. "
            "Run `slipway sandbox up` first, and merge any pull request that it opens.",
            file=sys.stderr,
        )


def progress(verbose: bool) -> Callable[[str, Job], None]:
    def report(name: str, job: Job) -> None:
        if job.log:
            print(f"{short(name)}: {job.result} in {job.seconds:.0f} s", file=sys.stderr)
        if job.log and (verbose or job.result == "failure"):
            print("".join(f"  | {line}\n" for line in job.log.splitlines()), end="", file=sys.stderr)

    return report


def show(outcome: Outcome, online: bool, verbose: bool) -> None:
    """Most of the stages and calls in a run are skipped, so only `verbose` lists them."""
    if outcome.left_out:
        print(f"Left out the repo's own workflows: {_some(outcome.left_out)}. To run them, add --all or --only NAME.")
    if not outcome.jobs:
        print(f"The repo has no {'other ' if outcome.left_out else ''}workflow for that event.")
        return
    # Into a file or a pipe, a row stays on one line.
    console = Console(width=None if sys.stdout.isatty() else 1000, highlight=False)
    listed = outcome.jobs if verbose else outcome.unskipped
    jobs = [(name, Text(job.result, _COLOURS.get(job.result, "yellow")), job.note) for name, job in listed.items()]
    if jobs:
        _table(console, ("Job", "Result", "Note"), jobs)
    warnings = [
        (name, each.message) for name, job in listed.items() for each in job.annotations if each.level == "warning"
    ]
    if warnings:
        _table(console, ("Job", "Warning"), warnings)
    if outcome.published:
        items = [(_PLACES[item.kind], item.name, item.digest[:_DIGEST]) for item in outcome.published]
        _table(console, ("Published to the sandbox's", "Name", "Digest"), items)
    counts = Counter(job.result for job in listed.values())
    tally = ", ".join(f"{count} {result}" for result, count in counts.most_common()) or "all skipped"
    console.print(f"\nJobs: {tally}." + ("" if outcome.published else " Nothing was published."))
    if counts["provisional"]:
        console.print("A provisional job passed, but it was told that the jobs which were not run had passed too.")
    if counts["failure"] and not online:
        console.print("Jobs were offline. If one needs an image or a package that the sandbox lacks, add --online.")


def _some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMES} more" if len(paths) > _MOST_NAMES else ""
    return ", ".join(paths[:_MOST_NAMES]) + more


def _table(console: Console, headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell) if isinstance(cell, str) else cell for cell in row))
    console.print("", table)
