"""actions/cache/restore and actions/cache/save. An entry is a tar file that lasts as long as the sandbox."""

import hashlib
import tarfile
from pathlib import Path
from urllib.parse import quote, unquote

from ..job import StandIn, Step, StepError

_LONGEST_KEY = 512


def _restore(step: Step) -> str:
    """A run reads the entries of its own ref, then of a pull request's base, then of the default branch."""
    event, key = step.job.run.event, _checked(step.inputs["key"])
    prefixes = [key, *map(_checked, step.lines("restore-keys"))]
    for ref in (event.ref, f"refs/heads/{event.base}", f"refs/heads/{step.job.repo.default_branch}"):
        newest_first = sorted(_folder(step, ref).glob("*"), key=lambda file: -file.stat().st_mtime_ns)
        entries = {unquote(file.name): file for file in newest_first}
        matching = (name for prefix in prefixes for name in entries if name.startswith(prefix))
        if found := key if key in entries else next(matching, None):
            with tarfile.open(entries[found]) as archive:
                archive.extractall(step.job.folder, filter="tar")
            step.write("GITHUB_OUTPUT", {"cache-hit": str(found == key).lower(), "cache-matched-key": found})
            return f"Cache restored from key: {found}"
    return f"Cache not found for input keys: {', '.join(prefixes)}"


def _save(step: Step) -> str:
    """A run writes only for its own ref, and never over an entry."""
    key = _checked(step.inputs["key"])
    if (file := _folder(step, step.job.run.event.ref) / quote(key, safe="")).exists():
        return f"Failed to save: Unable to reserve cache with key {key}"
    if not (paths := [path for path in _paths(step) if (step.job.folder / path).exists()]):
        return "Warning: Path(s) specified in the action for caching do(es) not exist"
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w") as archive:
        for path in paths:
            archive.add(step.job.folder / path, path)
    return f"Cache saved with key: {key}"


def _checked(key: str) -> str:
    if "," in key or len(key) > _LONGEST_KEY:
        raise StepError(f"Key Validation Error: {key} holds a comma, or is longer than {_LONGEST_KEY} characters")
    return key


def _paths(step: Step) -> list[str]:
    """Return the cached paths, relative to the job's folder, which differs from job to job."""
    paths = [step.path(line.replace("~/", f"{step.env['HOME']}/", 1)) for line in step.lines("path")]
    if outside := [path for path in paths if not path.is_relative_to(step.job.folder)]:
        raise StepError(f"A rehearsal caches only a job's own folders, not {outside[0]}")
    return [str(path.relative_to(step.job.folder)) for path in paths]


def _folder(step: Step, ref: str) -> Path:
    """An entry is found only with the paths that it was saved with."""
    version = hashlib.sha256(f"{step.job.repo.name} {_paths(step)}".encode()).hexdigest()[:16]
    return step.job.repo.folder / "caches" / quote(ref, safe="") / version


RESTORE = StandIn(_restore, "path key restore-keys enableCrossOsArchive fail-on-cache-miss lookup-only", "path key")
SAVE = StandIn(_save, "path key upload-chunk-size enableCrossOsArchive", "path key")
