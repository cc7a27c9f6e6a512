"""Runs one leg's command, with the checkout as its working directory, and records how it went."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from ..disk import free_disk
from ..job import StepError, setting
from ..tasks import LegDefinition
from . import carrier, copies, deadline, hold, hooks, junit, shell
from .cache import open_cache
from .cancellation import Cancellation
from .places import InContainer, LegPython, OnPool, OnRunner, Place
from .results import ALL_SKIPPED, Results
from .watchdog import Watchdog
from .wheels import Wheels

_FINALLY_SECONDS = 60
"""How much of the job's time the command and a hold leave to `finally`."""


def run_leg(leg: LegDefinition, secrets: dict[str, str], find_image: Callable[[], str]) -> None:
    """Finding the image can take a build, whose failure is the leg's too."""
    results, cancellation, ends_at = Results(leg), Cancellation(), deadline.of_the_job(leg.timeout_minutes)
    if "finally" in leg.hooks:
        ends_at -= min(_FINALLY_SECONDS, leg.timeout_minutes * 60 / 4)
    with cancellation.listening(), ExitStack() as records:
        try:
            place = _place(leg, find_image)
            records.enter_context(carrier.in_checkout())
            _run(leg, place, secrets, results, cancellation, ends_at)
            results.outcome = "passed"
        except StepError as error:
            results.outcome, results.cause = "failed", str(error)
            raise
        except KeyboardInterrupt:
            results.cause = results.explain(None)
            raise StepError(results.cause) from None
        finally:
            cancellation.may_interrupt = False
            results.save()


def _place(leg: LegDefinition, find_image: Callable[[], str]) -> Place:
    if leg.image and sys.platform == "win32":
        raise StepError(f"The leg {leg.name} has an `image`, and its runner has Windows. Give it `python` instead.")
    if leg.image:
        free_disk()
        return OnPool(leg, find_image(), keep=hold.is_wanted()) if leg.nodes else InContainer(leg, find_image())
    if not leg.python:
        raise StepError(f"The leg {leg.name} has nothing to run in. Give it the input `image`, or `python`.")
    return OnRunner(LegPython(setting(LegPython.VARIABLE if leg.hooks else "LEG_PYTHON")), is_set_up=bool(leg.hooks))


def _run(
    leg: LegDefinition,
    place: Place,
    secrets: dict[str, str],
    results: Results,
    cancellation: Cancellation,
    ends_at: float,
) -> None:
    cache = open_cache(leg, place)
    print(f"Running {leg.name} {place}", flush=True)
    wheels = Wheels(leg) if leg.wheel else None
    project = copies.Copies(wheels.fingerprints if wheels else {}, is_on_own_image=leg.is_on_own_image)
    command = wheels.around_the_command() if wheels else leg.command
    setting_up = [*cache.commands, *place.commands(hooks.variables(leg))]
    preparation = [
        *setting_up,
        *carrier.commands("" if wheels else leg.command),
        *copies.COMMANDS,
        *junit.request(leg.command),
    ]
    if ALL_SKIPPED in leg.allow:
        (carrier.FOLDER / ALL_SKIPPED).touch()  # The plugin looks for this.
    script = shell.script(place.workdir, preparation, shell.followed_by(command, cache.afterwards))
    watchdog = Watchdog(leg, ends_at, results.log, cancellation)
    began, status = time.monotonic(), None
    try:
        with place.start(script, secrets, cache, results.log) as started:
            status = watchdog.watch(started)
        if watchdog.verdict:  # This comes first, since Docker can hang on a machine whose GPU has.
            results.note_stop(watchdog.verdict, watchdog.dump, place.workdir)
    finally:
        results.seconds = time.monotonic() - began
        place.clean_up(cache)
        results.read(place.workdir, status)
    if watchdog.verdict == "cancelled":
        raise KeyboardInterrupt
    cancellation.may_interrupt = True
    if status != 0 and leg.nodes:
        hold.offer(deadline.in_unix_time(ends_at), setting_up)
    if status:
        if not results.any_passed:
            place.explain_failure()
        if wheels:
            wheels.explain_failure()
    if status != 0 or results.is_untested or results.was_cut_short:
        raise StepError(results.explain(status))
    if wheels:
        wheels.judge(project)
    project.judge(leg.name)
    cache.close()
