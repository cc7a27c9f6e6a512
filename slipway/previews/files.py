"""Each file's own change, from the steps of the resources that write files."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from slipway.marks import without_header
from slipway.observe.state import FILES, REPOSITORY_FILE

from .result import Action, FileChange
from .steps import SECRET, Json, Step


@dataclass(frozen=True)
class FileEdit:
    repo: str
    branch: str
    path: str
    old: str | None
    new: str | None

    @property
    def action(self) -> Action:
        return "create" if self.old is None else "delete" if self.new is None else "update"

    @property
    def diff(self) -> str:
        old_label = "/dev/null" if self.old is None else f"a/{self.path}"
        new_label = "/dev/null" if self.new is None else f"b/{self.path}"
        before, after = (re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (self.old, self.new))
        lines = difflib.unified_diff(before, after, old_label, new_label)
        return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def edits_in(step: Step) -> Iterator[FileEdit]:
    if step.type not in (FILES, REPOSITORY_FILE):
        return
    old, new = _texts(step)
    repo, branch = step.repo, (step.new or step.old)["branch"]
    for path in sorted({*old, *new}):
        if old.get(path) != new.get(path):
            yield FileEdit(repo, branch, path, old.get(path), new.get(path))


def file_changes(steps: Iterable[Step]) -> list[FileChange]:
    """The same change to several branches is listed once."""
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for edit in (edit for step in steps for edit in edits_in(step)):
        if diff := edit.diff:
            places[edit.path, diff].append(f"{edit.repo}@{edit.branch}")
    return [FileChange(path=path, places=sorted(where), diff=diff) for (path, diff), where in sorted(places.items())]


def _texts(step: Step) -> tuple[Json, Json]:
    """Return each file's text by its path, before and after the step."""
    if step.type == REPOSITORY_FILE:
        return _one_file(step.old), _one_file(step.new)
    # A refresh puts what is live into the old inputs.
    old: Any = step.part("oldState", "inputs").get("files", step.new.get("replaces", {}))
    new = step.new.get("files", {})
    if SECRET in (old, new):
        return {}, {}
    new = {path: without_header(old[path]) for path in step.new.get("handOver", ()) if path in old} | new
    old = step.new.get("overwrites", {}) | old
    secret = {path for side in (old, new) for path, text in side.items() if text == SECRET}
    return old | dict.fromkeys(secret & old.keys(), SECRET), new | dict.fromkeys(secret & new.keys(), SECRET)


def _one_file(inputs: Json) -> Json:
    return {inputs["file"]: inputs.get("content")} if inputs else {}
