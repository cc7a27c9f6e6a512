"""The steps of the action `leg` that go before and after the command.

The runner calls a hook only from a workflow. So one that can have hooks calls that action three times, each for a part.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..job import StepError, add_path, export, output, setting
from ..tasks import LegDefinition
from . import cache, downloads, hold, hooks, record
from .in_job import leg_and_plan
from .places import LegPython
from .stopping import CANCELLED

_ALL = {"set-up", "run", "end"}


def _due(leg: LegDefinition) -> set[str]:
    """A leg without hooks does all in the call that runs it."""
    part = os.environ.get("PART")
    if not leg.hooks:
        return _ALL if part in (None, "", "run") else set()
    if not part:
        raise StepError(
            f"The leg {leg.name} has `before` or `finally`, and this workflow was written for legs with neither. "
            "Put them in the stack, and run `pulumi up`."
        )
    return {part}


def read() -> None:
    """Tell the action which of its steps this call needs."""
    leg, plan = leg_and_plan()
    sets_up, runs, ends = (part in _due(leg) for part in ("set-up", "run", "end"))
    if sets_up or runs:
        record.write(leg, "failed", f"The leg {leg.name} ended before its command began.")
    uses_actions_cache = runs and leg.cache and not leg.nodes  # A pool's nodes restore and save theirs themselves.
    output("python", leg.python if sets_up and not leg.image else "")
    output("downloads", downloads.pattern(leg, plan) if sets_up and plan else "")
    output("artifacts", "\n".join(leg.artifacts) if ends else "")
    for name, is_needed in {
        "sets-up": sets_up and (leg.hooks or leg.downloads),
        "runs": runs,
        "ends": ends and (leg.hooks or leg.handed_on),
        "writes-hooks": leg.hooks and not ends,
        "staged": runs and leg.staged,
        "wheel": leg.wheel,
        "restores-cache": uses_actions_cache and cache.may_restore(leg),
        "saves-cache": uses_actions_cache and cache.may_save(leg),
    }.items():
        output(name, "true" if is_needed else "")


def set_up() -> None:
    """Put back the files that the leg downloads, and give its Python to all later steps if it has hooks."""
    leg, plan = leg_and_plan()
    if leg.hooks and not leg.image:
        python = LegPython(setting("LEG_PYTHON"))
        add_path(python.folders["PATH"])
        for name, value in (python.first_in(os.environ) | {LegPython.VARIABLE: str(python.program)}).items():
            if name != "PATH":
                export(name, value)
    if leg.downloads and plan:
        with _as_the_legs_failure():
            downloads.unpack(downloads.incoming(leg, plan))
    if "before" in leg.hooks:
        record.amend("failed", f"The leg {leg.name} failed in a step of its `before`.")  # Unless the command begins.


def write_hooks() -> None:
    leg, _ = leg_and_plan()
    if leg.nodes and "run" in _due(leg):
        hold.release()
    hooks.write(leg)


def end() -> None:
    """Record what the hooks have made of the leg's result. Hand on the files of one that has passed."""
    leg, _ = leg_and_plan()
    outcomes, so_far = os.environ.get("OUTCOMES", "").split(), record.read()
    if not (has_passed := so_far["outcome"] == "passed") and so_far["began"]:
        return  # Its record has been uploaded, and says why.
    if "cancelled" in outcomes:
        record.amend("stopped", f"The leg {leg.name} {CANCELLED}.")
    elif "failure" in outcomes and has_passed:
        where = "in a step of its `finally`, or in an upload" if "finally" in leg.hooks else "in an upload"
        record.amend("failed", f"The command of the leg {leg.name} passed, and then the leg failed {where}.")
    try:
        if leg.handed_on and record.read()["outcome"] == "passed":
            with _as_the_legs_failure():
                downloads.pack(leg)
            output("files", str(downloads.outgoing(leg.name)))
    finally:
        output("amended", "true" if record.read()["outcome"] != "passed" else "")


@contextmanager
def _as_the_legs_failure() -> Iterator[None]:
    try:
        yield
    except StepError as error:
        record.amend("failed", str(error))
        raise
