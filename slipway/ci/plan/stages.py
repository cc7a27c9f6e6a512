"""Sorts the tasks that a run starts into stages, and starts each stage once those before it have ended.

A job's `needs` is fixed, so a stage is a barrier. Tasks go into *tracks*, each a chain of stages that the pipeline
calls once: the gate waits for one track, and not for those of the optional legs.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..job import mask_proof, output, setting
from ..tasks import RunPlan, Task
from .due import ancestors
from .pulls import Pull
from .runs import Run, of_last_attempt, title

IN_STAGES = ("lint", "build", "leg")
COVERAGE = "coverage"
AT_ONCE = "at-once"
"""The stage beside the chain, for the tasks that wait for none of their track and that none waits for."""
OPTIONAL, LATER = OPTIONAL_TRACKS = ("optional", "later")
"""The optional legs that start beside the required tasks, and those that start once these have ended."""


def optional_tracks(pipeline: str, *, can_wait: bool = True) -> tuple[str, ...]:
    """Off a pull request nobody waits for an optional leg, so there one track is enough."""
    if not pipeline.startswith("pr-"):
        return (LATER,)
    return OPTIONAL_TRACKS if can_wait else (OPTIONAL,)


def schedule(
    pipeline: str, tasks: Sequence[Task], starting: Sequence[Task], required: set[str]
) -> dict[str, list[str]]:
    """Return the ids of the starting tasks by TRACK/STAGE."""
    before, first = ancestors(tasks), required & {task.id for task in starting}
    tracks: dict[str, list[Task]] = {}
    for task in (task for task in starting if task.kind in IN_STAGES):
        optional = LATER if before[task.id] & first else optional_tracks(pipeline)[0]
        tracks.setdefault(task.track if task.id in required else optional, []).append(task)
    stages = {
        f"{track}/{stage}": [task.id for task in some]
        for track, own in tracks.items()
        for stage, some in _into_stages(own, before).items()
    }
    return stages | {f"{task.track}/{COVERAGE}": [task.id] for task in starting if task.kind == "coverage"}


def _into_stages(tasks: Sequence[Task], before: Mapping[str, set[str]]) -> dict[str, list[Task]]:
    """Return one track's tasks by stage. Those that nothing waits for come last, where they hold nothing up."""
    numbers: dict[str, int] = {}
    for task in tasks:
        numbers[task.id] = 1 + max((numbers[each] for each in before[task.id] if each in numbers), default=0)
    awaited, last = set[str]().union(*(before[task.id] for task in tasks)), max(numbers.values(), default=0)
    stages: dict[str, list[Task]] = {}
    for task in tasks:
        if task.id in awaited:
            stage = f"stage-{numbers[task.id]}"
        else:
            stage = AT_ONCE if numbers[task.id] == 1 else f"stage-{last}"
        stages.setdefault(stage, []).append(task)
    return stages


def matrices(plan: str, tasks: Iterable[Task]) -> dict[str, Any]:
    """Return the matrix of each job of a stage that has tasks. A job's name shows none of what `include` adds."""
    found: dict[str, Any] = {}
    for task in tasks:
        matrix = found.setdefault(task.call, {"task": [], "include": [{"plan": plan}]})
        matrix["task"].append(title(task))
        matrix["include"].append({"task": title(task), "name": task.name, **task.route})
    return found


def routing(plan: RunPlan, track: str) -> dict[str, Any]:
    """Return what a track's call is given: each stage's matrices, or what to plan them from if it has to wait."""
    started, before, id = plan.started, ancestors(plan.tasks), plan.id
    found: dict[str, Any] = {}
    for name, ids in plan.stages.items():
        own_track, _, stage = name.partition("/")
        if own_track == track:
            # Coverage is a job of the chain itself, which waits for all of its stages.
            waits = stage != COVERAGE and any(before[each] & started for each in ids)
            tasks = [task for task in plan.tasks if task.id in ids]
            found[stage] = {"plan": id, "name": name} if waits else matrices(id, tasks)
    return found


def as_output(value: object) -> str:
    return mask_proof(json.dumps(value, separators=(",", ":")))


def main() -> None:
    plan, pull, run = RunPlan.load(setting("PLAN")), Pull.of_this_run(), Run.this()
    if pull and (reason := pull.why_nothing_starts(Pull.now(pull.number))):
        print(f"Nothing starts, because {reason}.")
        return
    tasks = [task for task in plan.tasks if task.id in plan.stages[setting("STAGE")]]
    started, before = plan.started, ancestors(plan.tasks)
    results = run.settled(started & set[str]().union(*(before[task.id] for task in tasks)))
    last = of_last_attempt(result for result in results if result.attempt >= plan.attempt)
    unpassed = {id for id in started if id not in last or last[id].outcome != "passed"}
    ready = []
    for task in tasks:
        if lacking := [each.name for each in plan.tasks if each.id in before[task.id] & unpassed]:
            print(f"{task.name} does not start, because {lacking[0]} has not passed.")
        elif pull and task.id not in unpassed:
            print(f"{task.name} has passed already.")
        else:
            print(f"{task.name} starts.")
            ready.append(task)
    output("ready", as_output(matrices(plan.id, ready)))
