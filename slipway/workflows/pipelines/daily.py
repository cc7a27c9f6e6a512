"""The `daily` pipeline: runs legs on a schedule, and keeps one issue open while they fail."""

from slipway.ci.plan.pipelines import own_jobs_of

from ..emit import Inline, Noted, Tree, expr
from ..jobs import hosted
from ..renderer import Renderer, Workflow, one_at_a_time
from ..stages import READ_RUNS
from .image_publishing import publishes, test_and_publish
from .planned import Planned
from .push import protected_pushes


def daily(renderer: Renderer, name: str) -> None:
    jobs = test_and_publish(renderer, "daily")
    schedules = _schedules(jobs)
    choice = Inline({"description": "The legs to run, with spaces or commas between. All if empty", "type": "string"})
    on: Tree = {"schedule": [{"cron": cron} for cron in schedules], "workflow_dispatch": {"inputs": {"legs": choice}}}
    if renderer.repo.daily.on_push:
        on["push"] = protected_pushes(renderer)
    _add_report(jobs, schedules)
    summary = (
        "Runs the daily legs, on freshly staged images if there are any, and keeps one issue open while they fail."
    )
    # A group holds only one waiting run, so runs of different legs must not share one.
    group = "-".join(["daily", *map(expr, ("github.ref", "github.event.schedule", "inputs.legs"))])
    renderer.pipelines.append(Workflow(name, summary, on, jobs.all, one_at_a_time(group)))


def _schedules(jobs: Planned) -> list[str]:
    """Return the schedules on which something can run."""
    repo = jobs.renderer.repo
    used = {leg.cron or repo.daily.default for leg in jobs.room.legs}
    if publishes(repo, "daily") or own_jobs_of("daily", repo):
        used.add(repo.daily.default)
    return [cron for cron in repo.schedules if repo.grants or cron in used]


def _add_report(jobs: Planned, schedules: list[str]) -> None:
    """A run that the runner controller cancels has failed too."""
    default, schedule = jobs.renderer.repo.daily.default, "github.event.schedule"
    env: Tree = {} if schedules == [default] else {"SCHEDULE": expr(f"{schedule} != '{default}' && {schedule} || ''")}
    on_the_default_branch = "github.ref_name == github.event.repository.default_branch"
    not_a_trial = f"(github.event_name != 'workflow_dispatch' || {on_the_default_branch}) && !inputs.legs"
    step = jobs.judging({"judge": expr(f"{not_a_trial} && 'issue' || 'nothing'")}, env)
    permissions: Tree = {"actions": READ_RUNS["actions"], "issues": Noted("write", "to report a failing run")}
    jobs.last("report", "Report", hosted([step], permissions=permissions))
