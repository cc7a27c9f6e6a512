"""Installs wheels in clean environments on this machine, and imports them. It needs only the standard library."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from zipfile import ZipFile

from ..job import StepError, read, summary, tell
from . import dist
from .slipway_wheels import contents, trial

Failure = tuple[dist.Built, str]


def needs(built: dist.Built) -> tuple[str, list[str]]:
    """Wheels that agree in this share a virtualenv, so that a matrix does not install torch for each."""
    with ZipFile(built.location) as wheel:
        return built.package, sorted(contents.requirements(wheel))


def _failure(built: dist.Built, files: list[dist.Built], python: str, folder: Path) -> str:
    # One package of a release can depend on another, which no index has yet.
    reachable = [other for other in files if not built.is_for_index or not other.file.startswith("github/")]
    pins, clean = folder / "pins.txt", folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    pins.write_text("".join(f"{each.project}=={each.public_version}\n" for each in reachable))
    links = sorted({f"--find-links={other.location.parent}" for other in reachable})
    pip = [python, "-I", "-m", "pip", f"--python={clean}", "install", "--quiet", "--no-compile"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | built.env
    for options in (["--force-reinstall", "--no-deps"], [f"--constraint={pins}", *links]):
        argv = [*pip, *options, str(built.location)]
        if subprocess.run(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL).returncode:
            return "pip cannot install it with its dependencies, as its output above shows"
    return trial.failure(str(clean), built.location, env | {"HOME": str(folder)}, is_clean=True)


def tried(wheels: Iterable[dist.Built], files: list[dist.Built], python: str, version: str) -> Iterator[Failure]:
    """Yield each of the wheels that does not work in this Python, and how it fails. `files` are the release's."""
    for _, alike in groupby(sorted(wheels, key=needs), needs):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            read(python, "-I", "-m", "venv", "--without-pip", folder)
            for built in alike:
                print(f"Trying {built.name}", flush=True)
                if failure := _failure(built, files, python, Path(folder)):
                    yield built, f"{built} does not work in a clean Python {version}: {failure}."
                else:
                    summary(f"- `{built}` installs and imports in a clean Python {version}.")


def judge(failures: list[Failure]) -> None:
    for failure in (failure for built, failure in failures if built.is_left_to_legs):
        tell("warning", f"{failure} So a release relies on the legs in `tested_by` to try it, if it fits any of them.")
    if failures := [(built, failure) for built, failure in failures if not built.is_left_to_legs]:
        key = f"release.packages.{failures[0][0].package or failures[0][0].project}"
        advice = (
            "Declare what it needs, or add what it lacks. Mark a command that needs an extra, as in `cli:main [name]`. "
            "If the package needs a GPU, a library of the system, an extra, or a torch that its users install, name "
            f"the legs that have those in the stack's {key}.tested_by, and they try it. "
            f"If it needs another index, put PIP_EXTRA_INDEX_URL in {key}.env."
        )
        if unfit := [built.name for built, _ in failures if built.tested_by]:
            advice += (
                f"\nNo leg in `tested_by` fits {dist.some(unfit)}. Also name one with each wheel's `runner` and "
                "`python`, whose command installs what the package needs and imports it. An arm machine of your own "
                "counts if its `runner` has the label ARM64."
            )
        raise StepError("\n".join([*(failure for _, failure in failures), advice]))


def main(runner: str, version: str) -> None:
    """Try the wheels that were left to this runner, on the Python that the job has set up."""
    files = dist.load_all()
    if not (wheels := [built for built in files if built.tried_on == [runner, version]]):
        raise StepError(f"This run has no wheel for Python {version} on {runner}. Re-run all jobs.")
    judge(list(tried(wheels, files, shutil.which("python") or "python", version)))
