"""`daily`."""

from .. import images
from ..actions import checkout_scripts, run
from ..draft import READ, Draft, Workflow
from ..emit import Noted, Tree, expr
from ..jobs import Jobs, hosted
from ..legs import add_legs
from ..reusable.coverage import combine_coverage
from .staging import add_plan, add_waves


def daily(draft: Draft) -> None:
    if not (legs := draft.legs("daily")):
        return
    jobs = Jobs(draft, only_ours=True)
    if config := draft.repo.images:
        staged = {name: leg for name, leg in legs.items() if leg.on_own_image}
        add_plan(jobs, config, staged)
        add_waves(jobs, config, staged, "trusted", {"build-args": images.build_args(config.commit_args)})
    add_legs(jobs, {name: leg for name, leg in legs.items() if leg.outside})
    jobs.add("coverage", "Coverage", combine_coverage(draft), after=list(jobs.all))
    _add_report(jobs)
    summary = "Runs the daily legs on freshly staged images, and keeps one issue open while they fail."
    concurrency: Tree = {"group": f"daily-{expr('github.ref')}", "cancel-in-progress": False}
    draft.pipelines.append(Workflow("daily", summary, _triggers(draft), jobs.all, concurrency))


def _triggers(draft: Draft) -> Tree:
    on: Tree = {"schedule": [{"cron": draft.repo.daily.cron}], "workflow_dispatch": None}
    if draft.repo.daily.on_push:
        ignored = Noted([".github/**"], "a deployment commits each file on its own")
        on["push"] = {"branches": draft.repo.protected, "paths-ignore": ignored}
    return on


def _add_report(jobs: Jobs) -> None:
    env = {**jobs.results(), "GITHUB_TOKEN": expr("github.token")}
    steps = [checkout_scripts(), run("Open, update or close the issue", jobs.draft.script("daily_issue"), env)]
    body = hosted(steps, minutes=5, permissions={**READ, "issues": Noted("write", "to report a failing run")})
    not_a_trial = (
        "(github.event_name != 'workflow_dispatch' || github.ref_name == github.event.repository.default_branch)"
    )
    jobs.last("report", "Report", body, "!cancelled()", not_a_trial)
