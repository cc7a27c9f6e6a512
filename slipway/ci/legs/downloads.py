"""Takes a leg's `artifacts` to the legs that download them.

They travel as one tar, since an artifact keeps neither their modes nor their paths in the checkout.
"""

import hashlib
import os
import re
import shutil
import tarfile
import time
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import IO

from ..job import StepError, tell, temporary
from ..settings import PATH as LOCK
from ..tasks import LegDefinition, RunPlan
from . import artifact
from .places import artifact_globs

OUTGOING, INCOMING = "handed-on", "downloads"
"""Folders in the runner's temporary one."""

_EARLIER = ".earlier"
"""After `files-`, the artifact with the tars of the legs that passed in earlier runs."""
# Windows takes the last two for .git as well, and reads a backslash or a colon as part of a path.
_NOT_A_NAME = re.compile(r"(?i)\.\.|\.git[. ]*|git~\d" + (r"|.*[\\:].*" if os.name == "nt" else ""))


def outgoing(name: str) -> Path:
    return temporary(OUTGOING, f"{name}.tar")


def pack(leg: LegDefinition) -> None:
    """A link travels as a copy of its file."""
    if not (files := sorted(set(_matching(leg)))):
        raise StepError(
            f"Another leg downloads the files of {leg.name}, and its `artifacts` match none: "
            f"{', '.join(leg.artifacts)}. Have its command write them, or correct `artifacts`."
        )
    outgoing(leg.name).parent.mkdir(exist_ok=True)
    with tarfile.open(outgoing(leg.name), "w") as archive:
        for file in files:
            entry, facts = tarfile.TarInfo(file.as_posix()), file.stat()
            entry.size, entry.mode = facts.st_size, 0o755 if facts.st_mode & 0o100 else 0o644
            with file.open("rb") as content:
                archive.addfile(entry, content)
    print(f"Handing on {len(files)} file(s), of {outgoing(leg.name).stat().st_size / 1e6:,.1f} MB.", flush=True)


def _matching(leg: LegDefinition) -> Iterator[Path]:
    """As in the artifact, a hidden file may be a secret's, so it is left out unless the glob has its dot."""
    for glob in artifact_globs(leg):
        named = [part for part in Path(glob).parts if part.startswith(".")]
        for file in Path().glob(glob):
            hidden = (part for part in file.parts if part.startswith("."))
            if not all(any(fnmatch(part, each) for each in named) for part in hidden) or os.path.isdir(file):  # noqa: PTH112
                continue
            if artifact.is_the_checkouts(file):
                yield file
            else:
                tell("warning", f"{file} is not handed on, since it is in .git or leads to no file of the checkout.")


def pattern(leg: LegDefinition, plan: RunPlan) -> str:
    """Return the pattern for just the artifacts that the leg needs."""
    names = [*leg.downloads, *([] if set(leg.downloads) <= _started(plan) else [_EARLIER])]
    return f"files-{{{','.join(names)}}}" if names[1:] else "".join(f"files-{name}" for name in names)


def _started(plan: RunPlan) -> set[str]:
    started = plan.started
    return {task.name for task in plan.tasks if task.kind == "leg" and task.id in started}


def incoming(leg: LegDefinition, plan: RunPlan) -> dict[str, Path]:
    """Return the tar of each leg that this one downloads."""
    found = {}
    for name in leg.downloads:
        # A lone artifact is downloaded with no folder of its own.
        folders = [f"files-{name}", "", *([] if name in _started(plan) else [f"files-{_EARLIER}"])]
        if not (file := next(filter(Path.is_file, (temporary(INCOMING, at, f"{name}.tar") for at in folders)), None)):
            raise StepError(
                f"The leg {leg.name} downloads the files of {name}, and this run does not have them. "
                "They have expired or were deleted. Re-run all jobs, or push a new commit."
            )
        found[name] = file
    return found


def unpack(tars: Mapping[str, Path]) -> None:
    """Put the files where they were. Nothing is written unless all can be."""
    brought: dict[str, tuple[str, str]] = {}
    for source, entry, content in _entries(tars):
        digest = _digest(content)
        if (first := brought.setdefault(os.path.normcase(_target(source, entry)), (source, digest)))[1] != digest:
            raise StepError(
                f"The legs {first[0]} and {source} both bring {entry.name}, and the two differ. "
                "Have each write a file of its own, or download only one of them."
            )
    now = time.time()  # To make and its like, none is then older than another, or than its sources.
    for source, entry, content in _entries(tars):
        try:
            (target := _target(source, entry)).parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # The checkout may have a link here.
            with target.open("xb") as file:
                shutil.copyfileobj(content, file)
        except OSError as error:
            raise StepError(
                f"{entry.name}, of the leg {source}, cannot be put back: {error.strerror}. "
                "The checkout or another download has a folder at its path, or a file above it."
            ) from None
        target.chmod(0o755 if entry.mode & 0o100 else 0o644)
        os.utime(target, (now, now))
    print(f"Put back {len(brought)} file(s) of {', '.join(tars)}.", flush=True)


def _entries(tars: Mapping[str, Path]) -> Iterator[tuple[str, tarfile.TarInfo, IO[bytes]]]:
    for source, file in tars.items():
        try:
            with tarfile.open(file, "r:") as archive:
                for entry in archive.getmembers():
                    if not (content := entry.isfile() and archive.extractfile(entry)):
                        raise _refused(source, entry, "is not a plain file")
                    yield source, entry, content
        except tarfile.TarError as error:
            raise StepError(f"The files of the leg {source} are damaged ({error}). Re-run all jobs.") from None


def _target(source: str, entry: tarfile.TarInfo) -> Path:
    """The folders above it may be links of the checkout's."""
    path, checkout = PurePosixPath(entry.name), Path.cwd().resolve()
    target = Path(os.path.realpath(checkout / path.parent), path.name)
    if path.is_absolute() or checkout not in target.parents:
        raise _refused(source, entry, "would be outside the checkout")
    parts = target.relative_to(checkout).parts
    if any(map(_NOT_A_NAME.fullmatch, (*path.parts, *parts))) or "/".join(parts).lower() == LOCK:
        raise _refused(source, entry, "is not a path that a leg may bring")
    return target


def _refused(source: str, entry: tarfile.TarInfo, why: str) -> StepError:
    return StepError(f"Among the files of the leg {source}, {entry.name!r} {why}. Leave it out of its `artifacts`.")


def _digest(content: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := content.read(1 << 20):
        digest.update(chunk)
    return digest.hexdigest()
