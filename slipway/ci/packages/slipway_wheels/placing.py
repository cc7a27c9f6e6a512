"""Puts the release's wheels wherever the leg's command could look for the package, before that command starts.

The package keeps its place in the checkout, because coverage settings and tests name that place.
"""

import json
import os
import platform
import re
import shlex
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from . import backend, contents
from .backend import FOLDER


def _system() -> str:
    if platform.system() == "Windows":
        return sysconfig.get_platform().replace("-", "_")
    if platform.system() == "Darwin":
        # To a Python that was built for 10.15, every later macOS is 10.16.
        version = [*platform.mac_ver()[0].split("."), "0"][:2]
        return "macosx_" + ("99_0" if version == ["10", "16"] else "_".join(version))
    return "musllinux" if any(Path("/lib").glob("ld-musl-*")) and not platform.libc_ver()[0] else "manylinux"


def _fits(wheel: str) -> bool:
    flags = getattr(sys, "abiflags", "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else "")
    return contents.fits(wheel, sys.version_info[1], flags, _system())


def _choose(wheels: "list[dict[str, Any]]") -> "tuple[list[dict[str, Any]], dict[str, str]]":
    """Return one wheel of each package, and for each package that gets none, the reason."""
    chosen, reasons = [], {}
    taken: set[str] = set()
    for package in dict.fromkeys(wheel["package"] for wheel in wheels):
        fitting = [wheel for wheel in wheels if wheel["package"] == package and _fits(wheel["file"])]
        fitting = [wheel for wheel in fitting if not wheel["file"].endswith("-any.whl")] or fitting
        if not fitting:
            reasons[package] = f"no wheel of {package} fits its Python {platform.python_version()}"
        elif len({wheel["build"] for wheel in fitting}) > 1:
            reasons[package] = f"{len(fitting)} wheels of {package} fit its Python"
        elif taken.intersection(fitting[0]["modules"]):
            reasons[package] = f"{package} cannot be installed beside a package that is listed before it"
        else:
            taken.update(fitting[0]["modules"])
            chosen.append(fitting[0])
    return chosen, reasons


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
        os.removedirs(file.parent)  # An empty folder could be imported.


def _stand_in_for_sources(wheel: "dict[str, Any]") -> None:
    with ZipFile(FOLDER / wheel["file"]) as archive:
        for path, info in contents.files(archive).items():
            # Bundled libraries are found from the module that links to them.
            top = re.sub(r"^[^/]+\.libs$", next(iter(wheel["sources"]), ""), path.partition("/")[0])
            if top in wheel["sources"]:
                contents.unpack(archive, info, Path(wheel["sources"][top], path))


def main() -> None:
    chosen, reasons = _choose(json.loads((FOLDER / "offered.json").read_text()))
    (FOLDER / "placed.json").write_text(json.dumps({"wheels": chosen, "reasons": reasons}))
    # The checkout's packages are to hold what the wheels hold, and their tests. Two wheels can share a package.
    for file in (file for wheel in chosen for file in wheel["lacking"]):
        _remove(Path(file))
    for wheel in chosen:
        print(f"Testing {Path(wheel['file']).name}", flush=True)
        _stand_in_for_sources(wheel)
    for path, name in {wheel["path"]: wheel["project"] for wheel in reversed(chosen)}.items():
        backend.take_over(Path(path), name)
    folders = []
    if not backend.install(chosen):
        print("python3 cannot install it, so it finds the wheel's files in the checkout.", flush=True)
        folders = sorted({FOLDER.parent / folder for wheel in chosen for folder in wheel["sources"].values()})
    first = shlex.quote("".join(f"{folder}{os.pathsep}" for folder in folders))
    (FOLDER / "variables.sh").write_bytes(os.fsencode(f'export PYTHONPATH={first}"$PYTHONPATH"\n'))
