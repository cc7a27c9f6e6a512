"""Translates each run of one job, for every occasion and every entry of its matrix."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from slipway.spec import Leg
from slipway.spec.evaluation import InvalidWorkflowError, text
from slipway.spec.own_jobs import OwnJob
from slipway.workflows.matrix import Combination, combinations

from . import machine
from .actions import GUESSED_PYTHON, Setup
from .artifacts import Offer
from .calls import call_keys
from .legs import Run
from .library import Library
from .occasions import Occasion, occasions_of
from .source import LeftOutError, Map, Notes, as_list, as_map, numbers_kept_as_typed, refuse_other_keys
from .steps import Steps, is_true, minutes, title
from .values import USUAL_RUN, Values, Verdict

_WORKFLOW_KEYS = {"name", "run-name", "on", "permissions", "env", "defaults", "concurrency", "jobs"}
_JOB_KEYS = {"name", "permissions", "needs", "if", "runs-on", "concurrency", "outputs", "env", "defaults", "steps"}
_JOB_KEYS |= {"timeout-minutes", "strategy", "continue-on-error", "container"}
_LABEL = re.compile(r"labels\.\*\.name, *'([^']+)'")
_BEYOND_THE_MATRIX = re.compile(r"(?i)\b(github|inputs|env|steps)\b")
_HOOKS = ("before", "finally")
_GITHUBS_MINUTES, _MOST_MINUTES = 360, 1440


@dataclass
class Job:
    library: Library
    workflow: Map
    job: Map
    runs: list[Run] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    skipped_on: set[Occasion] = field(default_factory=set)
    waits: bool = True
    """Whether it starts only if what it `needs` has passed."""
    earlier: list["Job"] = field(default_factory=list)
    """The jobs that it needs, however indirectly."""
    offers: list[tuple[Run, Offer]] = field(default_factory=list)
    """What its legs hand on, once they have their names."""
    lacks_runs: bool = True
    _steps_taken: set[int] = field(default_factory=set)

    @property
    def is_a_call(self) -> bool:
        return "uses" in self.job

    def translate(self, needed: list["Job"]) -> None:
        """Fill `runs`, or raise LeftOutError."""
        self.earlier = [each for job in needed for each in (*job.earlier, job)]
        occasions = occasions_of(self.workflow.get("on"), self.library.repo, self.notes)
        if not occasions:
            raise LeftOutError(*self.notes.missing or ["Only a merge queue starts it."])
        failures: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for occasion in occasions:
            if occasion.when == "manual" and (self.runs or failures):  # Any leg runs on request.
                continue
            verdict, label = self._condition(occasion)
            self.waits = self.waits and not verdict.after_a_failure
            if not verdict.if_all_is_well or (self.waits and any(occasion in job.skipped_on for job in needed)):
                self.skipped_on.add(occasion)
                continue
            refuse_other_keys(self.workflow, _WORKFLOW_KEYS, "Its workflow")
            for index, entry in enumerate(entries := self._matrix(occasion)):
                values = self._values(occasion, entry.values, label)
                values.contexts["strategy"] |= entry.contexts(index, len(entries))["strategy"]
                try:
                    self._add((self._call if self.is_a_call else self._run)(occasion, values, entry.title, label))
                except LeftOutError as error:
                    for reason in error.args:
                        failures[reason].append((occasion.event, entry.title))
        if not self.runs:
            condition = f"Its `if`, or that of a job that it needs, is false here. {text(self.job.get('if'))}"
            raise LeftOutError(*failures or [condition])
        self._check_permissions()
        self._note_what_is_lost(failures)
        self.lacks_runs = bool(failures)

    def _add(self, run: Run) -> None:
        if not any(map(run.is_covered_by, self.runs)):
            self.runs = [*(each for each in self.runs if not each.is_covered_by(run)), run]

    @property
    def _permissions(self) -> object:
        return self.job.get("permissions", self.workflow.get("permissions"))

    def _check_permissions(self) -> None:
        granted = self._permissions
        writes = [scope for scope, level in granted.items() if level == "write"] if isinstance(granted, dict) else []
        if self.is_a_call:
            return
        if "contents" in writes and not any(run.occasion.when == "pr" for run in self.runs):
            raise LeftOutError("It may write to the repo and no pull request starts it, so it seems to publish.")
        if not any("uses" in step for run in self.runs for key in _HOOKS for step in run.leg.get(key, ())):
            return
        if writes or granted == "write-all":
            self.notes.missing.append(f"Its actions can no longer write: {', '.join(writes) or 'anything'}.")
        elif granted is None:
            self.notes.changed.append("Its actions get a token that only reads the repo.")

    def _values(self, occasion: Occasion, matrix: Map, label: str = "") -> Values:
        place = (self.library.full_name, self.library.repo.default_branch)
        return Values(occasion.known(*place), occasion.usual(*place, label), matrix, occasion.given)

    def _condition(self, occasion: Occasion) -> tuple[Verdict, str]:
        """Also return the label that a pull request needs, if one is enough."""
        source = self.job.get("if")
        for label in ("", *_LABEL.findall(text(source))):
            if (verdict := self._values(occasion, {}, label).condition(source)).if_all_is_well:
                break
        else:
            label = ""
        if verdict.is_guessed:
            notes, does = (self.notes.changed, "runs") if verdict.if_all_is_well else (self.notes.missing, "is skipped")
            run = f'a pull request with the label "{label}"' if label else USUAL_RUN
            notes.append(f"It {does} as for {run}. Its `if` is: {text(source)}")
        return verdict, label

    def _matrix(self, occasion: Occasion) -> list[Combination]:
        values = self._values(occasion, {})
        strategy = as_map(values.plain(self.job.get("strategy")), "`strategy`")
        refuse_other_keys(strategy, {"matrix", "fail-fast", "max-parallel"}, "Its `strategy`")
        if "max-parallel" in strategy:
            self.notes.changed.append("Its `max-parallel` is dropped.")
        try:
            return combinations(strategy["matrix"]) if "matrix" in strategy else [Combination({}, "")]
        except InvalidWorkflowError as error:
            raise LeftOutError(f"{error}.") from None

    def _call(self, occasion: Occasion, values: Values, name: str, label: str) -> Run:
        if occasion.when not in ("pr", "push", "daily"):
            raise LeftOutError(f"No entry of `jobs` runs only on `{occasion.event}`.")
        keys = call_keys(self.job, self._permissions, self.library, values, self.notes)
        _check(OwnJob, keys | {"paths": occasion.paths}, "A job's")
        return Run(occasion, name, keys | ({"label": label} if label else {}), {})

    def _offered(self, occasion: Occasion) -> list[Offer]:
        """On a pull request, the run for a push can stand for the one for `pull_request`, or the other way round."""
        offers = {}
        for number, job in enumerate(self.earlier):
            for run, offer in sorted(job.offers, key=lambda pair: pair[0].occasion == occasion):
                if occasion.when in (run.occasion.when, "manual"):
                    offers[number, run.title, offer.upload.name] = offer
        return list(offers.values())

    def _run(self, occasion: Occasion, values: Values, name: str, label: str) -> Run:
        job, notes = self.job, Notes()
        refuse_other_keys(job, _JOB_KEYS, "It")
        leg = machine.runner_keys(job.get("runs-on"), values, notes)
        container = job.get("container")
        container = values.plain(container) if isinstance(container, str) else container
        container = container if isinstance(container, dict) else {"image": container}
        leg |= machine.container_keys(container, values)
        setup = Setup(self.library, values, notes, "image" in leg, self._offered(occasion))
        defaults = [
            as_map(as_map(each.get("defaults"), "`defaults`").get("run"), "`run`") for each in (self.workflow, job)
        ]
        steps = Steps(setup, defaults[0] | defaults[1])
        layers = (container if setup.in_container else {}, self.workflow, job)
        steps.set_env({key: value for each in layers for key, value in as_map(each.get("env"), "`env`").items()})
        steps.add_all(job.get("steps"))
        if not setup.in_container:
            if not setup.python:
                notes.changed.append(f"Python {GUESSED_PYTHON} is guessed. The job used the machine's own.")
            leg["python"] = values.hole("python", setup.python or GUESSED_PYTHON)
        limit = minutes(values.plain(job.get("timeout-minutes"))) or _GITHUBS_MINUTES
        if limit > (most := _most_minutes(leg["runner"], values)):
            notes.changed.append(f"Its timeout is cut to {most} minutes.")
        paths = (path for upload in setup.uploads for path in upload.paths)
        if setup.downloads and any(job.lacks_runs for job in self.earlier):
            notes.missing.append("It may lack files, since a job that it needs is not drafted for every entry.")
        optional = {
            "label": label,
            "env": steps.env,
            "secrets": sorted({*values.secrets}),
            "cache": sorted({*setup.caches}),
            "downloads": list(dict.fromkeys(setup.downloads)),
            "artifacts": [values.hole("files", path) for path in dict.fromkeys(paths)],
        }
        leg |= {key: value for key, value in optional.items() if value}
        leg |= {"required": False} if is_true(values.plain(job.get("continue-on-error"))) else {}
        last = {"before": steps.hooks["before"], "run": steps.command(), "finally": steps.hooks["finally"]}
        leg |= {"timeout_minutes": min(limit, most)} | {key: value for key, value in last.items() if value}
        run = Run(occasion, name, leg, values.holes, tuple(setup.uploads))
        _check(Leg, run.filled | {"paths": occasion.paths}, "A leg's")
        self.notes.add(notes)
        self._steps_taken |= steps.taken
        return run

    def _note_what_is_lost(self, failures: dict[str, list[tuple[str, str]]]) -> None:
        for reason, places in failures.items():
            events, entries = (dict.fromkeys(column) for column in zip(*places, strict=True))
            which = " and ".join(f"({entry})" for entry in entries if entry) or "The job"
            self.notes.missing.append(f"{which} on {', '.join(events)}: {reason}")
        for index, step in enumerate(as_list(self.job.get("steps"))):
            if index not in self._steps_taken:
                # One for an entry that the matrix lacks never ran in the job either.
                is_dead = not (failures or _BEYOND_THE_MATRIX.search(text(step.get("if"))))
                notes = self.notes.changed if is_dead else self.notes.missing
                notes.append(f'Step "{title(step)}" is in no leg. Its `if` is: {text(step.get("if"))}')
        if "outputs" in self.job:
            self.notes.missing.append("No leg gets its `outputs`.")
        if inputs := sorted({*re.findall(r"\binputs\.([\w-]+)", str([self.job, self.workflow.get("env")]))}):
            notes = self.notes.missing if self.runs[0].occasion.when == "manual" else self.notes.changed
            notes.append(f"A run on request takes a branch and variables, in place of: {', '.join(inputs)}.")
        if numbers := dict.fromkeys(numbers_kept_as_typed([self.job, self.workflow.get("env")])):
            self.notes.changed.append(f"These stay as typed, where GitHub reads a number: {', '.join(numbers)}.")


def _most_minutes(runner: object, values: Values) -> int:
    if "arch" not in values.contexts["runner"]:  # That is known only of GitHub's standard runners.
        return _MOST_MINUTES
    return 15 if values.filled(text(runner)) == "ubuntu-slim" else _GITHUBS_MINUTES


def _check(model: type[BaseModel], keys: Map, whose: str) -> None:
    try:
        model.model_validate(keys)
    except ValidationError as error:
        found = error.errors()[0]
        message = found["msg"].removeprefix("Value error, ")
        raise LeftOutError(f"{whose} `{found['loc'][0]}` cannot hold it: {message}.") from None
