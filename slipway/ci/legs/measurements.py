"""Puts a leg's coverage data in its artifact, with an outline of each measured file that git lacks."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePath

from ..changes import tracked
from ..reports import outlines
from ..reports.locating import installed, portable
from . import artifact, carrier
from .inside.coverage_plugin import key
from .masking import Masker

_NOT_THE_PROJECTS = {".git", "site-packages", "node_modules"}


class Measurements:
    def __init__(self) -> None:
        """Call this before the command. A commit or a cache can bring data too."""
        self._earlier, self._tracked = _with_times(_by_name()), tracked()

    def save(self, workdir: str, secrets: list[str]) -> None:
        files = [file for file, _ in _with_times([*_by_name(), *_as_noted()]) - self._earlier]
        # A secret such as an account's name can be the package's name too, and masking it would lose those files.
        masker = Masker(secrets, public="\n".join(self._tracked))
        for file in files:
            artifact.copy(file, masker, file if _has_the_name(file.name) else file.with_name(f".coverage.{file.name}"))
        made = {
            masker.text(portable(name)): (masker.text(portable(str(path))), outlines.outline(source))
            for name, path, source in self._untracked(files, workdir)
        }
        if made:
            artifact.write(artifact.RESULTS / outlines.FILE, json.dumps(made).encode())

    def _untracked(self, files: list[Path], workdir: str) -> Iterator[tuple[str, PurePath, bytes]]:
        """Yield the name in the data, the path to show, and the source. A copy of a tracked file counts as that."""
        kept = {file.name.partition(".")[0]: file for file in carrier.records("source-*")}
        paths, namesakes = set(self._tracked), defaultdict[str, list[Path]](list)
        for file in map(Path, paths):
            namesakes[file.name].append(file)
        for name in {str(file.parent / name) for file in files for name in _measured_in(file)}:
            seen = PurePath(workdir, name)
            path = seen.relative_to(workdir) if seen.is_relative_to(workdir) else seen
            with suppress(KeyError, OSError):
                if path.as_posix() not in paths:
                    source = (kept[f"source-{key(name)}"] if path.root else Path(path)).read_bytes()
                    if same := [file for file in namesakes[path.name] if file.read_bytes() == source]:
                        yield name, min(same), b""
                    else:
                        yield name, PurePath("site-packages", *tail) if (tail := installed(name)) else path, source


def _with_times(files: list[Path]) -> set[tuple[Path, int]]:
    return {(file, file.stat().st_mtime_ns) for file in files if artifact.is_the_checkouts(file)}


def _has_the_name(name: str) -> bool:
    return f"{name}.".startswith(".coverage.")


def _by_name() -> list[Path]:
    found = list[Path]()
    for parent, folders, names in os.walk("."):
        folders[:] = set(folders) - _NOT_THE_PROJECTS
        found += (Path(parent, name) for name in names if _has_the_name(name))
    return found


def _as_noted() -> list[Path]:
    """A project's settings can give the data any name."""
    paths = (Path(os.fsdecode(note.read_bytes())) for note in carrier.records("data-*"))
    return [path for path in paths if not path.root and ".." not in path.parts]


def _measured_in(data_file: Path) -> list[str]:
    import sqlite3  # A runner's own Python can lack it, and a leg without coverage must still run there.

    with suppress(sqlite3.Error), closing(sqlite3.connect(data_file)) as database:
        return [path for (path,) in database.execute("select path from file")]
    return []
