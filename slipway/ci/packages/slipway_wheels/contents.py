"""What a wheel holds."""

import re
import shutil
from email import message_from_bytes
from functools import lru_cache
from pathlib import Path
from platform import machine
from zipfile import ZipFile, ZipInfo

_HELPERS = re.compile(r"(benchmark|demo|doc|example|notebook|sample|script|tool|test)s?|bin|ci|docker|setup|testing")
_TESTS = re.compile(r"(.*/)?((tests?|test_?data)(/.*)?|conftest\.py|test_[^/]*\.py|[^/]*_test\.py)")


def is_test(path: str) -> bool:
    return bool(_TESTS.fullmatch(path))


def is_helper(name: str) -> bool:
    """Return whether a top-level name is one that users do not import. A build often takes some along by accident."""
    return bool(_HELPERS.fullmatch(name))


def normalized(name: str) -> str:
    """A leg installs nothing, so it has no packaging.utils.canonicalize_name."""
    return re.sub(r"[-_.]+", "-", name).lower()


def project_of(wheel: ZipFile) -> str:
    return normalized(Path(str(wheel.filename)).name.partition("-")[0])


def fits(wheel: str, minor: int, flags: str = "", system: str = "manylinux") -> bool:
    """Return whether the tags in this file name suit a CPython on this machine.

    `system` is manylinux, musllinux, macosx with its version as in macosx_15_6, or a whole tag such as win_amd64.
    """
    pythons, abis, platforms = (tags.split(".") for tags in Path(wheel).stem.split("-")[-3:])
    if not any(tag in ("any", system) or _runs_on(tag, system) for tag in platforms):
        return False
    if "abi3" in abis:
        return "t" not in flags and any(f"cp3{older}" in pythons for older in range(minor + 1))
    if "none" in abis:
        return any(tag in pythons for tag in ("py3", f"cp3{minor}", *(f"py3{older}" for older in range(minor + 1))))
    return f"cp3{minor}{flags}" in abis


def _runs_on(tag: str, system: str) -> bool:
    if system.endswith("linux"):
        return tag.startswith((system, "linux")) and tag.endswith(machine())
    needs, has = (re.match(r"macosx_(\d+)_(\d+)_?(.*)", each) for each in (tag, system))
    if not (needs and has):
        return False
    return needs[3] in (machine(), "universal2") and (int(needs[1]), int(needs[2])) <= (int(has[1]), int(has[2]))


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
    found = re.fullmatch(r"([\w/]+?)(/__init__)?(\.py|(\.[\w-]+)?\.(so|pyd))", path)
    return found[1].replace("/", ".") if found else ""


def modules(wheel: ZipFile) -> "dict[str, str]":
    """Return the path of each of the library's modules by its name. Tests and helpers are none of them."""
    found = {module_name(path): path for path in files(wheel) if module_name(path) and not is_test(path)}
    own = project_of(wheel).split("-")
    return {
        name: path for name, path in found.items() if name.split(".")[0] in own or not is_helper(name.split(".")[0])
    }


def is_shared(wheel: ZipFile, path: str) -> bool:
    """Return whether this is the `__init__.py` of a namespace, which other distributions have too."""
    calls = rb"__path__ *=.*extend_path|declare_namespace"
    return path.endswith("/__init__.py") and bool(re.search(calls, wheel.read(files(wheel)[path])))


def metadata_file(wheel: ZipFile, name: str) -> bytes:
    """Return a file of the .dist-info folder, or nothing if the wheel lacks it."""
    found = [path for path in wheel.namelist() if re.fullmatch(rf"[^/]+\.dist-info/{name}", path)]
    return wheel.read(found[0]) if found else b""


def requirements(wheel: ZipFile) -> "set[str]":
    """Return the names of the packages that the wheel depends on, with any extra."""
    lines = message_from_bytes(metadata_file(wheel, "METADATA")).get_all("Requires-Dist", [])
    return {normalized(re.split(r"[^\w.-]", line)[0]) for line in lines}
