"""The `daily` pipeline: runs legs on a schedule, keeping one issue open while they fail, and any leg on request."""

from slipway.ci.plan.pipelines import has_a_nightly, has_daily_work, legs_of, own_jobs_of

from ..emit import Inline, Noted, Tree, expr
from ..jobs import hosted
from ..renderer import Renderer, Workflow, one_at_a_time
from ..stages import READ_RUNS
from .image_publishing import publishes, test_and_publish
from .nightly import add_nightly
from .planned import Planned
from .push import protected_pushes

_ON_REQUEST: Tree = {
    "legs": Inline({"type": "string", "description": "Any legs, with spaces between. The daily ones if empty"}),
    "env": Inline({"type": "string", "description": 'More variables for them, such as SEED=1 ARGS="-k slow"'}),
}


def daily(renderer: Renderer, name: str) -> None:
    jobs = test_and_publish(renderer, "daily")
    if (release := renderer.repo.release) and release.nightly:
        add_nightly(jobs, release)
    on: Tree = {"workflow_dispatch": {"inputs": _ON_REQUEST}}
    if has_daily_work(renderer.repo):
        schedules = _schedules(jobs)
        on = {"schedule": [{"cron": cron} for cron in schedules], **on}
        if renderer.repo.daily.on_push:
            on["push"] = protected_pushes(renderer)
        _add_report(jobs, schedules)
        summary = "Runs the daily legs, and keeps one issue open while they fail. By hand, it runs any leg."
        if has_a_nightly(renderer.repo):
            summary += "\nOn its schedule, it then publishes a dev version of the commit, if that is new."
    else:
        jobs.report()
        summary = "Runs any leg by hand. Nothing is daily, so it has no schedule."
    # A group holds only one waiting run, so runs of different legs must not share one.
    parts = ("github.ref", "github.event.schedule", "(inputs.legs || inputs.env) && github.run_id || ''")
    renderer.pipelines.append(Workflow(name, summary, on, jobs.all, one_at_a_time("-".join([name, *map(expr, parts)]))))


def _schedules(jobs: Planned) -> list[str]:
    """Return the schedules on which something can run."""
    repo = jobs.renderer.repo
    used = {leg.cron or repo.daily.default for leg in legs_of("daily", repo).values()}
    if publishes(repo, "daily") or own_jobs_of("daily", repo) or has_a_nightly(repo):
        used.add(repo.daily.default)
    return [cron for cron in repo.schedules if repo.grants or cron in used]


def _add_report(jobs: Planned, schedules: list[str]) -> None:
    """A run that the runner controller cancels has failed too."""
    default, schedule = jobs.renderer.repo.daily.default, "github.event.schedule"
    env: Tree = {} if schedules == [default] else {"SCHEDULE": expr(f"{schedule} != '{default}' && {schedule} || ''")}
    on_the_default_branch = "github.ref_name == github.event.repository.default_branch"
    not_a_trial = (
        f"(github.event_name != 'workflow_dispatch' || {on_the_default_branch}) && !(inputs.legs || inputs.env)"
    )
    step = jobs.judging({"judge": expr(f"{not_a_trial} && 'issue' || 'nothing'")}, env)
    permissions: Tree = {"actions": READ_RUNS["actions"], "issues": Noted("write", "to report a failing run")}
    jobs.last("report", "Report", hosted([step], permissions=permissions))
