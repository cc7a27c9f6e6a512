"""Chooses which of a job's steps make up a leg's `run`. Those above them go in `before`, and the rest in `finally`."""

import re
from itertools import groupby

from slipway.spec.evaluation import text
from slipway.spec.expressions import EMBEDDED

from . import actions, shell
from .actions import Setup
from .source import LeftOutError, Map, as_map
from .values import Values, Verdict


def commands_among(steps: list[Map], setup: Setup) -> range:
    """Return the commands in a row that look most like tests. Only `run` is in a container, so there it has all."""
    kinds: dict[int, bool] = {}
    for index, step in enumerate(steps):
        verdict = verdict_of(step, setup.values)
        if (verdict is None or any(verdict)) and not _is_built_in(step, setup):
            follows_a_failure = bool(verdict and verdict.after_a_failure) and any(kinds.values())
            kinds[index] = _is_a_command(step, steps, setup) and (setup.in_container or not follows_a_failure)
    rows = [[*row] for is_a_command, row in groupby(kinds, kinds.get) if is_a_command]
    if not rows:
        return range(len(steps), len(steps))
    if setup.in_container:
        return range(rows[-1][-1] + 1)
    best = max(reversed(rows), key=lambda row: sum("test" in text(steps[each].get("run")) for each in row))
    return range(best[0], best[-1] + 1)


def verdict_of(step: Map, values: Values) -> Verdict | None:
    """Return None if only a run can tell whether the step runs."""
    try:
        with values.of_step(as_map(step.get("env"), "`env`")):
            return values.condition(step.get("if"))
    except LeftOutError:
        return None


def _is_built_in(step: Map, setup: Setup) -> bool:
    return "uses" in step and actions.is_built_in(step, setup)


def _is_a_command(step: Map, steps: list[Map], setup: Setup) -> bool:
    """Only a hook's step has outputs, or can read another's."""
    if "uses" in step or setup.in_container:
        return "uses" not in step or actions.name_of(step) == actions.PRE_COMMIT
    built_in = {f"steps.{each.get('id')}." for each in steps if _is_built_in(each, setup)}
    is_read = "id" in step and f"steps.{step['id']}." in str(steps)
    if is_read or {*re.findall(r"\bsteps\.[\w-]+\.", str(step))} - built_in:
        return False
    script = EMBEDDED.sub("x", text(step.get("run")))
    return shell.fits_a_command(text(setup.values.plain(step.get("shell"))), script, setup.system)
