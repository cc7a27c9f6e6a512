"""Works out the inputs that a run would give the workflows that it calls, and the concurrency groups they take."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from slipway.spec import Repo, tag_form
from slipway.spec.evaluation import InvalidWorkflowError, Partial, UnknownValueError, evaluate, holds, text
from slipway.spec.expressions import EMBEDDED, references

from .calls import Call
from .misfits import Misfit, is_an_expression, wrong_type
from .workflow_file import WorkflowFile, as_map, typed

_UNKNOWN = (UnknownValueError, InvalidWorkflowError)
_UNSET = {"boolean": False, "number": 0, "string": ""}
_STATUS = {"success": lambda: True, "always": lambda: True, "failure": lambda: False, "cancelled": lambda: False}
_OF_PULL_REQUESTS = ("pull_request", "pull_request_target")


@dataclass(frozen=True)
class Holder:
    """A workflow or a job that takes a concurrency group."""

    calls: tuple[tuple[WorkflowFile, str], ...]
    """The jobs that lead to it from the pipeline, each with the workflow that it is in."""
    file: WorkflowFile
    job: str
    """Empty if the group is the whole workflow's."""
    written: str
    group: str
    cancels: bool
    queues: bool
    is_sure: bool
    """False if it is behind an `if` that only a run can tell."""

    def contains(self, other: "Holder") -> bool:
        return other.calls[: len(self.calls)] == self.calls

    def is_beside(self, other: "Holder") -> bool:
        """Whether both can want the group at once, and neither is a part of the other."""
        for (workflow, mine), (_, theirs) in zip(self.calls, other.calls, strict=False):
            if mine != theirs:
                return mine not in workflow.awaited_by(theirs) and theirs not in workflow.awaited_by(mine)
        return False


@dataclass
class TrialRun:
    """One run of a pipeline in which every job is due. A value that differs between runs has an example's."""

    event: str
    github: Partial
    holders: list[Holder] = field(default_factory=list)
    misfits: list[tuple[Call, Misfit]] = field(default_factory=list)
    """The inputs whose expressions have a wrong type in this run."""
    _numbers: Iterator[int] = field(default_factory=count)

    def start(self, pipeline: WorkflowFile, calls: list[Call]) -> None:
        contexts = self._contexts(Partial("inputs"))
        self._hold((), pipeline, "", contexts, is_sure=True)
        for call in calls:
            self._enter(call, ((pipeline, call.key),), contexts, is_sure=True)

    def _contexts(self, inputs: Partial) -> dict[str, Any]:
        unknown = {name: Partial(name) for name in ("vars", "needs", "matrix", "strategy")}
        return {**_STATUS, **unknown, "github": self.github, "inputs": inputs}

    def _enter(
        self, call: Call, calls: tuple[tuple[WorkflowFile, str], ...], outer: Mapping[str, Any], *, is_sure: bool
    ) -> None:
        if not (workflow := call.workflow):
            return
        contexts = self._contexts(self._inputs(call, workflow, outer, is_sure=is_sure))
        self._hold(calls, workflow, "", contexts, is_sure=is_sure)
        may_run = {key: _may_hold(typed(job.get("if", True)), contexts) for key, job in workflow.jobs.items()}
        for key in workflow.jobs:
            if may_run[key] is False:
                continue
            runs = is_sure and all(may_run.get(each) for each in (key, *workflow.awaited_by(key)))
            self._hold((*calls, (workflow, key)), workflow, key, contexts, is_sure=runs)
            for inner in (each for each in call.inner if each.key == key):
                self._enter(inner, (*calls, (workflow, key)), contexts, is_sure=runs)

    def _inputs(self, call: Call, workflow: WorkflowFile, outer: Mapping[str, Any], *, is_sure: bool) -> Partial:
        inputs, given = Partial("inputs"), {name.lower(): name for name in call.job["with"]}
        for name, details in workflow.inputs.items():
            default = typed(details.get("default", _UNSET.get(text(details.get("type")))))
            written = call.job["with"][given[name]] if name in given else default
            try:
                value = _known(written, outer)
            except _UNKNOWN:
                continue
            if is_sure and name in given and is_an_expression(written):
                self.misfits += ((call, each) for each in wrong_type(workflow, given[name], value))
            inputs[name] = text(value) if details.get("type") == "string" else value
        return inputs

    def _hold(
        self,
        calls: tuple[tuple[WorkflowFile, str], ...],
        file: WorkflowFile,
        job: str,
        contexts: Mapping[str, Any],
        *,
        is_sure: bool,
    ) -> None:
        given = file.jobs[job].get("concurrency") if job else file.concurrency
        keys = as_map(given) or {"group": given}
        if not isinstance(written := keys.get("group"), str):
            return
        group = EMBEDDED.sub(lambda found: self._text(found[0], contexts), written).lower()
        cancels = _may_hold(typed(keys.get("cancel-in-progress", False)), contexts)
        if group:
            is_sure = is_sure and cancels is not None
            holder = Holder(calls, file, job, written, group, cancels is not False, keys.get("queue") == "max", is_sure)
            self.holders.append(holder)

    def _text(self, expression: str, contexts: Mapping[str, Any]) -> str:
        """An unknown value equals only the same expression's, and only if it is the same all over the run."""
        try:
            return text(_known(expression, contexts))
        except _UNKNOWN:
            is_shared = all(word.startswith(("github.", "vars.")) for word in references(expression))
            return expression.replace(" ", "") if is_shared else f"<{next(self._numbers)}>"


def trial_runs(calls: list[Call], spec: Repo, full_name: str) -> Iterator[TrialRun]:
    """Yield a run for each event that starts the pipeline of these calls."""
    pipeline = calls[0].caller
    for event, filters in pipeline.events.items():
        is_on_tags = "tags" in pipeline.events.get("push", {})
        # A release that is started by hand calls none of the repo's jobs.
        if not ((event == "merge_group" and not spec.merge_queue) or (is_on_tags and "tags" not in filters)):
            run = TrialRun(event, _github(pipeline, event, spec, full_name, is_a_tag=is_on_tags))
            run.start(pipeline, calls)
            yield run


def _github(pipeline: WorkflowFile, event: str, spec: Repo, full_name: str, *, is_a_tag: bool) -> Partial:
    """A called workflow has its caller's `github`, in which `job` is not yet set."""
    branch, number, sha = spec.default_branch, 987, "c0ffee" * 6 + "0000"
    payload = Partial("github.event", dict.fromkeys(("pull_request", "number", "issue", "workflow_run", "release")))
    github = Partial("github", {"event_name": event, "event": payload, "head_ref": "", "base_ref": "", "job": None})
    ref = f"refs/heads/{branch}"
    if event in _OF_PULL_REQUESTS:
        head = Partial("github.event.pull_request.head", {"ref": "a-branch", "sha": sha[::-1]})
        pull = Partial("github.event.pull_request", {"number": number, "head": head})
        payload |= {"number": number, "pull_request": pull}
        github |= {"head_ref": head["ref"], "base_ref": branch}
        ref = f"refs/pull/{number}/merge" if event == "pull_request" else ref
    elif event == "merge_group":
        ref = f"refs/heads/gh-readonly-queue/{branch}/pr-{number}-{sha}"
    elif is_a_tag and spec.release:
        ref = f"refs/tags/{tag_form.tag(spec.release.tags, '1.0.0')}"
    github |= {"ref": ref, "ref_name": ref.split("/", 2)[2], "ref_type": "tag" if is_a_tag else "branch", "sha": sha}
    github |= {"workflow": pipeline.title, "workflow_ref": f"{full_name}/{pipeline.path}@{ref}"}
    github |= {"repository": full_name, "repository_owner": full_name.partition("/")[0]}
    github |= {"run_id": "654321", "run_number": "43", "run_attempt": "1"}
    return github


def _known(value: object, contexts: Mapping[str, Any]) -> Any:
    found = evaluate(value, contexts)
    if isinstance(found, Partial):
        raise UnknownValueError(found.name)
    return found


def _may_hold(condition: object, contexts: Mapping[str, Any]) -> bool | None:
    """Return None if only a run can tell."""
    try:
        return holds(condition, contexts)
    except _UNKNOWN:
        return None
