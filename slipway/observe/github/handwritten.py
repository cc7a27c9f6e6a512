"""Makes sure that writing or removing the managed files breaks nothing that the repo's people wrote."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from slipway.marks import CODE_OWNERS, is_ours
from slipway.spec import library
from slipway.spec.problems import quoted
from slipway.workflows.renderer import workflow_path

from . import pre_commit
from .branches import due_changes
from .context import RepoContext
from .live import LiveRepo
from .misfits import first_misfit
from .protection import ACTIONS_APP, Protection
from .publishers import clashes
from .workflow_file import WorkflowFile, handwritten_workflows


class _Message(NamedTuple):
    """A sentence in two halves. The branches that it holds for go between them, so it is said only once."""

    subject: str
    rest: str
    key: str | None = None
    """The key of the repo's entry to refuse. Without one it is a warning."""


def check_handwritten(repo: RepoContext, *, thorough: bool) -> None:
    """Refuse what would overwrite or break a file of the repo's own.

    It takes a request for each workflow, so unless `thorough`, look only where a file is added or removed, or where
    the release changes.
    """
    branches: dict[_Message, list[str]] = defaultdict(list)
    for name in repo.spec.branches:
        held = repo.state.files_on(name)
        # Until a pull request is merged, people can go on writing at the paths that it adds.
        proposed = held["files"].keys() & held.get("proposed", ())
        release = workflow_path("release")
        release_changes = held["files"].get(release) != repo.derived.files.get(release)
        if thorough or proposed or release_changes or held["files"].keys() != repo.derived.files.keys():
            merged = {path for path in proposed if is_ours(path, repo.live.file(name, path) or "")}
            branch = _Branch(repo, name, (held["files"].keys() - proposed) | merged)
            for message in branch.messages():
                branches[message].append(name)
    for message, names in branches.items():
        text = f"{message.subject} on {', '.join(names)} {message.rest}"
        if message.key:
            repo.report.refuse(text, message.key)
        else:
            repo.report.warn(text)


def is_handwritten(live: LiveRepo, branch: str, path: str) -> bool:
    """Return whether a managed file would replace someone's. Our lines of CODEOWNERS join theirs, and replace none."""
    text = None if path == CODE_OWNERS else live.file(branch, path)
    return text is not None and not is_ours(path, text)


def rename_advice(path: str, workflows: Iterable[WorkflowFile]) -> str:
    """Return the steps that free a path, and keep the file that is there working."""
    folder, name = posixpath.split(path)
    new_path = f"{folder}/old{'_' if name.endswith('.py') else '-'}{name}"
    paths = (new_path if workflow.path == path else workflow.path for workflow in workflows if path in workflow.text)
    users = list(map(posixpath.basename, paths))
    return f"rename {path} to {new_path}" + (f", and write the new path in {', '.join(users)}" if users else "")


class _Branch:
    def __init__(self, repo: RepoContext, name: str, written: set[str]) -> None:
        live, self.repo, self.files = repo.live, repo, repo.derived.files
        self.source = name if name in live.branches else live.default_branch  # A new branch is cut from the default.
        self.added = [path for path in self.files if path not in written]
        self.removed = due_changes(repo, name).removed
        self.workflows = handwritten_workflows(live, self.source, skip=written)
        self.taken = [path for path in self.added if is_handwritten(live, self.source, path)]
        """The paths of managed files that hold a hand-written one now."""
        replaced = self.files.keys() & set(repo.spec.overwrite)
        self.staying = [workflow for path, workflow in self.workflows.items() if path not in replaced]

    def messages(self) -> Iterator[_Message]:
        yield from self._files_in_the_way()
        yield from self._broken_calls()
        yield from self._ended_checks()
        yield from self._parts_in_releases()
        if advice := pre_commit.exclusion_advice(self.repo.live, self.source, self.added):
            yield _Message("pre-commit", f"will fail wherever your own workflows or people run it: {advice}")

    def _files_in_the_way(self) -> Iterator[_Message]:
        for path in self.taken:
            if path == library.PATH:
                fix = "To leave the tests to it, give the repo grants. To replace it, list it under overwrite"
            else:
                fix = f"To keep it, {rename_advice(path, self.staying)}. To replace it, list it under overwrite"
            if path not in self.repo.spec.overwrite:
                yield _Message(path, f"is hand-written. {fix}", "overwrite")

    def _broken_calls(self) -> Iterator[_Message]:
        """GitHub starts no job of a workflow whose call does not fit, so that its checks never report."""
        for caller in self.staying:
            for job, path in caller.calls.items():
                if trouble := self._trouble_with_call(caller, job, path):
                    yield _Message(caller.path, f'calls {path} in the job "{job}", and {trouble}', "overwrite")

    def _trouble_with_call(self, caller: WorkflowFile, job: str, path: str) -> str | None:
        if path in self.removed:
            return "this update removes that file. Take that job out first"
        if path not in self.files or (path in self.taken and path not in self.repo.spec.overwrite):
            return None
        reason = first_misfit(caller, job, WorkflowFile(path, self.files[path]))
        if path in self.taken:
            fix = f"Take that path out of overwrite, {rename_advice(path, self.staying)}"
        else:
            fix = "If you renamed the file that was there, write its new path in that job"
        return reason and f"cannot start with Slipway's file of that name: {reason}. {fix}"

    def _ended_checks(self) -> Iterator[_Message]:
        replaced = [workflow for workflow in self.workflows.values() if workflow not in self.staying]
        if not replaced:
            return
        required = Protection.read(self.repo.live, self.source).checks
        required |= {name: check.app for name, check in self.repo.spec.outside_checks.items()}
        gates = {gate.check for gate in self.repo.derived.requirements.gates}
        candidates = {name: app for name, app in required.items() if name not in gates}
        for workflow in replaced:
            if ended := checks_ended_by(workflow, candidates, self.staying):
                fix = f"Take it out of overwrite, {rename_advice(workflow.path, self.staying)}"
                rest = f"reports required checks that would never report again: {quoted(ended)}. {fix}"
                yield _Message(workflow.path, rest, "overwrite")

    def _parts_in_releases(self) -> Iterator[_Message]:
        spec = self.repo.spec
        called = {job.uses for job in spec.jobs.values() if "released" in job.when}
        for workflow in self.staying if spec.release else ():
            if advice := list(clashes(self.repo, self.source, workflow, self.workflows)):
                yield from (_Message(workflow.path, each, "release") for each in advice)
            elif "release" in workflow.events and workflow.path not in (*called, *self.taken):
                rest = (
                    "has `on: release`, and GitHub starts no workflow for a release that a job writes. To keep it, "
                    "give it `on: workflow_call`, have it expect the tag's push in github.event and its name, "
                    f"and list it under jobs as {{uses: {workflow.path}, when: released}}"
                )
                yield _Message(workflow.path, rest)


def checks_ended_by(workflow: WorkflowFile, required: dict[str, int | None], others: list[WorkflowFile]) -> list[str]:
    """Return the required checks that this workflow reports, and none of the others gives a pull request."""
    reported = [name for name, app in required.items() if app in (None, ACTIONS_APP) and workflow.reports(name)]
    sure_to_run = [other for other in others if other.starts_on_pull_requests]
    return [name for name in reported if not any(other.reports(name) for other in sure_to_run)]
