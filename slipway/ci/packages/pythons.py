"""Chooses the Python on which a hosted runner builds each package, and tries each wheel."""

import re
import shutil
import tomllib
from collections.abc import Iterator
from email import message_from_bytes
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from ..job import StepError, output
from ..settings import Settings
from . import dist
from .slipway_wheels import contents

USUAL = 12
"""The minor version that the job has set up, on which its `setup` ran."""

_TRIERS = range(8, 30)
"""A trial needs importlib.metadata."""
_BUILDERS = range(10, _TRIERS.stop)
"""The locked `build` starts at Python 3.10."""
OTHER_RUNNERS = {
    "ubuntu-24.04-arm": (r"(many)?linux\w*_aarch64", _TRIERS),
    "macos-latest": (r"macosx_\w+_(arm64|universal2)", _TRIERS),
    "macos-15-intel": (r"macosx_(10_\d+|1[1-5]_0)_(x86_64|intel)", _TRIERS),
    "windows-latest": ("win_amd64", _TRIERS),
    "windows-11-arm": ("win_arm64", range(11, _TRIERS.stop)),
}
"""The platforms that each of GitHub's other standard runners installs, and the Pythons that setup-python has for it."""
_IN_SETUP = re.compile(r"""(?im)^[^#\n]*(?:python_requires|requires_python)\s*=\s*["']?([<>=~!][^"'\n#]*)""")


def _supported(required: str, minors: range) -> list[int]:
    """Return the minor versions that fit, the nearest to the usual one first."""
    try:
        wanted = SpecifierSet(re.sub(r"~(\d+\.\d+)\S*", r"==\1.*", required.replace("^", ">=")))  # Poetry's forms
    except InvalidSpecifier:  # The build or PyPI's rules will name this.
        wanted = SpecifierSet()
    nearest = sorted(minors, key=lambda minor: abs(minor - USUAL))
    return [minor for minor in nearest if f"3.{minor}.99" in wanted]


def _in_pyproject(data: dict[str, Any]) -> str:
    return str(data.get("project", {}).get("requires-python") or data["tool"]["poetry"]["dependencies"]["python"])


def _requirements(project: Path) -> Iterator[str]:
    for file in filter(Path.is_file, (project / name for name in ("pyproject.toml", "setup.cfg", "setup.py"))):
        text = file.read_text("utf-8-sig", "replace")
        try:
            yield from [_in_pyproject(tomllib.loads(text))] if file.suffix == ".toml" else _IN_SETUP.findall(text)
        except (KeyError, tomllib.TOMLDecodeError):
            continue


def to_build(project: Path) -> int:
    return next(iter(_supported(next(_requirements(project), ""), _BUILDERS)), USUAL)


def to_try(built: dist.Built) -> int | None:
    """Return None if the wheel is for another system, or for a Python that a hosted runner cannot try it on."""
    return _fitting(built, built.name, _TRIERS)


def elsewhere(built: dist.Built) -> list[str]:
    """Return a runner and a Python that can try a wheel for another system, or nothing."""
    start, _, platforms = built.name.removesuffix(".whl").rpartition("-")
    for runner, (pattern, minors) in OTHER_RUNNERS.items():
        is_for_it = any(re.fullmatch(pattern, platform) for platform in platforms.split("."))
        if is_for_it and (minor := _fitting(built, f"{start}-any.whl", minors)):
            return [runner, f"3.{minor}"]
    return []


def _fitting(built: dist.Built, name: str, minors: range) -> int | None:
    with ZipFile(built.location) as wheel:
        required = message_from_bytes(contents.metadata_file(wheel, "METADATA")).get("Requires-Python", "")
    return next((minor for minor in _supported(required, minors) if contents.fits(name, minor)), None)


def find(minor: int) -> str:
    if not (found := shutil.which(f"python3.{minor}")):
        raise StepError(f"This step needs Python 3.{minor}, and the job has not set it up.")
    return found


def main(purpose: str) -> None:
    """Output the versions for setup-python, which makes the last one the default."""
    if purpose == "build":
        minors = {to_build(Path(package.get("path", "."))) for package in Settings.load().packages.values()}
    else:
        minors = {minor for built in dist.load_all() if built.is_wheel and (minor := to_try(built))}
    others = sorted(minors - {USUAL})
    output("versions", "\n".join(f"3.{minor}" for minor in (*others, USUAL)) if others else "")
