"""Holds a failed pool leg's containers for `slipway shell`, when a person has re-run the job with debug logging."""

import json
import os
import time
from contextlib import suppress

from ..job import StepError, output, read, tell, temporary
from ..settings import Settings
from . import shell
from .cache import is_a_release
from .dumping import Dumper
from .started import on_every_rank

HOW = 'For a shell in its container, re-run the job with "Enable debug logging" ticked.'

_FILE = "hold.json"
_ENDING_SECONDS = 60
"""The hold ends this long before the job's timeout, so that the job ends as failed, and not as cancelled."""
_SHORTEST_SECONDS = 60
_PY_SPY_SECONDS = 20
_SHELL = "command -v bash >/dev/null && exec bash; exec sh"


def is_wanted() -> bool:
    """A repo's variable can turn debug logging on for every run. The controller and the gates re-run some too."""
    is_a_re_run = int(os.environ.get("GITHUB_RUN_ATTEMPT") or 1) > 1
    is_by_hand = is_a_re_run and not os.environ.get("GITHUB_TRIGGERING_ACTOR", "").endswith("[bot]")
    return os.environ.get("RUNNER_DEBUG") == "1" and is_by_hand and not is_a_release()


def offer(deadline: float, preparation: list[str]) -> None:
    """Have the action's last step hold the leg, or say how to get that."""
    if is_a_release():
        return
    if not is_wanted():
        print(f"This leg is not held. {HOW}", flush=True)
    elif (until := deadline - _ENDING_SECONDS) - time.time() < _SHORTEST_SECONDS:
        tell(
            "notice",
            "The leg is not held for a shell, since a hold has to end before the job's timeout. "
            "Raise its `timeout_minutes`, or lower its `stall_minutes`.",
        )
    else:
        temporary(_FILE).write_text(json.dumps({"until": until, "preparation": preparation}))
        output("held", "true")


def release() -> None:
    """Remove the containers that were kept for a hold, whether or not there was one. Their processes still run."""
    if is_wanted():
        read("slipway-node", "hold", "--until=0")


def main() -> None:
    """slipway-node prints the command for a person, and waits."""
    held = json.loads(temporary(_FILE).read_text())
    lines = held["preparation"]
    with suppress(StepError, OSError):  # The shell is of use without py-spy too.
        py_spy = Dumper().put_in_checkout(_PY_SPY_SECONDS)
        on_every_rank(["true"], _PY_SPY_SECONDS, f"--send={py_spy}")
        lines = [*lines, f'export PATH="$PATH:$PWD/{py_spy.parent}"']
    argv = ["slipway-node", "hold", f"--until={held['until']:.0f}", f"--stack={Settings.load().stack}"]
    argv += ["--", "sh", "-c", "\n".join([*lines, _SHELL])]
    os.execvpe(argv[0], argv, shell.environment())  # The runner signals only the step's own process.
