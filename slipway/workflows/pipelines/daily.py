"""The `daily` pipeline: runs legs on a schedule, and keeps one issue open while they fail."""

from ..actions import checkout_scripts, run
from ..emit import Noted, Tree, expr
from ..jobs import Jobs, hosted
from ..legs import Legs, add_legs
from ..own_jobs import add_own_jobs
from ..plan import Rule, schedules
from ..renderer import READ, Renderer, Workflow, one_at_a_time
from ..reports import results_env, table_steps
from ..reusable.coverage import combine_coverage
from .image_publishing import add_publish, add_staged_legs, templates
from .push import protected_pushes


def daily(renderer: Renderer) -> None:
    legs = renderer.legs("daily")
    publishes = bool(templates(renderer.repo, "daily"))
    if not legs and not publishes and not any("daily" in job.when for job in renderer.repo.jobs.values()):
        return
    jobs = Jobs(renderer, "daily", only_ours=True)
    jobs.plan.every_job = len(legs) > 1
    if whole_run(renderer) and renderer.repo.daily.on_push:
        jobs.plan.env["DAILY_CRON"] = renderer.repo.daily.default
    if legs or publishes:
        _add_tests(jobs, legs)
    add_publish(jobs, "daily", whole_run(renderer))
    add_own_jobs(jobs, "daily", rule=whole_run(renderer))
    _add_report(jobs)
    summary = "Runs the daily legs on freshly staged images, and keeps one issue open while they fail."
    # A group holds only one waiting run, so runs of different legs must not share one.
    parts = ["github.ref", *(["github.event.schedule"] if whole_run(renderer) else [])]
    parts += ["inputs.legs"] if jobs.plan.every_job else []
    concurrency = one_at_a_time("-".join(["daily", *map(expr, parts)]))
    renderer.pipelines.append(Workflow("daily", summary, _triggers(jobs), jobs.all, concurrency))


def whole_run(renderer: Renderer) -> Rule:
    """Return the rule for a job that is left out of a run on a leg's own schedule, and of one that chooses its legs."""
    return {"cron": renderer.repo.daily.default} if schedules(renderer.repo) != [renderer.repo.daily.default] else {}


def _add_tests(jobs: Jobs, legs: Legs) -> None:
    renderer = jobs.renderer
    if renderer.repo.images:
        add_staged_legs(jobs, "daily", legs, whole_run(renderer))
    else:
        add_legs(jobs, legs)
    # The floor is for all the legs of the repo's own schedule together.
    if any(leg.required and leg.cron in (None, renderer.repo.daily.default) for leg in legs.values()):
        required = [job for job in jobs.ids if job not in jobs.optional]
        jobs.add("coverage", "Coverage", combine_coverage(renderer), after=required, rule=whole_run(renderer))


def _triggers(jobs: Jobs) -> Tree:
    repo = jobs.renderer.repo
    choice: Tree = {"description": "The legs to run, with spaces or commas between. All if empty", "type": "string"}
    on: Tree = {
        "schedule": [{"cron": cron} for cron in schedules(repo)],
        "workflow_dispatch": {"inputs": {"legs": choice}} if jobs.plan.every_job else None,
    }
    if repo.daily.on_push:
        on["push"] = protected_pushes(jobs.renderer)
    return on


def _add_report(jobs: Jobs) -> None:
    env = {**jobs.results(), "GITHUB_TOKEN": expr("github.token")}
    if whole_run(jobs.renderer):
        schedule = "github.event.schedule"
        env["SCHEDULE"] = expr(f"{schedule} != '{jobs.renderer.repo.daily.default}' && {schedule} || ''")
    not_a_trial = [
        "(github.event_name != 'workflow_dispatch' || github.ref_name == github.event.repository.default_branch)",
        *(["!inputs.legs"] if jobs.plan.every_job else []),
    ]
    steps = [checkout_scripts()]
    if jobs.runs:
        steps += table_steps(jobs.renderer)
        env |= results_env(jobs.renderer)
    steps.append(
        run("Open, update or close the issue", jobs.renderer.script("daily_issue"), env, when=" && ".join(not_a_trial))
    )
    body = hosted(steps, minutes=5, permissions={**READ, "issues": Noted("write", "to report a failing run")})
    # A run that the runner controller cancels has failed too.
    jobs.last("report", "Report", body, "always()")
