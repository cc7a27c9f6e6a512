"""Puts the release's wheels wherever the leg's command could look for the package, before that command starts.

The package keeps its place in the checkout, because coverage settings and tests name that place.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from . import afterwards, backend, contents

FOLDER = Path(__file__).resolve().parents[1]

_QUIET: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}


def fits(wheel: str) -> bool:
    """Return whether the tags in this file name suit this Python."""
    pythons, abis, platforms = (tags.split(".") for tags in Path(wheel).stem.split("-")[-3:])
    minor = sys.version_info[1]
    systems = ("musllinux",) if any(Path("/lib").glob("ld-musl-*")) and not platform.libc_ver()[0] else ("manylinux",)
    native = any(tag.startswith((*systems, "linux")) and tag.endswith(platform.machine()) for tag in platforms)
    if not native and "any" not in platforms:
        return False
    if "abi3" in abis:
        return "t" not in sys.abiflags and any(f"cp3{older}" in pythons for older in range(minor + 1))
    if "none" in abis:
        return any(tag in pythons for tag in ("py3", f"cp3{minor}", *(f"py3{older}" for older in range(minor + 1))))
    return f"cp3{minor}{sys.abiflags}" in abis


def choose(wheels: "list[dict[str, Any]]") -> "tuple[list[dict[str, Any]], dict[str, str]]":
    """Return one wheel of each package, and for each package that gets none, the reason."""
    chosen, reasons = [], {}
    taken: set[str] = set()
    for package in dict.fromkeys(wheel["package"] for wheel in wheels):
        fitting = [wheel for wheel in wheels if wheel["package"] == package and fits(wheel["file"])]
        fitting = [wheel for wheel in fitting if not wheel["file"].endswith("-any.whl")] or fitting
        if not fitting:
            reasons[package] = f"no wheel of {package} fits its Python {platform.python_version()}"
        elif len({wheel["build"] for wheel in fitting}) > 1:
            reasons[package] = f"{len(fitting)} wheels of {package} fit its Python"
        else:
            with ZipFile(FOLDER / fitting[0]["file"]) as archive:
                names = {name for name, path in contents.modules(archive).items() if not contents.is_test(path)}
            if names & taken:
                reasons[package] = f"{package} cannot be installed beside a package that is listed before it"
            else:
                taken |= names
                chosen.append(fitting[0])
    return chosen, reasons


def _source_folder(wheel: ZipFile, top: str, project: Path) -> "Path | None":
    """Return the folder of the project that holds the source of this top-level package or module."""
    members = {path: info for path, info in contents.files(wheel).items() if path.partition("/")[0] == top}
    scores = {}
    for folder, subfolders, names in os.walk(project):
        if top in subfolders or top in names:
            shared = [path for path in members if Path(folder, path).is_file()]
            same = [path for path in shared if zlib.crc32(Path(folder, path).read_bytes()) == members[path].CRC]
            if shared and (same or top in subfolders):
                scores[Path(folder)] = len(same), len(shared), -len(Path(folder).parts)
        subfolders[:] = [name for name in subfolders if _may_hold_sources(Path(folder, name))]
    return max(scores, key=scores.__getitem__, default=None)


def _may_hold_sources(folder: Path) -> bool:
    is_other = folder.name.startswith(".") or folder.name == "site-packages" or contents.is_test(folder.name)
    return not is_other and not (folder / "__init__.py").exists()


def _clear(top: Path) -> "list[Path]":
    """Remove a package or a module but for its tests, and return what was removed."""
    found = sorted([top, *top.rglob("*")], reverse=True) if not top.is_symlink() else [top]
    removed = [path for path in found if not contents.is_test(path.relative_to(top.parent).as_posix())]
    for path in removed:
        if path.is_symlink() or path.is_file():
            path.unlink()
        elif not any(path.iterdir()):  # An empty folder could be imported.
            path.rmdir()
    return removed


def _stand_in_for_sources(chosen: "list[dict[str, Any]]") -> "list[Path]":
    """Make the checkout's packages hold what the wheels hold. Set each wheel's `sources`, and return what changed."""
    for wheel in chosen:
        with ZipFile(FOLDER / wheel["file"]) as archive:
            tops = {path.partition("/")[0] for path in contents.modules(archive).values() if not contents.is_test(path)}
            # A wheel often takes some of these along by accident, and the command needs the rest of them.
            tops = tops - contents.NOT_THE_PACKAGE or tops
            found = {top: _source_folder(archive, top, Path(wheel["path"])) for top in sorted(tops)}
        wheel["sources"] = {top: folder.as_posix() for top, folder in found.items() if folder}
    places = {Path(folder, top) for wheel in chosen for top, folder in wheel["sources"].items()}
    changed = [path for place in sorted(places, reverse=True) for path in _clear(place)]
    for wheel in chosen:
        with ZipFile(FOLDER / wheel["file"]) as archive:
            for path, info in contents.files(archive).items():
                # Bundled libraries are found from the module that links to them.
                top = re.sub(r"^[^/]+\.libs$", next(iter(wheel["sources"]), ""), path.partition("/")[0])
                if top in wheel["sources"]:
                    contents.unpack(archive, info, Path(wheel["sources"][top], path))
    return changed


def _hide_from_git(changed: "list[Path]") -> None:
    """A command that asks whether the checkout is clean gets the answer that it gets on a pull request."""
    if shutil.which("git"):
        tracked = subprocess.run(["git", "ls-files", "-z"], **_QUIET).stdout.split(b"\0")
        paths = b"\0".join(set(tracked) & set(map(os.fsencode, changed)))
        subprocess.run(["git", "update-index", "--assume-unchanged", "-z", "--stdin"], input=paths, **_QUIET)


def main() -> None:
    chosen, reasons = choose(json.loads((FOLDER / "offered.json").read_text()))
    changed = _stand_in_for_sources(chosen)
    lacking = [path for path in changed if not path.exists() and path.suffix not in ("", ".pyc")]
    projects = {wheel["path"]: Path(wheel["file"]).name.partition("-")[0] for wheel in reversed(chosen)}
    changed += [backend.take_over(Path(path), name) for path, name in projects.items()]
    _hide_from_git(changed)
    placed = {"wheels": chosen, "reasons": reasons, "lacking": sorted(map(str, lacking))}
    (FOLDER / "placed.json").write_text(json.dumps(placed))
    for wheel in chosen:
        print(f"Testing {Path(wheel['file']).name}", flush=True)
    if not backend.has_pip():
        print(f"{sys.executable} has no pip, so only the leg's own command installs the wheel.", flush=True)
    with backend.installer(chosen) as install:
        status = install(*backend.JUST_THE_WHEELS)
        if status == 0 and install():
            print("The leg's command may install those dependencies, so pip tries again after it.", flush=True)
            (FOLDER / afterwards.UNMET).touch()
    sys.exit(status)
