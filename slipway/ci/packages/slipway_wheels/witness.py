"""Records, as each Python process of the leg ends, which files it imported. It changes no import."""

import atexit
import contextlib
import json
import os
import sys
import zlib
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import NoReturn

FOLDER = Path(__file__).resolve().parents[1]

_started = False
_exit_now = os._exit
_left_to_parent: "set[str]" = set()


def start() -> None:
    global _started
    if _started:
        return
    _started = True
    script = Path(getattr(sys, "argv", [""])[0])
    if script.name == "setup.py":
        _stand_in_for(script)
    atexit.register(_record)
    os._exit = _record_and_exit
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: _left_to_parent.update(sys.modules))


def _record_and_exit(status: int) -> NoReturn:
    """Workers of multiprocessing end this way, which skips atexit."""
    _record()
    _exit_now(status)


def start_as_sitecustomize() -> None:
    """Start, and run the sitecustomize module that ours hides."""
    start()
    others = [entry for entry in sys.path if Path(entry).resolve() != FOLDER]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


def _stand_in_for(script: Path) -> None:
    from .backend import Hooks

    path = os.path.relpath(script.resolve().parent, FOLDER.parent)
    if any(wheel["path"] == path for wheel in json.loads((FOLDER / "placed.json").read_text())["wheels"]):
        status = Hooks(path).answer_setup_py(sys.argv[1:])
        if status is not None:
            os._exit(status)


def _record() -> None:
    # A process that has dropped its rights, or a test that has replaced `open`, must still end as it would have.
    with contextlib.suppress(Exception):
        tops = set(json.loads((FOLDER / "tops.json").read_text()))
        seen, imported = [], []
        for name in set(sys.modules) - _left_to_parent:
            with contextlib.suppress(Exception):
                # Asking the module itself would load a lazy one.
                spec = object.__getattribute__(sys.modules[name], "__dict__")["__spec__"]
                place = _place_in_checkout(spec.origin) if spec.has_location else ""
                if spec.has_location and spec.name.partition(".")[0] in tops:
                    seen.append([spec.name, place or spec.origin, zlib.crc32(Path(spec.origin).read_bytes())])
                    if place and name != "__main__":
                        imported.append(spec.name)
                elif place:
                    seen.append([spec.name, place, None])
        if seen:
            _save(sorted(seen, key=str), "json")
        if imported:
            _save([sys.executable, sorted(imported)], "python")


def _save(value: object, suffix: str) -> None:
    """Processes that saw the same share a file, which appears whole or not at all."""
    text = json.dumps(value)
    temporary = FOLDER / "seen" / os.urandom(8).hex()
    temporary.write_text(text)
    temporary.replace(temporary.with_name(f"{zlib.crc32(text.encode()):08x}.{suffix}"))


def _place_in_checkout(file: str) -> str:
    """Return the file's path from the checkout's root, or "" if it is elsewhere, installed, or one of these."""
    path = os.path.relpath(file, FOLDER.parent)
    return "" if path.startswith(("../", FOLDER.name)) or "site-packages/" in path else path
