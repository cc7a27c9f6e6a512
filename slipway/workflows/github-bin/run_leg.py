"""Runs one leg's command, with the checkout as its working directory, and records how it went.

LEG, COMMAND   the leg
IMAGE, PYTHON  its image, or else the path of the Python that it runs with
WHEEL          "true" to test the wheel that this run built
HAS_PACKAGES   "true" if the stack releases packages from this repo
CACHE          what to keep between runs, one a line
"""

import os
import re
import shlex
import shutil
import time
from pathlib import Path
from zipfile import ZipFile

import leg_results
import leg_shell
from disk import free_disk
from job import StepError, flag, lines, setting, start
from leg_places import Cache, Container, Pool, Runner

_TEST_FILE = re.compile(r"(.*/)?(tests?/.*|conftest\.py|test_[^/]*\.py|[^/]*_test\.py)")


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


def _own_wheel() -> list[str]:
    """Return the lines that install a wheel from a workflow of the repo's own. It replaces the checkout's copy too."""
    wheel = Path(shutil.copy(next(Path(setting("DIST")).glob("*.whl")), "."))
    with ZipFile(wheel) as archive:
        for top in {name.partition("/")[0] for name in archive.namelist()}:
            for root in (root for root in (Path(), Path("src")) if (root / top).exists()):
                for file in (root / top).rglob("*"):
                    if file.is_file() and not _TEST_FILE.fullmatch(file.relative_to(root).as_posix()):
                        file.unlink()
                archive.extractall(root, [name for name in archive.namelist() if name.partition("/")[0] == top])
    install = f"PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install {shlex.quote(wheel.name)}"
    return [install, f"{install} --force-reinstall --no-deps"]


def _run(secrets: dict[str, str], results: leg_results.Results) -> None:
    place = _place()
    cache = _cache(place)
    print(f"Running {setting('LEG')} {place}", flush=True)
    is_watched = flag("WHEEL") and flag("HAS_PACKAGES")
    if flag("HAS_PACKAGES"):  # Only then does the repo have these files.
        import versions
        import wheel_leg

        versions.hide_other_tags()
    wheel = wheel_leg.prepare() if is_watched else _own_wheel() if flag("WHEEL") else []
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
        if is_watched:
            wheel_leg.explain_failure()
        results.annotate()
        raise StepError(f"The leg {setting('LEG')} failed with status {status}{results.headline()}.")
    if is_watched:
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
