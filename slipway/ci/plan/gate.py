"""Fails unless every required task that is due now has passed on this commit.

GitHub counts a skipped check as passed, so branch rules require this one job, which always runs. Of a commit's runs it
counts only the newest, whichever pull request that was for. So each gate judges all runs, and all pull requests that
have this head.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from zipfile import BadZipFile

from ..job import StepError, output, setting, summary
from ..tasks import RunPlan
from .due import Due, due
from .pulls import Pull
from .runs import COLLECT, TRIAL_JOB, Result, Run, download, patiently, runs_on, standing
from .stages import OPTIONAL_TRACKS
from .waking import wake

_ENDINGS = {"failure": "failed", "cancelled": "was cancelled, or timed out"}
_OUTCOMES = {"failed": "failed", "stopped": "was cancelled, or timed out", "running": "is still running"}
_NO_PLAN = "`plan` gave no answer. GitHub drops an output that holds a line of a secret, however short."


@dataclass
class _Verdict:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences of Markdown."""
    has_failures: bool = False
    """Whether a task has been tried without passing, as against having no result yet."""


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~$@]", r"\\\g<0>", text)


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _ended_badly(needs: Mapping[str, Any]) -> Iterator[str]:
    for name, job in needs.items():
        if job["result"] in _ENDINGS and not name.startswith(OPTIONAL_TRACKS):
            yield f"`{name}` {_ENDINGS[job['result']]}."


def _judge(found: Due, results: Mapping[str, Result], verdict: _Verdict, prefix: str = "") -> list[str]:
    """Add what has failed to the verdict, and return the names of the tasks that have no result."""
    missing, this = [], Run.this().id
    for task in (task for task in found.tasks if task.id in found.required):
        if not (result := results.get(task.id)):
            missing.append(task.name)
        elif result.outcome != "passed":
            verdict.has_failures = True
            again = " To try it again, re-run this run's failed jobs." if result.run != this and not prefix else ""
            verdict.problems.append(f"{prefix}`{task.name}` {_OUTCOMES[result.outcome]}: {result.url} .{again}")
        elif result.run != this and not prefix:
            verdict.notes.append(f"`{task.name}` passed in [another run]({result.url}).")
    return missing


def _explain(plan: RunPlan, found: Due, missing: list[str], needs: Mapping[str, Any], verdict: _Verdict) -> None:
    by_reason: dict[str, list[str]] = {}
    for task in (task for task in plan.tasks if task.id in found.reasons):
        by_reason.setdefault(found.reasons[task.id], []).append(task.name)
    verdict.notes += [f"Not due, because {_escaped(why)}: {_listed(names)}." for why, names in by_reason.items()]
    if not missing:
        return
    verdict.problems = verdict.problems or list(_ended_badly(needs))
    if verdict.problems:
        verdict.problems.append(f"These did not start: {_listed(missing)}.")
    else:
        verdict.problems.append(f"These are due, and did not run: {_listed(missing)}. Re-run the job Plan.")


def _of_one_run(plan: RunPlan, needs: Mapping[str, Any], verdict: _Verdict) -> None:
    """Off a pull request, no other run counts. `needs` tells of the repo's own jobs, and of those that are no task."""
    found = due([task for task in plan.tasks if task.kind != "job"])
    # A re-run lists again the jobs that it keeps. Any other earlier pass may have been on files since rebuilt.
    this = Run.this()
    results = {result.task: result for result in this.settled(found.required) if result.attempt == this.attempt}
    missing = _judge(found, results, verdict)
    told = ("plan", "legs", "gate") if verdict.problems else ()
    verdict.problems += _ended_badly({name: job for name, job in needs.items() if name not in told})
    _explain(plan, found, missing, needs, verdict)
    if COLLECT in needs and not verdict.problems:
        verdict.problems += _missing_trials(needs[COLLECT].get("outputs", {}).get("elsewhere"), this)


def _missing_trials(places: str | None, this: Run) -> list[str]:
    """`needs` can show a matrix as passed though one of its jobs died while it was being set up."""
    if not places:
        return [f"`{COLLECT}` did not say where the wheels have to be tried. Re-run all jobs."]
    if not (wanted := len(json.loads(places))):
        return []
    for _ in patiently():
        jobs = (job for job in this.jobs() if job["run_attempt"] == this.attempt and job["conclusion"] == "success")
        if (passed := sum(job["name"].rpartition(" / ")[2].startswith(TRIAL_JOB) for job in jobs)) >= wanted:
            return []
    return [f"Of the {wanted} jobs `{TRIAL_JOB}`, {passed} passed. Re-run the others."]


def _of_this_pull(plan: RunPlan, pull: Pull, runs: list[Run], needs: Mapping[str, Any], verdict: _Verdict) -> None:
    # A gate that excuses a draft has another name, and that was settled with the plan.
    is_draft = ":draft:" in needs["plan"]["outputs"].get("due", "")
    found, this = due(plan.tasks, pull.labels, is_draft=is_draft), Run.this()
    others = [run for run in runs if run.is_for(pull) and run.id != this.id]
    others = [run for run in others if plan.idle_runs.get(str(run.id)) != run.attempt]
    elsewhere = (result for run in others for result in run.results() if not result.has_skips)
    # A repo's jobs share 1,000 requests an hour, so none is spent where nothing is due.
    results = standing([*elsewhere, *this.settled(found.required)]) if found.required else {}
    # The API shows a job that has `continue-on-error` as failed, and `needs` does not.
    for number, task in enumerate((task for task in plan.tasks if task.kind == "job"), 1):
        if needs.get(f"job-{number}", {}).get("result") == "success" and task.id in results:
            results[task.id] = replace(results[task.id], outcome="passed")
    _explain(plan, found, _judge(found, results, verdict), needs, verdict)


def _of_another_pull(pull: Pull, runs: list[Run], verdict: _Verdict) -> None:
    prefix, own = f"This commit is also the head of #{pull.number}, where ", [run for run in runs if run.is_for(pull)]
    plan = next(filter(None, map(_plan_of, reversed(own))), None)
    if not plan or plan.problems:
        verdict.problems.append(f"{prefix}no run has made a plan.")
        return
    results = standing(result for run in own for result in run.results())
    if missing := _judge(due(plan.tasks, pull.labels, is_draft=pull.is_draft), results, verdict, prefix):
        verdict.problems.append(f"{prefix}these have not run: {_listed(missing)}.")


def _plan_of(run: Run) -> RunPlan | None:
    addresses = [address for name, address in run.artifacts().items() if name.startswith("plan-")]
    try:
        archive = download(addresses[-1])
        return RunPlan.parse(archive.read(archive.namelist()[0]))
    except (BadZipFile, LookupError, TypeError, ValueError):
        return None


def _needs_and_plan() -> tuple[dict[str, Any], RunPlan | None]:
    needs = json.loads(setting("NEEDS"))
    id = (needs["plan"].get("outputs") or {}).get("id")
    return needs, RunPlan.load(json.loads(id)) if id else None


def _result_of_the_tests() -> str:
    """Return what a job with `after: tests` is told, in GitHub's words."""
    (needs, plan), verdict, pull = _needs_and_plan(), _Verdict(), Pull.of_this_run()
    if plan:
        tests = replace(plan, tasks=[task for task in plan.tasks if task.kind not in ("job", "package")])
        if pull:
            _of_this_pull(tests, Pull.now(pull.number), runs_on(pull.head), needs, verdict)
        else:
            _of_one_run(tests, needs, verdict)
        if not (plan.problems or verdict.problems):
            return "success"
    return "cancelled" if any(job["result"] == "cancelled" for job in needs.values()) else "failure"


def _verdict(quote: Callable[[str], str]) -> _Verdict:
    (needs, plan), verdict, then = _needs_and_plan(), _Verdict(), Pull.of_this_run()
    verdict.problems += map(quote, plan.problems) if plan else list(_ended_badly(needs)) or [_NO_PLAN]
    verdict.has_failures = bool(plan and plan.problems)
    if not then:
        if plan:
            _of_one_run(plan, needs, verdict)
        return verdict
    now, runs = Pull.now(then.number), runs_on(then.head)
    others = [Pull.now(number) for number in sorted({run.pull for run in runs} - {0, then.number})]
    others = [other for other in others if other.is_open and other.head == then.head]
    if now.is_merged or (others and not now.is_open):
        verdict = _Verdict(notes=["The pull request is closed."])
    elif now.base != then.base:
        verdict.problems.append(f"This run is for {then.base}, and the pull request's base is now {now.base}.")
    elif plan:
        _of_this_pull(plan, now, runs, needs, verdict)
    for other in others:
        known = len(verdict.problems)
        _of_another_pull(other, runs, verdict)
        if verdict.problems[known:]:
            verdict.problems.append(
                f"A commit has one gate. Get #{other.number} green, or close it and re-run this job."
            )
    wake(then, now, runs, is_hopeless=verdict.has_failures)
    return verdict


def problems() -> list[str]:
    """Return a sentence of Markdown for each thing that fails the run."""
    return _verdict(_escaped).problems


def main() -> None:
    if setting("JUDGE") == "result":
        output("result", _result_of_the_tests())
        return
    verdict = _verdict(str)
    for note in verdict.notes:
        summary(f"- {note}")
    if verdict.problems:
        raise StepError("\n".join(verdict.problems))
    print("Every required task that is due has passed.")
