"""Makes something happen in a sandbox repo, and runs every workflow that it starts."""

import itertools
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from slipway.errors import UserError
from slipway.sandbox.environment import ADMIN
from slipway.spec.evaluation import InvalidWorkflowError, text

from . import changes, listing, other_repos, published
from .actions import STAND_INS
from .changes import Files
from .engine import Engine
from .event import Event
from .graph import Task, Walk
from .job import StandIn
from .repo import SandboxRepo
from .results import Job, Outcome, Run
from .runner import Runner
from .workflow import FOLDER, Workflows, crons, starts

if TYPE_CHECKING:
    from slipway.sandbox.sandbox import Sandbox

_FIRST_RUN = 1001

Attempt = tuple[Run, Mapping[str, Job]]
"""A run, with the jobs of its attempt before that it may keep."""


@dataclass(frozen=True)
class Rehearsal:
    """In each method, `only` names the one workflow file to run, and `approve` is what reviewers answer."""

    box: "Sandbox"
    repo: str
    """OWNER/NAME."""
    engine: Engine | None = field(default_factory=Engine.find)
    online: bool = False
    """Take the images and packages that the sandbox lacks from the real registries and PyPI."""
    managed_only: bool = False
    """Leave out the workflows that Slipway did not write."""
    report: Callable[[str, Job], None] = lambda name, job: None
    """This is called with each job when it ends."""
    stand_ins: Mapping[str, StandIn] = field(default_factory=dict)
    """More stand-ins, by the name of the action."""
    env: Mapping[str, str] = field(default_factory=dict)
    """More variables for every job."""
    cancel_at: str | None = None
    """Cancel a run when a job whose name holds this regular expression is about to start."""
    latest: dict[int, Run] = field(default_factory=dict, repr=False)
    """The latest attempt of each run so far, which a later job may ask to run again."""

    def pull_request(
        self,
        files: Files,
        *,
        fork: bool = False,
        draft: bool = False,
        labels: Sequence[str] = (),
        base: str | None = None,
        number: int | None = None,
        approve: bool = True,
        only: str | None = None,
    ) -> Outcome:
        """Opens a pull request that makes this change, or with `number`, adds the change to an open one."""
        repo = self._read()
        if number is not None:
            return self._start(repo, changes.add_commit(repo, number, files), only, approve)
        events = changes.open_pull_request(repo, files, base or repo.default_branch, fork, draft, labels)
        return self._start(repo, events, only, approve)

    def label(self, number: int, name: str, *, approve: bool = True, only: str | None = None) -> Outcome:
        repo = self._read()
        return self._start(repo, changes.label(repo, number, name, present=True), only, approve)

    def unlabel(self, number: int, name: str, *, approve: bool = True, only: str | None = None) -> Outcome:
        repo = self._read()
        return self._start(repo, changes.label(repo, number, name, present=False), only, approve)

    def mark_ready(self, number: int, *, approve: bool = True, only: str | None = None) -> Outcome:
        repo = self._read()
        return self._start(repo, changes.set_draft(repo, number, draft=False), only, approve)

    def edit(self, number: int, title: str, *, approve: bool = True, only: str | None = None) -> Outcome:
        repo = self._read()
        return self._start(repo, changes.retitle(repo, number, title), only, approve)

    def retarget(self, number: int, base: str, *, approve: bool = True, only: str | None = None) -> Outcome:
        repo = self._read()
        return self._start(repo, changes.retarget(repo, number, base), only, approve)

    def close(self, number: int) -> Outcome:
        repo = self._read()
        return self._start(repo, changes.close(repo, number), None)

    def comment(self, number: int, body: str, *, actor: str = ADMIN) -> Outcome:
        """Comments on an issue or a pull request."""
        repo = self._read()
        return self._start(repo, [changes.comment(repo, number, body, actor)], None)

    def merge_group(self, files: Files, *, base: str | None = None, only: str | None = None) -> Outcome:
        repo = self._read()
        return self._start(repo, [changes.merge_group(repo, files, base or repo.default_branch)], only)

    def push(self, branch: str, files: Files, *, only: str | None = None) -> Outcome:
        repo = self._read()
        return self._start(repo, [changes.push(repo, branch, files)], only)

    def tag(self, name: str, *, branch: str | None = None, approve: bool = True, only: str | None = None) -> Outcome:
        """Tags the head of the branch, or moves the tag there."""
        repo = self._read()
        return self._start(repo, [changes.tag(repo, name, branch or repo.default_branch)], only, approve)

    def schedule(self, *, cron: str | None = None, only: str | None = None) -> Outcome:
        """Fires that schedule, or else the first one of each workflow."""
        repo = self._read()
        branch, payload = repo.default_branch, {"schedule": cron} if cron else {}
        return self._start(repo, [Event("schedule", f"refs/heads/{branch}", repo.branch(branch), ADMIN, payload)], only)

    def dispatch(
        self,
        file: str,
        *,
        ref: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        actor: str = ADMIN,
        approve: bool = True,
    ) -> Outcome:
        """Runs a workflow by hand, on a branch or a tag."""
        repo = self._read()
        name, inputs = re.sub("^refs/(heads|tags)/", "", ref or repo.default_branch), inputs or {}
        full = f"refs/tags/{name}" if repo.head(f"refs/tags/{name}") else f"refs/heads/{name}"
        payload = {"ref": full, "inputs": {key: text(value) for key, value in inputs.items()}}
        sha = repo.head(full) or repo.branch(name)
        return self._start(repo, [Event("workflow_dispatch", full, sha, actor, payload, inputs=inputs)], file, approve)

    def rerun(self, outcome: Outcome, *, everything: bool = False, approve: bool = True) -> Outcome:
        """Run again the jobs that did not pass and those that need them, or with `everything`, every job."""
        repo = self._read()
        return self._run(repo, [self._again(repo, run.id, everything, approve, ADMIN) for run in outcome.runs])

    def _again(
        self, repo: SandboxRepo, number: int, everything: bool, approve: bool, actor: str, named: str = ""
    ) -> Attempt:
        run = self.latest[number]
        if everything:
            shutil.rmtree(repo.artifacts(number), ignore_errors=True)
        event = replace(run.event, approved=approve)
        again = replace(
            run, event=event, attempt=run.attempt + 1, rerun_by=actor, jobs={}, unmade=set(), cancelled=False
        )
        return again, {} if everything else {name: job for name, job in run.jobs.items() if name != named}

    def _read(self) -> SandboxRepo:
        return SandboxRepo(self.box, self.repo)

    def _start(self, repo: SandboxRepo, events: Iterable[Event], only: str | None, approve: bool = True) -> Outcome:
        started = [pair for event in events for pair in _started_by(repo, replace(event, approved=approve))]
        started = [(file, event) for file, event in started if only in (None, file)]
        if only and not started:
            raise UserError(f"That event does not start a workflow named {only} in {repo.name}.")
        own = {file for file, event in started if self.managed_only and file not in _workflows(repo, event).managed}
        attempts: list[Attempt] = [(Run(_new_id(repo), file, event), {}) for file, event in started if file not in own]
        return replace(self._run(repo, attempts), left_out=tuple(sorted(own)))

    def _run(self, repo: SandboxRepo, attempts: list[Attempt]) -> Outcome:
        """Run these attempts, and then those that their jobs ask for."""
        there = published.read_all(repo)
        runs = []
        while attempts:
            for run, before in attempts:
                self._walk(repo, run, before)
                runs.append(run)
            attempts = [
                self._again(repo, number, everything, self.latest[number].event.approved, actor, named)
                for number, everything, actor, named in listing.requested_reruns(repo)
                if number in self.latest
            ]
        return Outcome(runs, sorted(published.read_all(repo) - there))

    def _walk(self, repo: SandboxRepo, run: Run, before: Mapping[str, Job]) -> None:
        runner = Runner(repo, self.engine, {**STAND_INS, **self.stand_ins}, self.env, self.online)

        def execute(task: Task) -> Job:
            listing.update(repo, run, before, starting=task.name)
            return runner.execute(run, task)

        run.cancel_at, self.latest[run.id] = self.cancel_at, run
        workflows, trusted = _workflows(repo, run.event), not run.event.untrusted
        contexts = {"github": _github(repo, run), "vars": repo.variables() if trusted else {}}
        walk = Walk(run, workflows, contexts, execute, partial(self._ended, repo, run), before)
        walk.start(repo.secrets() if trusted else {}, is_allowed=repo.allows(run.file, run.event.name))
        listing.update(repo, run, before, ended=True)

    def _ended(self, repo: SandboxRepo, run: Run, name: str, job: Job) -> None:
        if commit := run.event.checked_commit:
            repo.report_check(name.removeprefix(f"{run.workflow}: "), commit, job.result, run.id)
        self.report(name, job)


def _workflows(repo: SandboxRepo, event: Event) -> Workflows:
    return Workflows(repo.box.github.files(repo.name, event.sha), partial(other_repos.workflow, repo))


def _started_by(repo: SandboxRepo, event: Event) -> Iterable[tuple[str, Event]]:
    """Yield each workflow file that the event starts, and the event as that file gets it."""
    workflows = _workflows(repo, event)
    for file in workflows.files:
        try:
            if not starts(workflows[file], event):
                continue
            if event.name == "schedule" and not event.payload:
                yield file, replace(event, payload={"schedule": crons(workflows[file])[0]})
            else:
                yield file, event
        except InvalidWorkflowError:  # Its run reports what is wrong with it.
            yield file, event


def _new_id(repo: SandboxRepo) -> int:
    """The run's folder reserves its id."""
    for number in itertools.count(_FIRST_RUN):
        try:
            (repo.folder / str(number)).mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return number


def _github(repo: SandboxRepo, run: Run) -> dict[str, Any]:
    return run.event.context(repo.details, repo.box.urls.github) | {
        "workflow_ref": f"{repo.name}/{FOLDER}{run.file}@{run.event.ref}",
        "workflow_sha": run.event.sha,
        "run_id": str(run.id),
        "run_number": str(run.id - _FIRST_RUN + 1),
        "run_attempt": str(run.attempt),
        "triggering_actor": run.rerun_by or run.event.actor,
    }
