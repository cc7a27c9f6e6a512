"""Notes which files a process imports for the project's modules. It changes no import."""

import atexit
import os
import sys
from io import FileIO


def fingerprint(path: str, data: bytes) -> str:
    """Return git's id of a source file. A compiled one can be huge, so its size stands for it."""
    import hashlib

    return hashlib.new("sha1", b"blob %d\0" % len(data) + data).hexdigest() if path.endswith(".py") else str(len(data))


def _read(*path: str) -> bytes:
    """A test may have replaced `open`."""
    with FileIO(os.path.join(*path)) as file:
        return file.readall()


class Noter:
    def __init__(self, folder: str) -> None:
        self._folder, self._tops = folder, set(_read(folder, "tops").decode().split())
        self._known: set[str] = set()
        self._noted: set[str] = set()

    def find_spec(self, name: str, *arguments: object) -> object:
        """A worker that is forked or killed has no orderly end, so each file is noted as it is found."""
        if name.partition(".")[0] in self._tops:
            for finder in sys.meta_path[[*map(id, sys.meta_path), id(self)].index(id(self)) + 1 :]:
                spec = finder.find_spec(name, *arguments) if hasattr(finder, "find_spec") else None  # type: ignore[arg-type]
                if spec:
                    self._note(name, spec)
                    return spec
        return None

    def note_the_rest(self) -> None:
        """pytest finds the modules of its plugins itself."""
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in self._tops]:
            try:  # Asking the module itself would load a lazy one.
                spec = object.__getattribute__(sys.modules[name], "__dict__")["__spec__"]
                self._note(spec.name, spec)
            except Exception:
                continue

    def _note(self, name: str, spec: object) -> None:
        """Note each file that is not the expected one, and of the others only the outermost."""
        try:
            file = os.path.realpath(spec.origin)  # type: ignore[attr-defined]
            if file in self._noted:
                return
            self._noted.add(file)
            self._known = self._known or set(_read(self._folder, "known").decode().splitlines())
            found = fingerprint(file, _read(file)) if file.endswith(".py") else str(os.stat(file).st_size)
            if f"{name} {found}" not in self._known or name.rpartition(".")[0] not in self._known:
                is_new = os.stat(file).st_ctime >= os.stat(os.path.join(self._folder, "started")).st_ctime
                checkout = os.path.realpath(os.path.join(self._folder, "../.."))
                place = file[len(checkout) + 1 :] if file.startswith(checkout + os.sep) else file
                # One user cannot add to another's file. On Windows, two processes would write over each other's lines.
                writer = getattr(os, "geteuid", os.getpid)()
                with FileIO(os.path.join(self._folder, "records", f"imports-{writer}.txt"), "a") as notes:
                    notes.write(os.fsencode(f"{name} {found} {is_new:d} {place.replace(os.sep, '/')}\n"))
                if f"{name} {found}" in self._known:
                    with FileIO(os.path.join(self._folder, "python"), "w") as last_python:
                        last_python.write(os.fsencode(sys.executable))
        except Exception:  # A process that has dropped its rights must still run as it would have.
            return


def start(folder: str) -> None:
    # To run another version on purpose, a command starts it without PYTHONPATH.
    if "PYTHONPATH" in os.environ and os.access(os.path.join(folder, "tops"), os.R_OK):
        noter = Noter(folder)
        sys.meta_path.insert(0, noter)  # type: ignore[arg-type]
        atexit.register(noter.note_the_rest)
