"""The Python packages that are installed beside Slipway, lent to jobs and images so that neither needs an index."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def with_dependencies(names: Iterable[str]) -> list[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    waiting = list(names)
    while waiting:
        package = metadata.distribution(waiting.pop())
        if found.setdefault(package.name, package) is package:
            needs = map(Requirement, package.requires or ())
            waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return list(found.values())


def files_of(package: metadata.Distribution) -> Iterator[tuple[str, Path]]:
    """Yield each of the package's files in site-packages, with its name there."""
    for file in package.files or ():
        if file.parts[0] != ".." and file.suffix != ".pyc":
            yield file.as_posix(), Path(file.locate())


def scripts_of(package: metadata.Distribution) -> Iterator[tuple[str, str]]:
    """Yield the name and the Python source of each of the package's commands."""
    for entry in package.entry_points.select(group="console_scripts"):
        yield entry.name, f"import sys, {entry.module}\nsys.exit({entry.module}.{entry.attr}())\n"


def wheel_name(package: metadata.Distribution) -> str:
    return f"{package.name.replace('-', '_')}-{package.version}-py3-none-any.whl"


def wheel_of(package: metadata.Distribution) -> bytes:
    """Return a wheel of an installed pure-Python package, for the fresh environment in which pip builds a project."""
    with zipfile.ZipFile(out := io.BytesIO(), "w") as wheel:
        for name, path in files_of(package):
            wheel.writestr(zipfile.ZipInfo(name), path.read_bytes())
    return out.getvalue()
