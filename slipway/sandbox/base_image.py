"""A small real image made of this machine's own Python and shell, so that nothing has to be pulled."""

import gzip
import hashlib
import importlib.util
import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from slipway.cache import cache_dir

from . import packages
from .toolchain import tool

REFERENCE = "docker.io/library/python:3.12-slim"

_PACKAGES = ("pip", "pytest", "coverage")
_PROGRAMS = (
    "basename bash cat chmod chown cp cut date dirname env find grep head id ln ls mkdir mktemp mv printenv rm sed sh "
    "sleep sort tail tar tee test touch tr true uname wc xargs"
)
_LEFT_OUT = re.compile(
    r"(.*/)?(__pycache__|tests?|site-packages|dist-packages|idlelib|tkinter|turtledemo|lib2to3|ensurepip|pydoc_data)/"
    r"|config-|EXTERNALLY-MANAGED|sitecustomize|lib-dynload/(_test|_tkinter|_codecs_|_curses|_xx|xx)"
)
_LIB = f"usr/local/lib/python{sysconfig.get_python_version()}"
_WHEELS = "usr/local/share/wheels"
_ENV = {"PATH": "/usr/local/bin:/usr/bin", "LD_LIBRARY_PATH": "/usr/local/lib", "PIP_FIND_LINKS": f"/{_WHEELS}"}
_LINKS = {
    "bin": "usr/bin",
    "usr/local/bin/python": "python3",
    f"{_LIB}/dist-packages": "site-packages",
}


def publish(registry_url: str, reference: str = REFERENCE) -> None:
    """Puts the image into the sandbox's registry. That needs no Docker engine."""
    target = f"{registry_url.removeprefix('http://')}/{reference}"
    layout = _layout()
    env = {"DOCKER_CONFIG": str(layout)}
    subprocess.run([tool("crane"), "push", layout, target], env=env, check=True, capture_output=True)


def _layout() -> Path:
    """Return the image as an OCI layout in the cache."""
    versions = sorted((each.name, each.version) for each in packages.with_dependencies([*_PACKAGES, "setuptools"]))
    key = hashlib.sha256(f"{sys.version} {sys.base_prefix} {versions}".encode() + Path(__file__).read_bytes())
    layout = cache_dir() / "images" / key.hexdigest()[:16]
    with FileLock(f"{layout}.lock"):
        if not (layout / "index.json").exists():
            print("Making a base image from this machine's Python", file=sys.stderr, flush=True)
            # Another system's programs would not run in a container, but the name still has to resolve.
            _write_layout(layout, _layer(dict(_files()) if sys.platform == "linux" else {}))
    return layout


def _files() -> Iterator[tuple[str, Path | bytes]]:
    programs = {f"usr/bin/{name}": Path(path) for name in _PROGRAMS.split() if (path := shutil.which(name))}
    programs["usr/local/bin/python3"] = Path(sys.executable)
    python = dict(_python())
    yield from (programs | python).items()
    yield from _libraries([*programs.values(), *(path for path in python.values() if path.suffix == ".so")])
    for package in packages.with_dependencies(_PACKAGES):
        for name, text in packages.scripts_of(package):
            yield f"usr/local/bin/{name}", f"#!/usr/local/bin/python3\n{text}".encode()
    [setuptools] = packages.with_dependencies(["setuptools"])
    yield f"{_WHEELS}/{packages.wheel_name(setuptools)}", packages.wheel_of(setuptools)
    yield "etc/passwd", b"root:x:0:0:root:/root:/bin/bash\n"
    yield "etc/group", b"root:x:0:\n"


def _python() -> Iterator[tuple[str, Path]]:
    """Yield the standard library and the packages, with their bytecode, since a container cannot keep its own."""
    stdlib = Path(sysconfig.get_path("stdlib"))
    sources: dict[str, Path] = {}
    for folder, subfolders, names in os.walk(stdlib):
        here = Path(folder).relative_to(stdlib)
        subfolders[:] = [name for name in subfolders if not _LEFT_OUT.match(f"{here / name}/")]
        sources |= {str(here / name): Path(folder, name) for name in names if not _LEFT_OUT.match(str(here / name))}
    for package in packages.with_dependencies(_PACKAGES):
        sources |= {f"site-packages/{name}": path for name, path in packages.files_of(package)}
    for name, path in sources.items():
        yield f"{_LIB}/{name}", path
        if path.suffix == ".py" and (bytecode := Path(importlib.util.cache_from_source(str(path)))).exists():
            yield f"{_LIB}/{Path(name).parent / '__pycache__' / bytecode.name}", bytecode


def _libraries(binaries: list[Path]) -> Iterator[tuple[str, Path]]:
    listing = subprocess.run(["ldd", *(path.resolve() for path in binaries)], capture_output=True, text=True).stdout
    for name, path in re.findall(r"^\t(?:(\S+) => )?(/\S+) \(0x", listing, re.MULTILINE):
        is_loader = not name or name.startswith("/")
        yield ((name or path).lstrip("/") if is_loader else f"usr/local/lib/{Path(name).name}"), Path(path)


def _layer(files: Mapping[str, Path | bytes]) -> bytes:
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, mode in {"tmp": 0o1777, "root": 0o700}.items():
            tar.addfile(_entry(name, type=tarfile.DIRTYPE, mode=mode))
        for name, source in sorted(files.items()):
            data = source if isinstance(source, bytes) else source.read_bytes()
            # Bytecode is valid only while its source keeps its time.
            mtime = 0 if isinstance(source, bytes) else int(source.stat().st_mtime)
            tar.addfile(_entry(name, size=len(data), mode=0o755, mtime=mtime), io.BytesIO(data))
        for name, target in _LINKS.items():
            tar.addfile(_entry(name, type=tarfile.SYMTYPE, linkname=target))
    return out.getvalue()


def _entry(name: str, **fields: object) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry


def _write_layout(layout: Path, layer: bytes) -> None:
    (blobs := layout / "blobs" / "sha256").mkdir(parents=True, exist_ok=True)

    def blob(kind: str, data: bytes) -> dict[str, object]:
        digest = hashlib.sha256(data).hexdigest()
        (blobs / digest).write_bytes(data)
        return {"mediaType": f"application/vnd.docker.{kind}", "digest": f"sha256:{digest}", "size": len(data)}

    config = {
        "os": "linux",
        "architecture": "arm64" if platform.machine() in ("arm64", "aarch64") else "amd64",
        "config": {"Env": [f"{name}={value}" for name, value in _ENV.items()], "Cmd": ["python3"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
        "history": [{"created_by": "slipway"}],
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
        "config": blob("container.image.v1+json", json.dumps(config).encode()),
        "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer, compresslevel=1, mtime=0))],
    }
    index = {"schemaVersion": 2, "manifests": [blob("distribution.manifest.v2+json", json.dumps(manifest).encode())]}
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    (layout / "index.json").write_text(json.dumps(index))
