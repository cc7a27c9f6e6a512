"""`slipway legs`: plans, on a developer's machine, what a pull request of the work tree would run."""

import contextlib
import os
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from slipway.errors import UserError
from slipway.spec import Repo
from slipway.spec.filters import matches
from slipway.spec.library import PATH, in_checkout, read_library
from slipway.spec.problems import SpecError

from ..job import StepError
from ..settings import PATH as LOCK
from ..settings import Settings
from ..tasks import Task
from .due import due
from .pipelines import exists
from .run_images import RunImages
from .run_tasks import Occasion, Pipeline

_PIPELINES = ("pr-cpu", "pr-gpu", "pr-docker")


def describe(checkout: Path, base: str | None, labels: Collection[str], *, is_draft: bool) -> list[str]:
    """Return the lines to print. A mistake in the file raises the error that the Plan job would give."""
    try:
        with contextlib.chdir(checkout):
            return list(_lines(base, {label.lower() for label in labels}, is_draft))
    except StepError as error:
        raise UserError(str(error)) from None


def _lines(base: str | None, labels: set[str], is_draft: bool) -> Iterator[str]:
    settings, data = Settings.load(), in_checkout()
    base = base or _default_base(settings)
    try:
        repo = read_library(data, settings.terms)
    except SpecError as error:
        if _git("diff", "--name-only", "--end-of-options", f"HEAD...{base}", "--", LOCK):
            raise UserError(f"{error}\n{base} has a newer {LOCK}, which may allow more. Merge it first.") from None
        raise
    changed, branch = _changed_since(base), base.removeprefix("origin/")
    lacks_a_queue = matches(settings.protected, [branch]) and not (repo.merge_queue and branch in repo.branches)
    moved = _changed_since(base, "--diff-filter=AD")
    occasion = Occasion("pull_request", changed, stands_for_the_queue=lacks_a_queue, base=base, added_or_removed=moved)
    yield f"{PATH} is valid. {_count(len(changed), 'file')} changed since {base}."
    hours, listed = 0.0, set[str]()
    for name in (name for name in _PIPELINES if exists(name, repo)):
        tasks = (images := RunImages(Pipeline(name, repo, settings, occasion), "HEAD")).tasks()
        found = due(tasks, labels, is_draft=is_draft)
        if problems := images.problems(found.tasks, data)[0]:
            raise UserError("\n".join(problems))
        rows = [(task, "due", _why_due(name, task, repo, changed, labels)) for task in found.tasks]
        rows += [(task, "not due", found.reasons[task.id]) for task in tasks if task.id in found.reasons]
        rows = [row for row in rows if row[1] == "due" or row[0].kind != "build"]
        yield from _table(name, rows, repo)
        hours += sum(repo.tests[task.name].node_hours for task in found.tasks if task.kind == "leg")
        listed |= {task.name for task in tasks}
    unlisted = (leg for name, leg in repo.tests.items() if name not in listed)
    if others := dict.fromkeys(f"{leg.key} ({', '.join(leg.when)})" for leg in unlisted):
        yield f"\nNever on a pull request: {', '.join(others)}."
    yield f"\nAt most {node_time(hours)} on pools." if hours else "\nNo pool is used."


def _table(pipeline: str, rows: list[tuple[Task, str, str]], repo: Repo) -> Iterator[str]:
    if rows:
        yield f"\n{pipeline}"
    for task, verdict, reason in rows:
        leg = repo.tests[task.name] if task.kind == "leg" and verdict == "due" else None
        cost = f"; at most {node_time(leg.node_hours)} on {leg.pool}" if leg and leg.pool else ""
        yield f"  {task.name:{max(len(row[0].name) for row in rows)}}  {verdict:7}  {reason}{cost}"


def _why_due(pipeline: str, task: Task, repo: Repo, changed: list[str], labels: set[str]) -> str:
    if task.is_helper:
        return "another leg waits for it"
    if task.why_not or (task.label and task.label.lower() not in labels):
        return "another leg downloads its files"
    leg = repo.tests[task.name] if task.kind == "leg" else None
    reasons = [f'it has the label "{task.label}"'] if task.label else []
    if pipeline == "pr-docker":
        reasons.append("the images or their legs changed")
    elif task.kind == "package":
        reasons.append("the packaging changed")
    elif (own := leg or (repo.jobs[task.name] if task.kind == "job" else None)) and own.paths:
        reasons.append(f"{next(path for path in changed if matches(own.paths, [path]))} changed")
    elif leg and "pr" not in leg.when:
        reasons.append("the base has no merge queue")
    return " and ".join(reasons or ["on every pull request"]) + ("" if task.required else ", not required")


def node_time(hours: float) -> str:
    return f"{hours:{',.0f' if hours >= 100 else '.3g'}} node-hour{'' if hours == 1 else 's'}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _default_base(settings: Settings) -> str:
    remote = f"origin/{settings.default_branch}"
    return remote if _git("rev-parse", "--verify", "--quiet", remote) else settings.default_branch


def _changed_since(base: str, *options: str) -> list[str]:
    """Return what is committed since the branch left its base, what is not committed yet, and new files."""
    starts = (_git("merge-base", "--end-of-options", ref, "HEAD").strip() for ref in (base, f"origin/{base}"))
    if not (start := next(filter(None, starts), None)):
        raise UserError(f"git finds no commit that this one shares with {base}. Fetch it, or name another with --base.")
    tracked = _git("diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", *options, "-z", start, "--")
    return (tracked + _git("ls-files", "--others", "--exclude-standard", "-z")).split("\0")[:-1]


def _git(*arguments: str) -> str:
    """Return git's output, which is empty if it fails."""
    return os.fsdecode(subprocess.run(["git", *arguments], capture_output=True).stdout)
