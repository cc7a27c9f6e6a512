"""A build backend that builds nothing: it answers pip, uv, tox or `setup.py` with the wheel of the release."""

import base64
import csv
import hashlib
import importlib.util
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile

from . import contents

FOLDER = Path(__file__).resolve().parents[1]
JUST_THE_WHEELS = ("--force-reinstall", "--no-deps")
"""pip's options to install the wheels alone, although the image may hold their version already."""

_HOOKS = ".slipway-backend"
_BUILD_SYSTEM = f'\n[build-system]\nrequires = []\nbuild-backend = "slipway_hooks"\nbackend-path = ["{_HOOKS}"]\n'
# For a project that has only a setup.py. `uv run` must go on ignoring it.
_NO_PROJECT = """\
[project]
name = "{name}"
dynamic = ["version", "dependencies", "optional-dependencies"]

[tool.uv]
managed = false
"""
_HOOKS_MODULE = """\
import sys

sys.path.append({folder!r})
from slipway_wheels.backend import Hooks  # noqa: E402

hooks = Hooks({path!r})
build_wheel, build_editable, build_sdist = hooks.build_wheel, hooks.build_editable, hooks.build_sdist
"""
# Python runs such a line of a .pth file as it starts, whatever PYTHONPATH says.
_START_WITNESS = (
    "import os, sys; os.path.isdir({folder!r}) and "
    "(sys.path.append({folder!r}), __import__('slipway_wheels.witness').witness.start())\n"
)


def take_over(project: Path, name: str) -> Path:
    """Make this the project's build backend, and return the file that says so."""
    (project / _HOOKS).mkdir(parents=True, exist_ok=True)
    (project / _HOOKS / ".gitignore").write_text("*\n")
    module = _HOOKS_MODULE.format(folder=str(FOLDER), path=project.as_posix())
    (project / _HOOKS / "slipway_hooks.py").write_text(module, "utf-8")
    file = project / "pyproject.toml"
    text = file.read_text("utf-8") if file.exists() else _NO_PROJECT.format(name=name)
    text = re.sub(r"""(?m)^([ \t]*(?:\[[ \t]*)?["']?)build-system\b""", r"\1unused-build-system", text)
    file.write_text(text.replace("[unused-build-system", "[tool.unused-build-system") + _BUILD_SYSTEM, "utf-8")
    return file


def _repack(wheel: "dict[str, Any]", folder: str, editable: bool = False) -> str:
    """Copy the wheel with one more file, which starts the witness. An editable one points at the checkout."""
    name = Path(wheel["file"]).name
    sources = wheel["sources"] if editable else {}
    paths = [f"{FOLDER.parent / source}\n" for source in dict.fromkeys(sources.values())]
    Path(folder).mkdir(parents=True, exist_ok=True)
    with ZipFile(FOLDER / wheel["file"]) as old, ZipFile(Path(folder, name), "w") as new:
        record = io.StringIO()
        rows = csv.writer(record, lineterminator="\n")

        def add(member: Any, data: bytes) -> None:
            new.writestr(member, data, ZIP_STORED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            rows.writerow([getattr(member, "filename", member), f"sha256={digest}", len(data)])

        record_path = next(path for path in old.namelist() if re.fullmatch(r"[^/]+\.dist-info/RECORD", path))
        for member in old.infolist():
            in_checkout = contents.installed_path(member.filename).partition("/")[0] in sources
            if not (member.is_dir() or in_checkout or member.filename == record_path):
                add(member, old.read(member))
        add(
            f"slipway_{name.partition('-')[0]}.pth",
            "".join([*paths, _START_WITNESS.format(folder=str(FOLDER))]).encode(),
        )
        rows.writerow([record_path, "", ""])
        new.writestr(record_path, record.getvalue())
    return name


def has_pip() -> bool:
    return importlib.util.find_spec("pip") is not None


@contextmanager
def installer(wheels: "list[dict[str, Any]]") -> "Iterator[Callable[..., int]]":
    """Yield a function that installs the wheels in this Python with some options for pip, and returns its status."""
    if not wheels or not has_pip():
        yield lambda *_: 0
        return
    # One package of a release can depend on another, which no index has yet.
    links = [f"--find-links={folder}" for folder in sorted({file.parent for file in FOLDER.glob("dist/**/*-*.*")})]
    pip, env = [sys.executable, "-m", "pip", "install"], {**os.environ, "PIP_BREAK_SYSTEM_PACKAGES": "1"}
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, _repack(wheel, folder))) for wheel in wheels]
        yield lambda *options: subprocess.run([*pip, *options, *links, *files], env=env).returncode


class Hooks:
    """The hooks of PEP 517 and PEP 660, for the project at `path` in the checkout."""

    def __init__(self, path: str) -> None:
        wheels = [
            wheel for wheel in json.loads((FOLDER / "placed.json").read_text())["wheels"] if wheel["path"] == path
        ]
        # Packages that share a project differ by their `env`.
        self.wheel = max(
            wheels, key=lambda wheel: len(wheel["env"]) if wheel["env"].items() <= os.environ.items() else 0
        )
        self.name, self.version = Path(self.wheel["file"]).name.split("-")[:2]

    def build_wheel(self, wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
        return _repack(self.wheel, wheel_directory)

    def build_editable(self, wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
        return _repack(self.wheel, wheel_directory, editable=True)

    def build_sdist(self, sdist_directory: str, config_settings: Any = None) -> str:
        """Return an sdist that builds with this backend too."""
        top, project = f"{self.name}-{self.version}", FOLDER.parent / self.wheel["path"]
        with ZipFile(FOLDER / self.wheel["file"]) as archive:
            metadata = contents.metadata_file(archive, "METADATA")
        hooks = f"{_HOOKS}/slipway_hooks.py"
        files = {"PKG-INFO": metadata, "pyproject.toml": _BUILD_SYSTEM.encode(), hooks: (project / hooks).read_bytes()}
        Path(sdist_directory).mkdir(parents=True, exist_ok=True)
        with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as sdist:
            for name, data in files.items():
                member = tarfile.TarInfo(f"{top}/{name}")
                member.size = len(data)
                sdist.addfile(member, io.BytesIO(data))
        return f"{top}.tar.gz"

    def answer_setup_py(self, arguments: "list[str]") -> "int | None":
        """Do what `python setup.py ARGUMENTS` is asked for and return its status, or None to let it run."""
        asked = set(arguments)
        if "test" in asked or not asked & {
            "--version",
            "build",
            "build_ext",
            "bdist_wheel",
            "develop",
            "install",
            "sdist",
        }:
            return None
        option = re.search(r"(?m)^(?:-d|--dist-dir)[=\n](.+)", "\n".join(arguments))
        output = option[1] if option else "dist"
        if "--version" in asked:
            print(self.version, flush=True)
        if "sdist" in asked:
            self.build_sdist(output)
        if "bdist_wheel" in asked:
            self.build_wheel(output)
        if not asked & {"develop", "install"}:
            return 0
        with installer([self.wheel]) as install:
            return install(*JUST_THE_WHEELS) or install()
