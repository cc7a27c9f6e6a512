"""Which tasks are due. The plan, the gate and `slipway legs` all ask here. Pure."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..tasks import Task


def ancestors(tasks: Sequence[Task]) -> dict[str, set[str]]:
    """Return all that each task waits for, however indirectly. A task that is not due still passes the wait on."""
    found: dict[str, set[str]] = {}
    for task in tasks:
        found[task.id] = set(task.after).union(*(found[earlier] for earlier in task.after))
    return found


@dataclass(frozen=True)
class Due:
    tasks: list[Task]
    required: set[str]
    """The ids of those that the gate waits for."""
    reasons: dict[str, str]
    """Why each other task is not due, by its id. A helper that nothing wants has no reason worth telling."""


def due(tasks: Sequence[Task], labels: Collection[str] = (), *, is_draft: bool = False) -> Due:
    reasons = {task.id: reason for task in tasks if (reason := _why_not(task, labels, is_draft))}
    roots = [task for task in tasks if not task.is_helper and task.id not in reasons]
    wanted = {task.id for task in roots}
    for task in reversed(tasks):
        if task.id in wanted:
            wanted.update(task.wants)
            for source in task.sources if task.id not in reasons else ():
                reasons.pop(source, None)
    found = [task for task in tasks if task.id in wanted and task.id not in reasons]
    before = ancestors(tasks)
    required = {each for task in roots if task.required for each in (task.id, *before[task.id])}
    told = {task.id: reasons[task.id] for task in tasks if task.id in reasons and not task.is_helper}
    return Due(found, required & {task.id for task in found}, told)


def _why_not(task: Task, labels: Collection[str], is_draft: bool) -> str:
    if task.why_not:
        return task.why_not
    if task.label and task.label.lower() not in labels:
        return f'the pull request does not have the label "{task.label}"'
    return "the pull request is a draft" if task.skips_drafts and is_draft else ""
