"""Holds a repo's `jobs` against the workflows that they call.

GitHub starts no job of a pipeline whose call does not fit, so that its gate never reports.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

from slipway.spec import Repo, Stack, tag_form
from slipway.spec.own_jobs import OwnJob
from slipway.spec.problems import quoted
from slipway.workflows.derived import DerivedRepo

from ..report import Report
from .api import GitHubApi
from .calls import Call, Calls
from .live import LiveRepo
from .misfits import Misfit, misfits
from .trial_runs import Holder, TrialRun, trial_runs
from .workflow_file import WorkflowFile

_WANTS_THE_CACHE = Misfit("it has a `cache-mode`, and a release may use no cache", (), "Remove that key")


class _Finding(NamedTuple):
    keys: tuple[str, ...]
    """Its place under `jobs`."""
    message: str
    is_refused: bool = True


def check_own_jobs(
    stack: Stack, key: str, derived: DerivedRepo, api: GitHubApi, live: LiveRepo | None, report: Report
) -> None:
    """`live` is None for a repo that this update creates."""
    spec, found = stack.repos[key], list[_Finding]()
    reader = Calls(spec, derived.files, api, live)
    for branch in live.sources_of(spec.branches) if live and spec.jobs else [spec.default_branch]:
        for calls in reader.by_pipeline(branch):
            check = _Pipeline(spec, branch, calls)
            found += check.calls()
            found += check.runs(trial_runs(list(calls.values()), spec, stack.full_name(key)))
    for keys, message, is_refused in dict.fromkeys(found):
        if is_refused:
            report.refuse(message, "jobs", *keys)
        else:
            report.warn(f"jobs.{keys[0]}: {message}")


class _Pipeline:
    def __init__(self, spec: Repo, branch: str, calls: Mapping[str, Call]) -> None:
        self._spec, self._branch, self._calls = spec, branch, calls
        self._keys = {call.key: key for key, call in calls.items()}

    def calls(self) -> Iterator[_Finding]:
        for key, first in self._calls.items():
            for call in first.with_inner():
                lead = "" if call is first else f'{self._name(call.caller)} has the job "{call.key}", but '
                if call.obstacle:
                    yield _Finding((key, "uses"), lead + call.obstacle)
                if call.unchecked:
                    yield _Finding((key,), call.unchecked, is_refused=False)
                if call.workflow:
                    yield from (self._misfit(call, each) for each in misfits(call.job, call.granted, call.workflow))
                    if first.caller.cache_modes == {"none"} and call.workflow.cache_modes - {"none"}:
                        yield self._misfit(call, _WANTS_THE_CACHE)
                    if call.is_local and (message := self._second_run(self._spec.jobs[key], call.workflow)):
                        yield _Finding((key,), message, is_refused=False)

    def runs(self, runs: Iterator[TrialRun]) -> Iterator[_Finding]:
        """What several events share is said for the first."""
        found: dict[object, _Finding] = {}
        for run in runs:
            for call, misfit in run.misfits:
                fix = f"{misfit.fix}, such as with a comparison or fromJSON"
                said = misfit._replace(reason=f"{misfit.reason} on {run.event}", fix=fix)
                found.setdefault((id(call), misfit.keys), self._misfit(call, said))
            for earlier, later in combinations(run.holders, 2):
                if earlier.group == later.group and (harm := _harm(earlier, later, run.holders)):
                    finding = self._clash(earlier, later, f"{harm} on {run.event}")
                    found.setdefault((later.calls, later.job, finding.is_refused), finding)
        yield from found.values()

    def _misfit(self, call: Call, misfit: Misfit) -> _Finding:
        assert call.workflow
        key = next(key for key, first in self._calls.items() if any(each is call for each in first.with_inner()))
        trouble = f"cannot call {self._name(call.workflow)}: {misfit.reason}"
        lead = "" if call is self._calls[key] else f'the job "{call.key}" of {self._name(call.caller)} '
        is_inherited = misfit.keys == ("permissions",) and call.granted is self._calls[key].granted
        if misfit.keys and (is_inherited or not lead):
            change = "change that workflow first" if call.is_local else "pin a commit at which it fits"
            return _Finding((key, *misfit.keys), f"{lead}{trouble}. {misfit.fix}, or {change}")
        where = _where(call.caller if misfit.keys else call.workflow)
        return _Finding((key, "uses"), f"{lead}{trouble}. {misfit.fix}, {where}")

    def _clash(self, earlier: Holder, later: Holder, harm: str) -> _Finding:
        message = f"{self._holder(later)} shares its concurrency group with {self._holder(earlier)}, so {harm}"
        if "github.workflow" in later.written:
            message += ". In a called workflow, github.workflow is the caller's name"
        if (earlier.file, earlier.job) == (later.file, later.job):
            fix = "Put ${{ inputs.NAME }} in that group, for an input that differs between the two calls,"
        else:
            own = "-".join(filter(None, [later.file.name.partition(".")[0], later.job]))
            fix = f'Change "{later.written}" to "{own}-{later.written}"'
        message += f". {fix} {_where(later.file)}"
        is_sure = earlier.is_sure and later.is_sure
        lead = "" if is_sure else "depending on what only a run can tell, "
        return _Finding((self._keys[later.calls[0][1]], "uses"), lead + message, is_sure)

    def _holder(self, holder: Holder) -> str:
        if not holder.calls:
            return f"the pipeline {holder.file.title}"
        job = f'the job "{holder.job}" of ' if holder.job else ""
        return f"{job}{self._name(holder.file)} (from jobs.{self._keys[holder.calls[0][1]]})"

    def _name(self, workflow: WorkflowFile) -> str:
        return workflow.path if "@" in workflow.path else f"{workflow.path} on {self._branch}"

    def _second_run(self, job: OwnJob, workflow: WorkflowFile) -> str | None:
        spec = self._spec
        tags = [tag_form.tag(spec.release.tags, "1.0.0")] if spec.release else []
        starts = {
            "pr": workflow.pull_request_events(spec.default_branch) + ["merge_group"] * spec.merge_queue,
            "push": ["push"] * any(map(workflow.starts_on_branch, spec.branches)),
            "daily": ["schedule"],
            "released": ["push"] * any(map(workflow.starts_on_tag, tags)),
        }
        events = dict.fromkeys(event for when in job.when for event in starts[when] if event in workflow.events)
        if not events:
            return None
        message = f"{self._name(workflow)} also starts by itself, so it runs twice"
        message += f". Delete {quoted(events)} from its `on`"
        if required := [check for check in spec.outside_checks if workflow.reports(check)]:
            message += f", once {quoted(required)} is out of outside_checks"
        return message


def _harm(earlier: Holder, later: Holder, holders: list[Holder]) -> str | None:
    """A group has one that runs, and one that waits. A third cancels the one that waits, unless they queue."""
    if earlier.contains(later):
        return "GitHub would cancel it as a deadlock"
    if not earlier.is_beside(later):
        return None
    if earlier.cancels or later.cancels:
        return "one would cancel the other"
    others = (each for each in holders[: holders.index(later)] if each.group == later.group and each.is_sure)
    has_a_third = any(each.is_beside(earlier) and each.is_beside(later) for each in others)
    if has_a_third and not (earlier.queues and later.queues):
        return "a third that has it too would cancel the one that waits"
    return None


def _where(workflow: WorkflowFile) -> str:
    return f"in {workflow.name}" + (", and pin that commit" if "@" in workflow.path else "")
