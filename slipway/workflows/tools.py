"""What the tools repo holds, and the commit by which workflows name it. Both are the same for every stack."""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path

from slipway import __version__

MODE = "100644"
"""No file is executable, since an installer need not keep that."""
MESSAGE = f"Slipway {__version__}"
AUTHOR = {"name": "Slipway", "email": "slipway@slipway.invalid", "date": "2026-01-01T00:00:00Z"}
"""Also the committer. With this fixed, and no parent, the commit follows from the files alone."""

_PACKAGE = Path(__file__).parent.parent
_ACTIONS = "slipway/ci/actions/"


@cache
def tools_files() -> dict[str, str]:
    """Return the text of each file of the tools repo, by its path."""
    files = {f"slipway/{name}": (_PACKAGE / name).read_text("utf-8") for name in ("__init__.py", "errors.py")}
    files |= _read(_PACKAGE / "workflows" / "tools_repo", "")
    files |= _read(_PACKAGE / "spec", "slipway/spec/")
    files |= _read(_PACKAGE / "ci", "slipway/ci/")
    return dict(sorted((path.removeprefix(_ACTIONS), text) for path, text in files.items()))


@cache
def tools_tree() -> str:
    return _tree(tools_files()).hex()


@cache
def tools_commit() -> str:
    """Return the SHA that git gives to the commit of these files."""
    seconds = int(datetime.fromisoformat(AUTHOR["date"]).timestamp())
    who = f"{AUTHOR['name']} <{AUTHOR['email']}> {seconds} +0000"
    commit = f"tree {tools_tree()}\nauthor {who}\ncommitter {who}\n\n{MESSAGE}"
    return _hash("commit", commit.encode()).hex()


def _read(folder: Path, prefix: str) -> Iterator[tuple[str, str]]:
    """Yield what a wheel would hold of a folder. Reading as text makes every line end alike."""
    for entry in folder.glob("[!.]*"):
        if entry.is_file():
            yield prefix + entry.name, entry.read_text("utf-8")
        elif entry.name != "__pycache__":
            yield from _read(entry, f"{prefix}{entry.name}/")


def _tree(files: Mapping[str, str]) -> bytes:
    entries: dict[str, bytes] = {}
    folders: dict[str, dict[str, str]] = {}
    for path, text in files.items():
        name, is_folder, rest = path.partition("/")
        if is_folder:
            folders.setdefault(name, {})[rest] = text
        else:
            entries[name] = f"{MODE} {name}\0".encode() + _hash("blob", text.encode())
    for name, inside in folders.items():
        entries[f"{name}/"] = f"40000 {name}\0".encode() + _tree(inside)  # Git sorts a folder as if it ended in "/".
    return _hash("tree", b"".join(entries[name] for name in sorted(entries)))


def _hash(kind: str, body: bytes) -> bytes:
    return hashlib.sha1(f"{kind} {len(body)}\0".encode() + body, usedforsecurity=False).digest()
