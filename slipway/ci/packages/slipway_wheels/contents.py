"""What a wheel holds."""

import re
import shutil
from functools import lru_cache
from pathlib import Path
from zipfile import ZipFile, ZipInfo

NOT_THE_PACKAGE = {"benchmarks", "bin", "ci", "docker", "docs", "examples", "scripts", "tools"}

_TESTS = re.compile(r"(.*/)?((tests?|test_?data)(/.*)?|conftest\.py|test_[^/]*\.py|[^/]*_test\.py)")


def is_test(path: str) -> bool:
    return bool(_TESTS.fullmatch(path))


def installed_path(member: str) -> str:
    """Return the member's path in site-packages, or "" for metadata, commands and whatever else goes elsewhere."""
    path = re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", member)
    return "" if re.match(r"[^/]+\.(data|dist-info)/", path) or path.endswith("/") else path


@lru_cache(maxsize=4)
def files(wheel: ZipFile) -> "dict[str, ZipInfo]":
    """Return the members that go to site-packages, by their paths there."""
    return {installed_path(info.filename): info for info in wheel.infolist() if installed_path(info.filename)}


def unpack(wheel: ZipFile, info: ZipInfo, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_file():  # The image's user cannot set the mode of a file that is another's.
        target.unlink()
    with wheel.open(info) as member, target.open("wb") as file:
        shutil.copyfileobj(member, file)
    target.chmod(0o755 if info.external_attr >> 16 & 0o100 else 0o644)


def module_name(path: str) -> str:
    """Return the name under which the file is imported, or "" if it is no module."""
    found = re.fullmatch(r"([\w/]+?)(/__init__)?(\.py|(\.[\w-]+)?\.so)", path)
    return found[1].replace("/", ".") if found else ""


def modules(wheel: ZipFile) -> "dict[str, str]":
    """Return the path of each module by its name."""
    return {module_name(path): path for path in files(wheel) if module_name(path)}


def metadata_file(wheel: ZipFile, name: str) -> bytes:
    """Return a file of the .dist-info folder, or nothing if the wheel lacks it."""
    found = [path for path in wheel.namelist() if re.fullmatch(rf"[^/]+\.dist-info/{name}", path)]
    return wheel.read(found[0]) if found else b""
