"""Runs one leg's command, with the checkout as its working directory, and records how it went.

LEG, COMMAND   the leg
IMAGE, PYTHON  its image, or else the path of the Python that it runs with
WHEEL          "true" to test the wheel that this run built
CACHE          what to keep between runs, one a line
"""

import os
import time

import leg_results
import leg_shell
import versions
import wheel_leg
from disk import free_disk
from job import StepError, flag, lines, setting, start
from leg_places import Cache, Container, Pool, Runner


def _place() -> Container | Pool | Runner:
    # The image comes first, since a runner of the team's own may have a PYTHON in its environment.
    if not os.environ.get("IMAGE"):
        if python := os.environ.get("PYTHON"):
            return Runner(python)
        raise StepError("Give the leg an image. The `python` input works only if a leg of the stack uses that key.")
    free_disk()
    image = _image()
    return Pool(image) if os.environ.get("NODES") else Container(image)


def _image() -> str:
    if any(mark in setting("IMAGE") for mark in "/:@"):
        return setting("IMAGE")
    if "IMAGE_CONFIG" not in os.environ:
        raise StepError(f'"{setting("IMAGE")}" would be an IMAGE_NAME, but the repo has no `images`. Give its tag too.')
    import leg_image  # A repo has this file only if it has images of its own.

    return leg_image.resolve()


def _cache(place: Container | Pool | Runner) -> Cache:
    if not lines("CACHE"):
        return Cache()
    from leg_cache import open_cache  # A repo has this file only if one of its legs has a cache.

    return open_cache(lines("CACHE"), place)


def _run(secrets: dict[str, str], results: leg_results.Results) -> None:
    place = _place()
    cache = _cache(place)
    print(f"Running {setting('LEG')} {place}", flush=True)
    versions.hide_other_tags()
    wheel = wheel_leg.prepare() if flag("WHEEL") else []
    script = leg_shell.script(place.workdir, [*cache.commands, *leg_shell.variables(), *place.commands(), *wheel])
    started = time.monotonic()
    try:
        with results.watching():
            status = place.run(script, secrets, cache)
    finally:
        results.seconds = time.monotonic() - started
        results.read(place.workdir)
    if status:
        if not results.any_passed:
            place.explain_failure()
        if wheel:
            wheel_leg.explain_failure()
        results.annotate()
        raise StepError(f"The leg {setting('LEG')} failed with status {status}{results.headline()}.")
    if wheel:
        wheel_leg.judge()
    cache.close()


def main() -> None:
    secrets = leg_shell.secrets()
    results = leg_results.Results(setting("LEG"), secrets.values())
    try:
        _run(secrets, results)
        results.outcome = "passed"
    except StepError as error:
        results.outcome, results.cause = "failed", str(error)
        raise
    except KeyboardInterrupt:
        raise StepError(f"The leg {results.leg} was cancelled, or took longer than its timeout_minutes.") from None
    finally:
        results.save()


if __name__ == "__main__":
    start(main)
