"""The controller's Lambda package: its code and its locked libraries, the same bytes from any machine."""

import base64
import functools
import hashlib
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import slipway.controller
from slipway.controller.config import AWS_SERVICES

from .build_folder import write


@dataclass(frozen=True)
class Package:
    path: Path
    code_sha256: str
    """The hash as Lambda reports it."""


def write_package(wheels: tuple[Path, ...]) -> Package:
    built = package(wheels)
    return Package(write("controller.zip", built), base64.b64encode(hashlib.sha256(built).digest()).decode())


@functools.cache
def package(wheels: tuple[Path, ...]) -> bytes:
    files = {"slipway/__init__.py": b"", **dict(_own_files())}
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            files |= {name: archive.read(name) for name in archive.namelist() if _is_needed(name)}
    buffer = io.BytesIO()
    # Not compressed: zlib's output differs between its builds.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED) as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # Unix, a plain file that all can read
            archive.writestr(entry, files[name])
    return buffer.getvalue()


def _own_files() -> Iterator[tuple[str, bytes]]:
    folder = Path(slipway.controller.__file__).parent
    for path in folder.rglob("*.py"):
        yield f"slipway/controller/{path.relative_to(folder).as_posix()}", path.read_bytes().replace(b"\r\n", b"\n")


def _is_needed(name: str) -> bool:
    path = PurePosixPath(name)
    if path.parts[:2] == ("botocore", "data") and len(path.parts) > 3:
        return path.parts[2] in AWS_SERVICES and not path.name.startswith("examples")
    return not name.endswith("/")
