"""actions/cache/restore and actions/cache/save. An entry is a tar file that lasts as long as the sandbox."""

import hashlib
import tarfile
from pathlib import Path
from urllib.parse import quote, unquote

from ..job import CannotRehearseError, StandIn, Step, StepError

_LONGEST_KEY = 512
_NO_CACHES = "Skipped, because cache-mode is none"
_ROOTS = ("GITHUB_WORKSPACE", "RUNNER_TEMP", "HOME")


def _restore(step: Step) -> str:
    """A run reads the entries of its own ref, then of a pull request's base, then of the default branch."""
    if not step.job.task.scope.has_caches:
        return _NO_CACHES
    event, key = step.job.run.event, _checked(step.inputs["key"])
    prefixes = [key, *map(_checked, step.lines("restore-keys"))]
    for ref in (event.ref, f"refs/heads/{event.base}", f"refs/heads/{step.job.repo.default_branch}"):
        newest_first = sorted(_folder(step, ref).glob("*"), key=lambda file: -file.stat().st_mtime_ns)
        entries = {unquote(file.name): file for file in newest_first}
        matching = (name for prefix in prefixes for name in entries if name.startswith(prefix))
        if found := key if key in entries else next(matching, None):
            with tarfile.open(entries[found]) as archive:
                for member in archive.getmembers():
                    root, _, member.name = member.name.partition("/")
                    member.linkname = member.linkname.partition("/")[2] if member.islnk() else member.linkname
                    archive.extract(member, step.env[root], filter="tar")
            step.write("GITHUB_OUTPUT", {"cache-hit": str(found == key).lower(), "cache-matched-key": found})
            return f"Cache restored from key: {found}"
    return f"Cache not found for input keys: {', '.join(prefixes)}"


def _save(step: Step) -> str:
    """A run writes only for its own ref, and never over an entry."""
    if not step.job.task.scope.has_caches:
        return _NO_CACHES
    key = _checked(step.inputs["key"])
    if (file := _folder(step, step.job.run.event.ref) / quote(key, safe="")).exists():
        return f"Failed to save: Unable to reserve cache with key {key}"
    if not (paths := {name: path for name, path in _paths(step).items() if path.exists()}):
        return "Warning: Path(s) specified in the action for caching do(es) not exist"
    file.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w") as archive:
        for name, path in paths.items():
            archive.add(path, name)
    return f"Cache saved with key: {key}"


def _checked(key: str) -> str:
    if "," in key or len(key) > _LONGEST_KEY:
        raise StepError(f"Key Validation Error: {key} holds a comma, or is longer than {_LONGEST_KEY} characters")
    return key


def _paths(step: Step) -> dict[str, Path]:
    """Return the cached paths by their names in an entry. A name starts with one of _ROOTS, which differ by job."""
    paths = {}
    for line in step.lines("path"):
        path = step.path(line.replace("~/", f"{step.env['HOME']}/", 1))
        if not (root := next((root for root in _ROOTS if path.is_relative_to(step.env[root])), None)):
            raise CannotRehearseError(f"it caches {path}, which is not one of the job's own folders")
        paths[str(root / path.relative_to(step.env[root]))] = path
    return paths


def _folder(step: Step, ref: str) -> Path:
    """An entry is found only with the paths that it was saved with."""
    version = hashlib.sha256(f"{step.job.repo.name} {list(_paths(step))}".encode()).hexdigest()[:16]
    return step.job.repo.folder / "caches" / quote(ref, safe="") / version


RESTORE = StandIn(_restore, "path key restore-keys enableCrossOsArchive fail-on-cache-miss lookup-only", "path key")
SAVE = StandIn(_save, "path key upload-chunk-size enableCrossOsArchive", "path key")
