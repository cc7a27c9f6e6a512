"""The commit that makes one branch's managed files the repo's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from slipway import marks
from slipway.observe.github import code_owners
from slipway.observe.github.commits import Changes, Head, LiveBranch
from slipway.observe.github.edits import LEAVING, Edit
from slipway.observe.github.live import LiveRepo
from slipway.observe.github.misfits import first_misfit
from slipway.observe.github.workflow_file import WorkflowFile, handwritten_workflows


class _Handover(Changes):
    @property
    def message(self) -> str:
        return "Hand Slipway's files over to this repo\n\n" + "\n".join(f"- {path}" for path in self.paths)


class HandingOver(Edit):
    """Also takes the marks out of CODEOWNERS, and leaves the rules between them."""

    @property
    def paths(self) -> frozenset[str]:
        return super().paths | {*code_owners.PLACES}

    def changes(self, branch: LiveBranch, head: Head) -> Changes:
        contents = dict(super().changes(branch, head).contents)
        for path in head.blobs.keys() & code_owners.PLACES:
            contents[path] = marks.without_marks(branch.data(head.blobs[path]))
        return _Handover(**vars(head.changes_for(contents)))


@dataclass(frozen=True)
class BranchFiles:
    live: LiveRepo
    branch: str

    @property
    def managed(self) -> list[str]:
        """The whole files that are still Slipway's."""
        return [path for path in sorted(marks.PATHS) if marks.is_ours(path, self.text(path) or "")]

    def text(self, path: str) -> str | None:
        return self.live.file(self.branch, path)

    def replaced_by(self, files: Mapping[str, str]) -> HandingOver:
        return HandingOver(dict.fromkeys([*self.managed, LEAVING]) | dict(files))

    def obstacles(self, edit: HandingOver) -> Iterator[str]:
        """Yield what the edit would overwrite or break of the repo's own."""
        for path, text in edit.files.items():
            if self.text(path) not in (None, text) and path not in {*self.managed, LEAVING}:
                yield f"{path} on {self.branch} is the repo's own, and the workflows need that path. Rename it"
        for caller in handwritten_workflows(self.live, self.branch).values():
            for job, path in caller.calls.items():
                if path not in edit.files:
                    continue
                text = edit.files[path]
                if reason := first_misfit(caller, job, WorkflowFile(path, text)) if text else "that file goes":
                    call = f'{caller.path} on {self.branch} calls {path} in the job "{job}"'
                    yield f"{call}, and could no longer start: {reason}. Change that job first"
