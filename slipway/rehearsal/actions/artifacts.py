"""upload-artifact and download-artifact. An artifact is a folder, ATTEMPT/NAME, that lasts as long as the sandbox."""

import glob
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from wcmatch import fnmatch

from ..job import CannotRehearseError, StandIn, Step, StepError


def _upload(step: Step) -> str:
    name = step.inputs.get("name") or "artifact"
    if re.search(r'[":<>|*?\r\n\\/]|^\.\.?$', name):
        raise StepError(f'The artifact name "{name}" is not valid')
    if step.job.obstacle:
        return "A job that cannot be rehearsed to its end uploads nothing more"
    root, files = _matching(step)
    if not files:
        message = f"No files were found with the provided path: {step.inputs['path']}"
        if step.inputs.get("if-no-files-found") == "error":
            raise StepError(message)
        return message
    target = step.job.artifacts / str(step.job.run.attempt) / name
    if target.exists() and not step.flag("overwrite"):
        raise StepError(f'An artifact named "{name}" already exists on this run')
    shutil.rmtree(target, ignore_errors=True)
    for file in files:
        (copy := target / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)  # As on GitHub, the mode is lost.
    return f"Uploaded {len(files)} files as {name}"


def _matching(step: Step) -> tuple[Path, set[Path]]:
    """Return the files, and the artifact's top folder, which is the deepest above every pattern's wildcards."""
    files: set[Path] = set()
    roots = []
    for line in step.lines("path"):
        pattern = os.path.normpath(step.path(line.removeprefix("!")))
        matches = map(Path, glob.glob(pattern, recursive=True, include_hidden=True))  # noqa: PTH207
        found = {file for match in matches for file in (match, *match.rglob("*")) if file.is_file()}
        if line.startswith("!"):
            files -= found
            continue
        root = Path(re.sub(r"/[^/]*[*?[].*", "", pattern))
        roots.append(root := root.parent if root.is_file() else root)
        visible = {file for file in found if not any(part.startswith(".") for part in file.relative_to(root).parts)}
        files |= found if step.flag("include-hidden-files") else set() if root.name.startswith(".") else visible
    return Path(os.path.commonpath(roots or [Path()])), files


def _download(step: Step) -> str:
    if step.inputs.get("artifact-ids") or step.inputs.get("run-id") not in (None, "", str(step.job.run.id)):
        raise CannotRehearseError("it downloads an artifact by id, or from another run")
    by_attempt = sorted(step.job.artifacts.glob("*/*"), key=lambda path: int(path.parent.name))
    latest = {path.name: path for path in by_attempt}
    if (unmade := _chosen(step, step.job.run.unmade - latest.keys())) and not step.job.has_failed:
        step.job.lacks.update(unmade)
    if not (names := _chosen(step, latest)) and step.inputs.get("name"):
        raise StepError(f"Artifact not found for name: {step.inputs['name']}")
    folder = step.path(step.inputs.get("path", ""))
    flat = len(names) == 1 or step.flag("merge-multiple")
    for name in names:
        shutil.copytree(latest[name], folder if flat else folder / name, dirs_exist_ok=True)
    step.write("GITHUB_OUTPUT", {"download-path": str(folder)})
    return f"Downloaded {', '.join(names) or 'nothing'}"


def _chosen(step: Step, names: Iterable[str]) -> list[str]:
    if wanted := step.inputs.get("name"):
        return [name for name in names if name == wanted]
    return fnmatch.filter(list(names), step.inputs.get("pattern") or "*", flags=fnmatch.BRACE)


UPLOAD = StandIn(
    _upload,
    "name path if-no-files-found retention-days compression-level overwrite include-hidden-files archive",
    required="path",
)
DOWNLOAD = StandIn(
    _download,
    "name artifact-ids path pattern merge-multiple github-token repository run-id skip-decompress digest-mismatch",
)
