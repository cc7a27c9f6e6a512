"""`pr-cpu`, `pr-gpu`, `pr-gpu-secrets` and `pr-docker`. Each has one gate, and only gates are required."""

from slipway.ci.plan.pipelines import checks_packages, own_jobs_of
from slipway.ci.plan.runs import RUN_NAME
from slipway.controller.label import APPROVAL_ENVIRONMENT

from ..actions import run
from ..emit import Inline, Node, Noted, Tree, expr
from ..jobs import hosted
from ..renderer import Renderer, Workflow, one_at_a_time, workflow_path
from ..requirements import Environment, Gate
from ..stages import READ_RUNS
from . import packages
from .planned import Planned

_PULL = "github.event.pull_request"
_FORK = f"{_PULL} && {_PULL}.head.repo.full_name != github.repository"
_SUMMARIES = {
    "pr-cpu": "Lints every pull request, and runs its hosted legs.",
    "pr-gpu": "Runs every pull request's GPU legs. Legs from a fork wait until a maintainer approves.",
    "pr-gpu-secrets": (
        "Runs the legs that need secrets on a fork's commit, once a maintainer has approved that commit.\n"
        "No job here can push, assume a role or reach a publishing environment, and none uses the Actions cache."
    ),
    "pr-docker": "When a pull request changes the images: stages them, and runs the legs on them. Forks only build.",
}


def pull_request_pipeline(renderer: Renderer, name: str) -> None:
    jobs, is_privileged = Planned(renderer, name), name == "pr-gpu-secrets"
    if name in ("pr-gpu", "pr-gpu-secrets"):
        _add_tracks_after_approval(jobs, [] if is_privileged else [_FORK])
    else:
        jobs.all_tracks()
    if checks_packages(name, renderer.repo):
        packages.add_check(jobs)
    jobs.own_jobs()
    _add_gate(jobs, can_rerun=not is_privileged)
    run_name = expr(f"{_PULL} && format('{RUN_NAME}', {_PULL}.number, {_PULL}.base.ref, {_PULL}.title) || ''")
    concurrency = _concurrency(name, can_rerun=not is_privileged)
    workflow = Workflow(name, _SUMMARIES[name], _triggers(jobs, is_privileged), jobs.all, concurrency, run_name)
    renderer.pipelines.append(workflow)


def _add_tracks_after_approval(jobs: Planned, conditions: list[str]) -> None:
    """The gate must not wait for an approval that only an optional leg needs."""
    required = jobs.output("legs")
    body = _approval(jobs.renderer)
    approvals = [jobs.add("approval", "Approval", body, after=["plan"], when=" && ".join([required, *conditions]))]
    jobs.track("legs", unless_failed=approvals)
    if tracks := jobs.optional_tracks:
        when = " && ".join([f"!{required}", f"({' || '.join(map(jobs.output, tracks))})", *conditions])
        approvals.append(jobs.add("optional-approval", "Approval of optional legs", body, after=["plan"], when=when))
    for track in tracks:
        jobs.track(track, unless_failed=approvals)


def _approval(renderer: Renderer) -> Tree:
    if not renderer.reviewers:
        message = "Nobody can approve GPU legs for a fork here. A maintainer can push the branch to this repo."
        return hosted([run("Refuse", f'echo "::error::{message}"\nexit 1\n')], minutes=5, permissions={})
    environment = renderer.environment(Environment(APPROVAL_ENVIRONMENT, reviewers=renderer.reviewers))
    step = run("Name the commit", 'echo "Approved $COMMIT"', {"COMMIT": expr(f"{_PULL}.head.sha")})
    return hosted([step], minutes=5, permissions={}, environment=environment)


def _add_gate(jobs: Planned, *, can_rerun: bool) -> None:
    check = title = f"{jobs.pipeline} gate"
    if _skips_drafts(jobs):
        # Under the required name, a draft's pass would stand until the run for the ready pull request had begun.
        title += expr(f"{jobs.due('draft')} && ' (draft)' || ''")
    reruns: Tree = {"actions": Noted("write", "to re-run a newer run")} if can_rerun else {}
    # The gate does not wait for an optional leg, and the table must.
    has_optional = " || ".join(map(jobs.output, jobs.optional_tracks))
    jobs.gate(title, table=has_optional and expr(f"!({has_optional})"), permissions=READ_RUNS | reruns)
    if has_optional:
        jobs.report(f"({has_optional})", to_wake=READ_RUNS | reruns if can_rerun else None)
    jobs.renderer.gates.append(Gate(check, workflow_path(jobs.pipeline)))


def _skips_drafts(jobs: Planned) -> bool:
    return jobs.renderer.repo.skip_drafts and jobs.pipeline != "pr-cpu"


def _triggers(jobs: Planned, is_privileged: bool) -> Node:
    """There is no branch or path filter: a required check that a filter leaves out waits for ever."""
    called = [jobs.renderer.repo.jobs[name] for name in own_jobs_of(jobs.pipeline, jobs.renderer.repo)]
    types = ["opened", "synchronize", "reopened", "edited"]
    labels = [*(leg.label for leg in jobs.room.legs), *(job.label for job in called)]
    types += ["labeled", "unlabeled"] if any(labels) else []
    types += ["ready_for_review"] if _skips_drafts(jobs) else []
    if not is_privileged:
        return {"pull_request": Inline({"types": types}), "merge_group": None}
    on = {"pull_request_target": Inline({"types": types}), "merge_group": None}
    return Noted(on, "zizmor: ignore[dangerous-triggers] the stack opts in with fork_secrets")


def _concurrency(name: str, *, can_rerun: bool) -> Tree:
    """A push cancels the pull request's earlier runs, and any other run waits its turn.

    Only one can wait, so a late run can cancel the newest, and its gate then re-runs that one. A fork's token cannot,
    so there only pushes share a group.
    """
    is_first = "github.run_attempt == 1"
    is_a_push = """contains(fromJSON('["opened", "synchronize"]'), github.event.action)"""
    is_ours = f"{_PULL}.head.repo.full_name == github.repository || " if can_rerun else ""
    shares = f"({is_ours}{is_first} && {is_a_push})"
    group = expr(f"{shares} && {_PULL}.number || github.run_id")
    return one_at_a_time(f"{name}-{group}", cancel=expr(f"{is_first} && github.event.action == 'synchronize'"))
