"""Walks a run's jobs as GitHub does: needs, conditions, matrices and reusable workflows.

act could do that too, but it gives a called workflow the result of its last job, stops after one has failed, and knows
nothing of environments, permissions or re-runs. So it is handed one job at a time.
"""

import itertools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from slipway.spec.evaluation import Contexts, InvalidWorkflowError, evaluate, holds, text
from slipway.workflows.matrix import combinations

from .results import UNPROVEN, Job, Run, together
from .workflow import Node, Permissions, Workflows, listed, permissions_of

_TYPES: dict[str, Any] = {"boolean": False, "number": 0}
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Scope:
    """What a workflow file is given, by the event or by its caller."""

    file: str
    inputs: Mapping[str, Any]
    secrets: Mapping[str, str]
    called: bool = False
    passed: frozenset[str] | None = None
    """The only names under which an environment's secrets are seen, if the caller listed them."""
    permissions: Permissions | None = None
    prefix: str = ""
    keep: bool = True
    """Whether a job that passed in the attempt before may keep its result."""
    is_provisional: bool = False
    """Whether it comes after a job that was not run."""
    has_caches: bool = True


@dataclass(frozen=True)
class Task:
    """One job that has steps, for one combination of its matrix."""

    key: str
    workflow: Node
    job: Node
    scope: Scope
    contexts: Contexts
    permissions: Permissions
    name: str = ""
    """As the jobs API lists it."""


@dataclass(frozen=True)
class Walk:
    run: Run
    workflows: Workflows
    contexts: Contexts
    """`github` and `vars`."""
    execute: Callable[[Task], Job]
    report: Callable[[str, Job], None]
    before: Mapping[str, Job]
    """The jobs of the attempt before."""

    def start(self, secrets: Mapping[str, str], *, is_allowed: bool = True) -> None:
        try:
            if not is_allowed:
                raise InvalidWorkflowError(f"No Actions policy lets {self.run.file} start on {self.run.event.name}")
            self.workflows.check(self.run.file)
            trigger = self.workflows[self.run.file]["on"][self.run.event.name]
            inputs = _inputs(trigger, self.run.event.inputs) if self.run.event.name == "workflow_dispatch" else {}
            self.run.title = self._title(inputs)
            self._workflow(Scope(self.run.file, inputs, secrets))
        except InvalidWorkflowError as error:
            self._record("startup", Job("failure", str(error)))

    @property
    def _shared(self) -> Contexts:
        """In a called workflow too, `github.workflow` names the one that the event started."""
        return {
            **self.contexts,
            "github": self.contexts["github"] | {"workflow": self.workflows.name_of(self.run.file)},
        }

    def _title(self, inputs: Node) -> str:
        own = text(evaluate(self.workflows[self.run.file].get("run-name"), {**self._shared, "inputs": inputs})).strip()
        return own or self.run.event.payload.get("pull_request", {}).get("title") or self._shared["github"]["workflow"]

    def _workflow(self, scope: Scope) -> dict[str, Job]:
        needs = {key: listed(job.get("needs")) for key, job in self.workflows[scope.file]["jobs"].items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            raise InvalidWorkflowError(f"{scope.file}: jobs need each other: {', '.join(error.args[1])}") from error
        done: dict[str, Job] = {}
        ancestors: dict[str, set[str]] = {}
        repeated: set[str] = set()
        for key in order:
            ancestors[key] = set(needs[key]).union(*(ancestors[need] for need in needs[key]))
            known = len(self.run.jobs)
            done[key] = self._job(
                replace(scope, keep=scope.keep and not ancestors[key] & repeated),
                key,
                {need: done[need] for need in needs[key]},
                [done[ancestor] for ancestor in ancestors[key]],
            )
            if not all(self._is_as_before(name) for name in list(self.run.jobs)[known:]):
                repeated.add(key)
        return done

    def _is_as_before(self, name: str) -> bool:
        now, earlier = self.run.jobs[name], self.before.get(name)
        return now is earlier or (now == earlier and now.result == "skipped")

    def _job(self, scope: Scope, key: str, needs: dict[str, Job], ancestors: list[Job]) -> Job:
        workflow = self.workflows[scope.file]
        job = workflow["jobs"][key]
        name = scope.prefix + text(job.get("name", key))  # A job that does not start shows its expressions as written.
        results = {ancestor.result for ancestor in ancestors}
        if "waiting" in results or any(ancestor.holds_up for ancestor in ancestors):
            # GitHub lists no such job yet, so it goes by the part of its name that is known.
            known = name.partition("${{")[0].rstrip()
            held = Job("waiting") if "waiting" in results else Job("not run", holds_up=True)
            return self._record(known or name, replace(held, note="a job that it needs has not run"))
        scope = replace(
            scope,
            is_provisional=scope.is_provisional or bool(results & UNPROVEN),
            has_caches=scope.has_caches and job.get("cache-mode", workflow.get("cache-mode")) != "none",
        )
        contexts = {**self._shared, "inputs": dict(scope.inputs), "needs": _as_context(needs)}
        status = {
            "success": lambda: results <= {"success", *UNPROVEN} and not self.run.cancelled,
            "failure": lambda: "failure" in results,
            "cancelled": lambda: self.run.cancelled,
            "always": lambda: True,
        }
        due = partial(holds, job.get("if", True), contexts | status)
        try:
            if not due():
                return self._record(name, Job("cancelled" if self.run.cancelled else "skipped"))
            rows = combinations(evaluate(job.get("strategy", {}), contexts).get("matrix", {"include": [{}]}))
            legs = [
                self._leg(scope, key, contexts | row.contexts(index, len(rows)), row.title, due)
                for index, row in enumerate(rows)
            ]
        except InvalidWorkflowError as error:
            return self._record(name, Job("failure", str(error)))
        return together(legs, {name: value for leg in legs for name, value in leg.outputs.items() if value})

    def _leg(self, scope: Scope, key: str, contexts: Contexts, title: str, due: Callable[[], bool]) -> Job:
        workflow = self.workflows[scope.file]
        job = workflow["jobs"][key]
        name = scope.prefix + text(evaluate(job.get("name", key), contexts))
        if title and "${{" not in text(job.get("name")):
            name += f" ({title})"
        task = Task(key, workflow, job, scope, contexts, permissions_of(workflow, job, scope.permissions), _cut(name))
        if "uses" in job:
            return self._call(task, name)
        earlier = self.before.get(self._unused(name))
        kept = earlier if earlier and earlier.result == "success" and scope.keep else None
        if not kept and self.run.cancel_at and re.search(self.run.cancel_at, name):
            self.run.cancelled = True
        # On a cancellation GitHub judges each job's condition again, and lets those go on for which it still holds.
        if not kept and self.run.cancelled and not due():
            return self._record(name, Job("cancelled"))
        done = self._record(name, kept or _qualified(task, self.execute(task)))
        forgiven = done.result == "failure" and evaluate(job.get("continue-on-error"), contexts)
        return replace(done, result="success") if forgiven else done

    def _call(self, task: Task, name: str) -> Job:
        file = self.workflows.called_by(task.job, task.scope.file)
        if self.workflows.lacks(file):
            place = file.partition("@")[0]
            missing = Job("not run", f"the sandbox does not have {place}")
            return self._record(f"{name} / {place.rpartition('/')[2]}", _qualified(task, missing))
        trigger = self.workflows[file]["on"]["workflow_call"]
        inputs = _inputs(trigger, evaluate(task.job.get("with", {}), task.contexts))
        scope = replace(
            task.scope, file=file, inputs=inputs, called=True, permissions=task.permissions, prefix=f"{name} / "
        )
        if task.job.get("secrets") != "inherit":
            given = evaluate(task.job.get("secrets", {}), {**task.contexts, "secrets": dict(task.scope.secrets)})
            secrets = {name.upper(): text(value) for name, value in given.items()}
            scope = replace(scope, secrets=secrets, passed=frozenset(secrets))
        done = self._workflow(scope)
        contexts = {**self._shared, "inputs": inputs, "jobs": _as_context(done)}
        outputs = {name: text(evaluate(each["value"], contexts)) for name, each in trigger.get("outputs", {}).items()}
        return together(done.values(), outputs)

    def _unused(self, name: str) -> str:
        """GitHub lets two jobs share a name, and a report must show both."""
        names = itertools.chain([_cut(name)], (f"{_cut(name)} #{count}" for count in itertools.count(2)))
        return next(name for name in names if name not in self.run.jobs)

    def _record(self, name: str, job: Job) -> Job:
        name = self._unused(name)
        self.run.jobs[name] = job
        self.report(f"{self.run.workflow}: {name}", job)
        return job


def _qualified(task: Task, done: Job) -> Job:
    """Return the job's result, with what follows from a job's not having run."""
    if done.result == "not run":
        read = re.search(rf"(?i)\b(needs|jobs)\.{re.escape(task.key)}\.outputs\b", json.dumps(task.workflow))
        return replace(done, holds_up=bool(read))
    return replace(done, result="provisional") if done.result == "success" and task.scope.is_provisional else done


def _cut(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def _as_context(jobs: Mapping[str, Job]) -> Node:
    return {key: {"result": job.told, "outputs": dict(job.outputs)} for key, job in jobs.items()}


def _inputs(trigger: Node, given: Mapping[str, Any]) -> Node:
    declared = trigger.get("inputs") or {}
    if unknown := set(given) - set(declared):
        raise InvalidWorkflowError(f"The workflow has no input {', '.join(sorted(unknown))}")
    inputs = {}
    for name, details in declared.items():
        empty = _TYPES.get(details.get("type"), "")
        value = given.get(name, details.get("default", empty))
        if empty != "" and (not isinstance(value, int | float) or isinstance(value, bool) != isinstance(empty, bool)):
            raise InvalidWorkflowError(f'The input {name} must be a {details["type"]}, not "{text(value)}"')
        inputs[name] = text(value) if empty == "" else value
    return inputs
