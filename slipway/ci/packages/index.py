"""Compares the built files with those that the index serves."""

import hashlib
import io
import json
import re
import tarfile
import time
import zipfile
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from .. import web
from ..index_address import index_url
from ..job import StepError
from ..settings import Settings
from . import dist

if TYPE_CHECKING:
    from packaging.version import Version

WAIT_SECONDS = 900

_HEADERS = {"Accept": "application/vnd.pypi.simple.v1+json", "Cache-Control": "max-age=0"}
# These record the time, the tools and the checksums of one build.
_OF_ONE_BUILD = re.compile(r"[^/]+\.dist-info/(WHEEL|RECORD|sboms/.*)")
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\0")
"""How a library starts on Linux, on macOS for one processor or for several, and on Windows."""


def exists(index: str, project: str) -> bool:
    """Return whether the index has the project, even with no files."""
    return web.request("GET", f"{index}{project}/", _HEADERS) is not None


def _listed(project: str) -> dict[str, Any]:
    """Return the project's files by name, as PEP 691 and PEP 700 describe them."""
    page = f"{index_url(Settings.load()).rstrip('/')}/{project}/"
    files = json.loads(web.request("GET", page, _HEADERS) or "{}").get("files", [])
    return {file["filename"]: file | {"url": urljoin(page, file["url"])} for file in files}


def largest_file(project: str) -> int:
    """Return the size of the project's largest file, which shows that its limit is at least that."""
    return max((int(file["size"]) for file in _listed(project).values()), default=0)


def by_version(project: str) -> "list[tuple[Version, dict[str, Any]]]":
    """Return each file after its version. Unlike the rest of this module, it needs `packaging`."""
    from packaging.utils import parse_sdist_filename, parse_wheel_filename

    found = []
    for name, file in _listed(project).items():
        with suppress(ValueError):  # An egg, or a version from before PEP 440.
            found.append(((parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename)(name)[1], file))
    return found


def _contents(name: str, data: bytes) -> dict[str, bytes]:
    if name.endswith(".whl"):
        with zipfile.ZipFile(io.BytesIO(data)) as wheel:
            return {path: wheel.read(path) for path in wheel.namelist() if not _OF_ONE_BUILD.fullmatch(path)}
    with tarfile.open(fileobj=io.BytesIO(data)) as sdist:
        return {member.name: file.read() for member in sdist if member.isfile() and (file := sdist.extractfile(member))}


def _require_same_source(built: dist.Built, published: bytes, has_same_sdist: bool) -> None:
    ours, theirs = _contents(built.name, built.location.read_bytes()), _contents(built.name, published)
    differing = sorted(path for path in ours | theirs if ours.get(path) != theirs.get(path))
    # A compiler rarely writes the same bytes twice.
    compiled = [path for path in differing if all(side.get(path, b"").startswith(_COMPILED) for side in (ours, theirs))]
    others = [path for path in differing if path not in compiled]
    if others or (compiled and not has_same_sdist):
        why = "" if others else " With no sdist there, nothing shows that it was compiled from the same source."
        raise StepError(
            f"The index already has {built.name}, with another {(others or compiled)[0]}.{why} "
            "It never takes a version twice, so release a new version."
        )


def reuse(*, names_its_commit: bool = False) -> None:
    """Put a file that an earlier attempt published in place of the one just built, if their sources are the same.

    A tag can be moved, so the contents have to show that, unless the version names its commit.
    """
    files = sorted((built for built in dist.load() if built.is_for_index), key=lambda built: built.is_wheel)
    listed = {project: _listed(project) for project in {built.project for built in files}}
    same_sdist = set()
    for built in files:
        if not (entry := listed[built.project].get(built.name)):
            continue
        if (published := web.request("GET", entry["url"])) is None:
            raise StepError(f"The index lists {built.name}, but does not serve it yet. Re-run the failed jobs.")
        if not names_its_commit:
            _require_same_source(built, published, built.project in same_sdist)
        if not built.is_wheel:
            same_sdist.add(built.project)
        built.location.write_bytes(published)
        print(f"{built.name} is published already. This run goes on with that file.")


def wait() -> None:
    """End once the index serves every file."""
    deadline = time.monotonic() + WAIT_SECONDS
    for built in (built for built in dist.load() if built.is_for_index):
        while not (entry := _listed(built.project).get(built.name)):
            if (left := deadline - time.monotonic()) <= 0:
                raise StepError(
                    f"After {WAIT_SECONDS} s the index does not serve {built.name}. Re-run the failed jobs."
                )
            time.sleep(min(10, left))
        if (digest := entry["hashes"]["sha256"]) != hashlib.sha256(built.location.read_bytes()).hexdigest():
            raise StepError(f"The index serves another {built.name} than the one that this run tested.")
        print(f"{built.name} is served, with sha256 {digest}")
