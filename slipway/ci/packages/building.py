"""Builds the packages, and adds the wheels that the repo's own commands built."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import InvalidSdistFilename, InvalidWheelFilename, parse_sdist_filename, parse_wheel_filename

from .. import libraries
from ..job import StepError, temporary
from ..release_tag import hide_other_tags, is_nightly
from ..settings import Settings
from . import dist, pythons, sdists
from .sources import PROJECT_FILES

_ARTIFACT = "artifacts-"


def _add(file: Path, name: str, settings: dict[str, Any]) -> dist.Built:
    details = {key: value for key, value in settings.items() if key not in ("to", "wheel", "sdist", "package")}
    folder = Path("pypi", name) if settings["to"] == "pypi" else Path(settings["to"])
    try:
        project, version, *_ = (parse_wheel_filename if file.suffix == ".whl" else parse_sdist_filename)(file.name)
    except (InvalidWheelFilename, InvalidSdistFilename) as error:
        raise StepError(f"pip could not install {file.name}: {error}. Nothing is published.") from None
    built = dist.move(file, dist.Built((folder / file.name).as_posix(), project, str(version), name, **details))
    if not built.is_wheel or pythons.to_try(built):
        return built
    return replace(built, fits_a_hosted_runner=False, tried_on=pythons.elsewhere(built))


def _require_project(name: str, path: str) -> None:
    if any(Path(path, file).is_file() for file in PROJECT_FILES):
        return
    patterns = [f"{depth}{file}" for depth in ("", "*/", "*/*/") for file in PROJECT_FILES]
    found = sorted({str(file.parent) for pattern in patterns for file in Path().glob(pattern)})
    where = f"release.packages.{name or 'NAME'}.path"
    hint = f" The repo has one in: {', '.join(found)}." if found else ""
    raise StepError(
        f"\"{path}\" has no pyproject.toml or setup.py.{hint} Give the package's folder in the stack's {where}."
    )


def _kinds(package: dict[str, Any]) -> list[str]:
    """Return which files `python -m build` makes of the package. A nightly has no use for an sdist alone."""
    kinds = [kind for kind in ("sdist", "wheel") if package.get(kind, True)]
    return [] if kinds == ["sdist"] and is_nightly() else kinds


def _build(name: str, package: dict[str, Any], checkout: Path, folder: Path) -> list[dist.Built]:
    """`python -m build` builds the wheel from the sdist, which tries that too. With --wheel, it uses the checkout."""
    source, output = checkout / package.get("path", "."), folder / "output"
    python, env = pythons.find(pythons.to_build(source)), os.environ | package.get("env", {})
    only = [f"--{kind}" for kind in _kinds(package) if len(_kinds(package)) == 1]
    command = [libraries.python_with("build", python), "-m", "build", str(source), *only, "--outdir", str(output)]
    if subprocess.run(command, cwd=folder, env=env).returncode:
        raise StepError(f"{name or 'The package'} could not be built. Nothing is published.")
    files = [_add(file, name, package) for file in sorted(output.iterdir())]
    if only == ["--sdist"] and (wheel := sdists.wheel_of(files[0], source, python, env, folder)):
        files.append(_add(wheel, name, package | {"to": "sdists"}))
    return files


def build() -> None:
    """Build each package's sdist and wheel, unless the stack says otherwise."""
    packages = {name: package for name, package in Settings.load().packages.items() if _kinds(package)}
    for name, package in packages.items():
        _require_project(name, package.get("path", "."))
    hide_other_tags()
    files = []
    for name, package in packages.items():
        with tempfile.TemporaryDirectory() as folder:
            checkout = Path.cwd()
            if len(packages) > 1:  # What one build leaves behind must not end up in the next.
                checkout = Path(shutil.copytree(checkout, Path(folder, checkout.name), symlinks=True))
            print(f"Building {name or 'the package'}", flush=True)
            files += _build(name, package, checkout, Path(folder))
    dist.save(files)


def collect() -> None:
    stack = Settings.load()
    packages, builds = stack.packages, stack.builds
    files = dist.load_all() if any(map(_kinds, packages.values())) else []
    for job, settings in builds.items():
        # A lone artifact is downloaded without a folder of its own. A leg's name can start with wheels- too.
        is_alone = len(builds) == 1 and not any(temporary("wheels").glob(f"{_ARTIFACT}*"))
        folder = temporary("wheels", "" if is_alone else _ARTIFACT + job)
        # auditwheel reads dist/ and writes wheelhouse/.
        if not (wheels := sorted(folder.rglob("wheelhouse/*.whl")) or sorted(folder.rglob("*.whl"))):
            raise StepError(
                f"{job} left no wheel in wheelhouse/ or dist/ of the package's folder. "
                "If it did, and its artifact has expired, re-run all jobs."
            )
        for wheel in wheels:
            if twin := next(
                (built for built in files if built.name == wheel.name and not built.stands_for_sdist), None
            ):
                raise StepError(
                    f"{twin.build or twin.package} and {job} both built {wheel.name}. Give each wheel a name of its "
                    "own. With `to: github`, that can be a local version, as in 1.0.0+torch2.8."
                )
            files.append(_add(wheel, settings["package"], packages[settings["package"]] | settings | {"build": job}))
    dist.save(sorted(files, key=lambda built: list(packages).index(built.package)))
