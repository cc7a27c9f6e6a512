"""What a rehearsal reports."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from .event import Event

Result = Literal["success", "failure", "cancelled", "skipped", "waiting", "not run", "provisional"]
"""`waiting` is for a review that was not given. `not run` is for what this machine cannot rehearse.

Later jobs are told that one which was not run has passed, so that they can be rehearsed. Their pass is `provisional`.
"""
UNPROVEN: set[Result] = {"not run", "provisional"}

_IN_A_STAGE = re.compile(r"\w[^/:]* / (?:(?:At once|Stage \d+) / )?[^/(]+ \((\S+) [0-9a-f]{8}\) / (.*)")


def short(name: str) -> str:
    """Return a job's name without the calls that lead to its task, such as `unit` or `torch-cpu / Build`."""
    return _IN_A_STAGE.sub(lambda found: _task_and_job(found[1], found[2]), name)


def _task_and_job(task: str, job: str) -> str:
    """A leg's job has the leg's name, and GitHub may have cut that."""
    if job.startswith(task):
        return job
    return task if job.endswith("...") and task.startswith(job[:-3]) else f"{task} / {job}"


@dataclass(frozen=True)
class Annotation:
    level: str
    message: str
    properties: Mapping[str, str]
    """The annotation's properties, such as `file`, `line` and `title`."""


@dataclass(frozen=True)
class Job:
    result: Result
    note: str = ""
    log: str = ""
    summary: str = ""
    outputs: Mapping[str, str] = field(default_factory=dict)
    annotations: tuple[Annotation, ...] = ()
    secrets: frozenset[str] = frozenset()
    """The names of the stored secrets whose values it could read."""
    seconds: float = 0
    holds_up: bool = False
    """It was not run, and neither can the jobs after it be, since they could read its outputs."""

    @property
    def told(self) -> Result:
        """Its result as later jobs find it."""
        return "success" if self.result in UNPROVEN and not self.holds_up else self.result


def worst(results: Iterable[Result]) -> Result:
    """Return the result of a matrix, or of a called workflow, which has not ended until all of its jobs have."""
    order: list[Result] = ["waiting", "failure", "cancelled", "not run", "provisional", "success", "skipped"]
    return min(results, key=order.index, default="skipped")


def together(jobs: Collection[Job], outputs: Mapping[str, str]) -> Job:
    return Job(worst(job.result for job in jobs), outputs=outputs, holds_up=any(job.holds_up for job in jobs))


@dataclass(frozen=True, order=True)
class Published:
    kind: Literal["image", "pypi", "testpypi", "release"]
    name: str
    """An image's full reference, a file's name, or a release's tag."""
    digest: str = ""


@dataclass
class Run:
    """One workflow, started by one event."""

    id: int
    file: str
    event: Event
    attempt: int = 1
    rerun_by: str = ""
    """Who asked for this attempt, if it is not the first."""
    title: str = ""
    """Its `run-name`, or what GitHub shows in place of one."""
    jobs: dict[str, Job] = field(default_factory=dict)
    """The jobs by check name, which is `caller / called` inside a reusable workflow."""
    approved: set[str] = field(default_factory=set)
    """The environments that a reviewer has let it use."""
    unmade: set[str] = field(default_factory=set)
    """The artifacts that its jobs which were not run might have uploaded."""
    cancel_at: str | None = None
    """The run is cancelled when a job whose name holds this regular expression is about to start."""
    cancelled: bool = False

    @property
    def workflow(self) -> str:
        return self.file.rpartition(".")[0]


@dataclass(frozen=True)
class Outcome:
    runs: list[Run]
    published: list[Published]
    """What the registries, the indexes and the repo's releases hold now and did not before."""
    left_out: tuple[str, ...] = ()
    """The repo's own workflows that the event starts, and that were not run."""

    @property
    def jobs(self) -> dict[str, Job]:
        """The jobs by `workflow: check name`, in the order in which they ran."""
        return {f"{run.workflow}: {name}": job for run in self.runs for name, job in run.jobs.items()}

    @property
    def unskipped(self) -> dict[str, Job]:
        """The jobs that were not skipped, by `workflow: short name`."""
        found: dict[str, Job] = {}
        for name, job in self.jobs.items():
            if job.result != "skipped":
                found[name if short(name) in found else short(name)] = job
        return found

    @property
    def ok(self) -> bool:
        """Something ran, and every job passed or was skipped."""
        return worst(job.result for job in self.jobs.values()) == "success"

    def report(self) -> str:
        jobs = self.unskipped.items()
        lines = [f"{job.result:11} {job.seconds:5.1f}s {name}  {job.note}".rstrip() for name, job in jobs]
        lines += [f"published {item.kind} {item.name} {item.digest}" for item in self.published]
        lines += [f"\n{name}\n{job.log[-6000:]}" for name, job in jobs if job.result == "failure"]
        return "\n".join(lines)
