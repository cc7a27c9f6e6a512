"""Puts the jobs' legs together, and keeps only what the library's file accepts."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import chain, count
from pathlib import Path

from slipway.errors import UserError
from slipway.observe.github.workflow_file import WorkflowFile
from slipway.spec import Leg, Repo, library
from slipway.spec.evaluation import text
from slipway.spec.grants import STAGES
from slipway.spec.leg_checks import why_no_leg_gets
from slipway.spec.legs import QUALITY
from slipway.spec.problems import SpecError
from slipway.workflows.emit import dump

from ..entry import printable, wrapped
from .artifacts import Offer
from .job import Job
from .legs import essence, legs_of
from .library import Library
from .source import LeftOutError, Map, Notes, as_list, as_map, read

_HEADER = (
    "Drafted by `slipway import`. Read each leg against its job, and keep every job that is not drafted whole.",
    "All legs drop the job's name, `permissions`, `concurrency`, `fail-fast` and cache keys. The checkout "
    "has its history and no credentials. `pr` includes the merge queue. A leg fails if its tests all skip, or if it "
    "imports another copy of the project. GITHUB_ENV and the job's other variables are looked for only in steps, and "
    "in the .sh files that those name. To have a release run a leg, add `release` to its `when`.",
)


@dataclass
class Outcome:
    """What became of one job."""

    title: str
    legs: dict[str, Map] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    jobs: dict[str, Map] = field(default_factory=dict)
    """In place of legs: its entries of the stack's `jobs`."""

    @property
    def verdict(self) -> str:
        return "left out" if not (self.legs or self.jobs) else "INCOMPLETE" if self.notes.missing else "drafted"

    @property
    def summary(self) -> str:
        return printable(" ".join([f"{self.title}: {self.verdict}.", *self.notes.missing[:1]]))

    @property
    def remarks(self) -> list[str]:
        missing = (f"Missing: {each}" if self.legs or self.jobs else each for each in self.notes.missing)
        return list(dict.fromkeys([*missing, *(f"Changed: {each}" for each in self.notes.changed)]))

    def lines(self) -> Iterator[str]:
        yield from wrapped(f"{self.title}: {self.verdict}{', under `jobs` in the stack' * bool(self.jobs)}", "# ", "# ")
        for remark in self.remarks:
            yield from wrapped(remark, "#   - ", "#     ")
        yield from dump(self.legs).strip("\n").split("\n") if self.legs else ()


class Draft:
    def __init__(self, source: Library, workflows: Iterable[WorkflowFile], disabled: Container[str] = ()) -> None:
        self._library = source
        self.outcomes: list[Outcome] = []
        self.cron = ""
        """The schedule of its daily `jobs`, if it has any."""
        for workflow in workflows:
            try:
                if workflow.path in disabled:
                    raise LeftOutError("It is disabled on GitHub.")
                self._add_workflow(workflow.name, read(workflow.text))
            except LeftOutError as error:
                self.outcomes.append(Outcome(workflow.name, notes=Notes(list(error.args))))

    @property
    def legs(self) -> dict[str, Map]:
        return {key: leg for outcome in self.outcomes for key, leg in outcome.legs.items()}

    @property
    def jobs(self) -> dict[str, Map]:
        return {key: job for outcome in self.outcomes for key, job in outcome.jobs.items()}

    @property
    def text(self) -> str:
        lines = [line for paragraph in _HEADER for line in wrapped(paragraph, "# ", "# ")]
        lines += ["tests:"] if self.legs else []
        for outcome in sorted(self.outcomes, key=lambda outcome: not outcome.legs):
            lines += ["", *(f"  {line}" if line and outcome.legs else line for line in outcome.lines())]
        return "\n".join(lines) + "\n"

    def save(self, folder: Path, name: str) -> Path:
        """Write a file that does not exist yet, since someone may have edited an earlier draft."""
        data, file, numbers = self.text.encode(), folder / f"{name}.slipway.yaml", count(2)
        try:
            while file.exists() and file.read_bytes() != data:
                file = folder / f"{name}.slipway-{next(numbers)}.yaml"
            file.write_bytes(data)
        except OSError as error:
            raise UserError(f"The draft cannot be written to {file}: {error.strerror}.") from None
        return file

    def _add_workflow(self, name: str, workflow: Map) -> None:
        written = {key: as_map(job, f"The job {key}") for key, job in as_map(workflow.get("jobs"), "`jobs`").items()}
        needs = {key: [text(each) for each in as_list(job.get("needs"))] for key, job in written.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            raise LeftOutError("Its jobs need each other.") from None
        if not written or len(order) > len(written):
            raise LeftOutError("It has no jobs, or needs one that it lacks.")
        jobs = {key: Job(self._library, workflow, written[key]) for key in order}
        outcomes = {key: Outcome(f'{name}, job "{key}"', notes=jobs[key].notes) for key in order}
        for key, outcome in outcomes.items():
            self.outcomes.append(outcome)
            try:
                jobs[key].translate([jobs[other] for other in needs[key]])
                stem = name.rpartition(".")[0]
                if jobs[key].is_a_call:
                    self._add_calls(jobs[key], outcome, stem if len(written) == 1 else f"{stem}-{key}")
                else:
                    self._add_legs(jobs[key], outcome, key, f"{stem}-{key}")
            except LeftOutError as error:
                outcome.legs, outcome.jobs, outcome.notes = {}, {}, Notes(list(error.args))
                jobs[key].lacks_runs = True
                continue
            for other in needs[key]:
                self._wait(outcome, outcomes[other], is_meant=jobs[key].waits)

    def _add_legs(self, job: Job, outcome: Outcome, *wishes: str) -> None:
        for leg in legs_of(job.runs, outcome.notes):
            outcome.legs[self._free_key(*[*outcome.legs][:1] or wishes)] = leg
        if problem := self._problem():
            raise LeftOutError(f"Its legs would be refused: {problem}")
        if not any(run.uploads for run in job.runs):
            return
        legs = {name: (leg, essence(leg)) for name, leg in self._read().tests.items() if leg.key in outcome.legs}
        for run in job.runs:
            own, occasion = essence(Leg.model_validate(run.filled)), run.occasion
            alike = {name: leg for name, (leg, other) in legs.items() if other == own}
            name = max(alike, key=lambda each: (occasion.when in alike[each].when, alike[each].paths == occasion.paths))
            job.offers += ((run, Offer(upload, name)) for upload in run.uploads)

    def _add_calls(self, job: Job, outcome: Outcome, wish: str) -> None:
        cron = self.cron
        for keys in legs_of(job.runs, outcome.notes):
            cron = cron or keys.get("cron", "")
            if (own := keys.pop("cron", cron)) != cron:
                outcome.notes.missing.append(f'All `jobs` share one schedule, so it runs at "{cron}", not at "{own}".')
            outcome.jobs[self._free_key(wish)] = {"uses": keys.pop("uses"), **keys}
        if problem := self._library.why_refused(self.jobs):
            raise LeftOutError(f"As an entry of `jobs` it would be refused: {problem}.")
        self.cron = cron

    def _wait(self, outcome: Outcome, earlier: Outcome, *, is_meant: bool) -> None:
        lost = f"It no longer waits for {earlier.title}"
        if not earlier.legs:
            outcome.notes.missing.append(f"{lost}, which is {'no leg' if earlier.jobs else 'left out'}.")
        elif not is_meant:
            outcome.notes.changed.append(f"{lost}, since it ran whatever that job's result.")
        for leg in outcome.legs.values() if is_meant else ():
            before = dict(leg)
            if keys := [key for key, other in earlier.legs.items() if {"manual", *other["when"]} & {*leg["when"]}]:
                steps: Map = {key: leg.pop(key) for key in ("before", "run", "finally") if key in leg}
                leg |= {"after": [*leg.get("after", ()), *keys], **steps}
            if keys and (problem := self._problem()):
                leg.clear()
                leg |= before
                outcome.notes.changed.append(f"{lost}: {problem}")

    def _free_key(self, *wishes: str) -> str:
        taken = {QUALITY, *map(str.lower, self.legs | self.jobs)}
        names = [re.sub(r"(?a)[^\w.-]+", "-", wish).lstrip("_.-")[:36] or "job" for wish in wishes]
        numbered = (f"{names[-1]}-{number}" for number in count(2))
        return next(name for name in chain(names, numbered) if name.lower() not in taken)

    def _problem(self) -> str:
        try:
            self._read()
        except SpecError as error:
            return error.problems[0].text.removesuffix(".") + "."
        return ""

    def _read(self) -> Repo:
        """Read the legs so far as a job would, once they are granted what they ask for."""
        legs = self.legs.values()
        secrets = sorted({name for leg in legs for name in leg.get("secrets", ()) if not why_no_leg_gets(name)})
        crons = sorted({leg["cron"] for leg in legs if "cron" in leg})
        terms = {
            "stages": STAGES,
            "merge_queue": self._library.repo.merge_queue,
            "grants": {"secrets": secrets, "runners": True},
            "daily": {"cron": crons} if crons else {},
        }
        return library.read_library(dump({"tests": self.legs}).encode(), terms)
