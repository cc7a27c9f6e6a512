"""Once the leg's command has passed, tries the files that need a machine like the leg's, and records what fails."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from . import backend, contents
from .backend import FOLDER


def _has_its_dependencies(wheel: Path, required: "set[str]", env: "dict[str, str]") -> bool:
    """pip finds the wheel itself on PYTHONPATH, so it writes nothing unless a dependency is missing."""
    if required and not backend.has_pip():
        subprocess.call([sys.executable, "-m", "ensurepip"])
    return not required or backend.pip_install([wheel], env=env)


def _of_a_wheel(wheel: "dict[str, Any]") -> str:
    if sys.version_info < (3, 8):  # noqa: UP036
        return "to try it, the leg needs a `python3` of 3.8 or later"
    from . import trial

    with ZipFile(FOLDER / wheel["file"]) as archive, tempfile.TemporaryDirectory() as folder:
        for info in (info for info in archive.infolist() if not info.is_dir()):
            contents.unpack(archive, info, Path(folder, contents.installed_path(info.filename) or info.filename))
        paths = os.environ["PYTHONPATH"].split(os.pathsep)
        outside = [path for path in paths if not os.path.normpath(path).startswith(str(FOLDER.parent))]
        ours = {"PYTHONPATH": os.pathsep.join([folder, *outside]), "SLIPWAY_INSIDE": os.devnull}
        env = {**os.environ, **wheel["env"], **ours}
        if not _has_its_dependencies(FOLDER / wheel["file"], contents.requirements(archive), env):
            return (
                "pip cannot install its dependencies, as its output shows. Correct them, or have the leg install them"
            )
        return trial.failure(sys.executable, FOLDER / wheel["file"], env, is_clean=False)


def _of_an_sdist(sdist: "dict[str, Any]") -> str:
    """A build that needs the user's torch works only without isolation. A user has none of the package's `env`."""
    with tempfile.TemporaryDirectory() as folder:
        argv = [sys.executable, "-m", "pip", "wheel", "--no-deps", str(FOLDER / "dist" / sdist["file"])]
        for more in (["--no-build-isolation"], []):
            if subprocess.run([*argv, *more], cwd=folder).returncode == 0:
                return _of_a_wheel({**sdist, "file": next(Path(folder).glob("*.whl"))})
    return "pip cannot build it, as its output above shows"


def _is_due(wheel: "dict[str, Any]") -> bool:
    return bool(wheel["tested_by"] or not wheel["fits_a_hosted_runner"])


def main() -> None:
    wheels = [each for each in json.loads((FOLDER / "placed.json").read_text())["wheels"] if _is_due(each)]
    for built in [*wheels, *json.loads((FOLDER / "sdists.json").read_text())]:
        failure = _of_a_wheel(built) if built in wheels else _of_an_sdist(built)
        if failure:
            with Path(os.environ["SLIPWAY_INSIDE"], "records", "trial.txt").open("a", encoding="utf-8") as file:
                file.write(f"{Path(built['file']).name}, in {sys.executable} with only what it declares: {failure}.\n")
