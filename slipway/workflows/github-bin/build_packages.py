"""Fills the folder DIST. PACKAGES is a JSON object of the stack's packages, by name.

build    builds each package's sdist, and its wheel unless the stack says otherwise
collect  adds the wheels that the repo's own commands built. BUILDS describes them, and the folder WHEELS has them
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import dist
import versions
from job import StepError, setting, start

_PROJECT_FILES = ("pyproject.toml", "setup.py")
_ARTIFACT = "artifacts-"


def _add(file: Path, name: str, settings: dict[str, Any]) -> dist.Built:
    details = {key: value for key, value in settings.items() if key not in ("to", "wheel", "package")}
    folder = Path("pypi", name) if settings["to"] == "pypi" else Path("github")
    return dist.move(file, dist.Built((folder / file.name).as_posix(), name, **details))


def _require_project(name: str, path: str) -> None:
    if any(Path(path, file).is_file() for file in _PROJECT_FILES):
        return
    patterns = [f"{depth}{file}" for depth in ("", "*/", "*/*/") for file in _PROJECT_FILES]
    found = sorted({str(file.parent) for pattern in patterns for file in Path().glob(pattern)})
    where = f"release.packages.{name or 'NAME'}.path"
    hint = f" The repo has one in: {', '.join(found)}." if found else ""
    raise StepError(
        f"\"{path}\" has no pyproject.toml or setup.py.{hint} Give the package's folder in the stack's {where}."
    )


def build() -> None:
    packages = json.loads(setting("PACKAGES"))
    for name, package in packages.items():
        _require_project(name, package.get("path", "."))
    versions.hide_other_tags()
    files = []
    for name, package in packages.items():
        with tempfile.TemporaryDirectory() as folder:
            checkout, output = Path.cwd(), Path(folder, "output")
            if len(packages) > 1:  # What one build leaves behind must not end up in the next.
                checkout = Path(shutil.copytree(checkout, Path(folder, checkout.name), symlinks=True))
            print(f"Building {name or 'the package'}", flush=True)
            only = [] if package.get("wheel", True) else ["--sdist"]
            command = [
                sys.executable,
                "-m",
                "build",
                str(checkout / package.get("path", ".")),
                *only,
                "--outdir",
                str(output),
            ]
            env = os.environ | package.get("env", {})
            if subprocess.run(command, cwd=folder, env=env).returncode:
                raise StepError(f"{name or 'The package'} could not be built. Nothing is published.")
            files += [_add(file, name, package) for file in sorted(output.iterdir())]
    dist.save(files)


def collect() -> None:
    packages, files = json.loads(setting("PACKAGES")), dist.load()
    builds = json.loads(setting("BUILDS"))
    for job, settings in builds.items():
        # A lone artifact is downloaded without a folder of its own.
        folder = Path(setting("WHEELS"), "" if len(builds) == 1 else _ARTIFACT + job)
        # auditwheel reads dist/ and writes wheelhouse/.
        if not (wheels := sorted(folder.rglob("wheelhouse/*.whl")) or sorted(folder.rglob("*.whl"))):
            raise StepError(
                f"{job} left no wheel in wheelhouse/ or dist/ of the package's folder. "
                "If it did, and its artifact has expired, re-run all jobs."
            )
        for wheel in wheels:
            if twin := next((built for built in files if built.name == wheel.name), None):
                raise StepError(
                    f"{twin.build or twin.package} and {job} both built {wheel.name}. Give each wheel a name of its "
                    "own. With `to: github`, that can be a local version, as in 1.0.0+torch2.8."
                )
            files.append(_add(wheel, settings["package"], packages[settings["package"]] | settings | {"build": job}))
    dist.save(sorted(files, key=lambda built: list(packages).index(built.package)))


if __name__ == "__main__":
    start({"build": build, "collect": collect}[sys.argv[1]])
