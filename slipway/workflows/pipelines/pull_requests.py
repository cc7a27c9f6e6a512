"""`pr-cpu`, `pr-gpu`, `pr-gpu-secrets` and `pr-docker`. Each has one gate, and only gates are required."""

from collections.abc import Container, Iterable

from slipway.controller.label import APPROVAL_ENVIRONMENT
from slipway.spec.legs import QUALITY, waits_for

from .. import images
from ..actions import checkout, run
from ..emit import Node, Noted, Tree, expr, json_text
from ..jobs import Jobs, hosted
from ..legs import Legs, add_legs, groups
from ..own_jobs import add_own_jobs
from ..plan import Pipeline, depends_on_the_base, leg_rule
from ..renderer import Renderer, Workflow, one_at_a_time, workflow_path
from ..requirements import Environment, Gate
from .shared import add_coverage, add_quality
from .staging import add_plan, add_waves, check_step

_OTHER_REPO = "github.event.pull_request.head.repo.full_name != github.repository"
_DEPENDABOT = "github.event.pull_request.user.login == 'dependabot[bot]'"
FORK = f"github.event_name != 'merge_group' && {_OTHER_REPO}"
NO_SECRETS = f"github.event_name != 'merge_group' && ({_OTHER_REPO} || {_DEPENDABOT})"
"""GitHub gives these pull requests no secret and no OIDC token."""

_DOCKER_CI = (
    ".github/workflows/*docker*.yaml",
    ".github/bin/*image*.py",
    ".github/bin/image_config/*.py",
    ".github/bin/gen_docker_matrix.py",
)


def pr_cpu(renderer: Renderer) -> None:
    legs = {name: leg for name, leg in _legs(renderer).items() if not leg.costly}
    jobs = _new_jobs(renderer, "pr-cpu", legs)
    if _lints(renderer):
        add_quality(jobs)
    add_coverage(jobs, add_legs(jobs, legs))
    add_own_jobs(jobs, "pr")
    if jobs.ids:
        _add_gate_and_workflow(jobs, "pr-cpu", "Lints every pull request, and runs its CPU legs.")


def pr_gpu(renderer: Renderer) -> None:
    if not (legs := {name: leg for name, leg in _legs(renderer).items() if leg.costly}):
        return
    # A job cannot wait for one in another workflow, so what these legs wait for runs here too.
    awaited = _awaited(renderer, legs)
    first = {name: leg for name, leg in _legs(renderer).items() if name in awaited and not leg.costly}
    jobs = _new_jobs(renderer, "pr-gpu", {**first, **legs})
    helpers = [*_lint_first(jobs, legs), *add_legs(jobs, first)]
    checked = []
    if renderer.repo.images and any(leg.on_own_image for leg in legs.values()):
        steps = [checkout(), check_step(renderer, renderer.repo.images, legs)]
        checked.append(jobs.add("images", "Check the images", hosted(steps)))
    elsewhere, tests = _with_fork_secrets(renderer), []
    if here := {name: leg for name, leg in legs.items() if name not in elsewhere}:
        # The gate must not wait for an approval that only an optional leg needs. A required leg waits for it anyway.
        required = all(leg.required for leg in here.values())
        helpers.append(jobs.add("approval", "Approval", _approval(renderer), when=FORK, required=required))
    for group in groups(jobs, legs):
        if group.keys() <= here.keys():
            tests += add_legs(jobs, group, needs=checked, after=["approval"])
        else:
            tests += add_legs(jobs, group, needs=checked, when=f"!({NO_SECRETS})")
    _only_as_needed(jobs, [*helpers, *checked], tests)
    _add_gate_and_workflow(
        jobs, "pr-gpu", "Runs every pull request's GPU legs. Legs from a fork wait until a maintainer approves."
    )


def pr_gpu_secrets(renderer: Renderer) -> None:
    if not (legs := _with_fork_secrets(renderer)):
        return
    jobs = _new_jobs(renderer, "pr-gpu-secrets", legs)
    required = all(leg.required for leg in legs.values())
    approval = jobs.add("approval", "Approval", _approval(renderer), when=NO_SECRETS, required=required)
    commit: Tree = {"approved-commit": expr("github.event.pull_request.head.sha")}
    _only_as_needed(jobs, [approval], add_legs(jobs, legs, needs=[approval], when=NO_SECRETS, inputs=commit))
    summary = (
        "Runs the GPU legs that need secrets on a fork's commit, once a maintainer has approved that commit.\n"
        "No job here can push, assume a role or reach a publishing environment, and releases use no Actions cache."
    )
    _add_gate_and_workflow(jobs, "pr-gpu-secrets", summary, "pull_request_target")


def pr_docker(renderer: Renderer) -> None:
    if not (config := renderer.repo.images):
        return
    staged = {name: leg for name, leg in renderer.legs("pr-docker").items() if leg.on_own_image}
    jobs = _new_jobs(renderer, "pr-docker", staged, "pr-docker")
    push = expr(f"{renderer.ours} && !({NO_SECRETS})")
    add_plan(jobs, config, staged, env={**images.changes(config, *_DOCKER_CI), "PUSH": push})
    helpers = _lint_first(jobs, staged)
    build: Tree = {"push": push, "build-args": images.build_args(config.commit_args)}
    add_waves(jobs, config, staged, "pr", build, {"skip_drafts": True} if renderer.repo.skip_drafts else {})
    _only_as_needed(jobs, helpers, jobs.runs)
    summary = "When a pull request changes the images: stages them all, and runs the legs on them. Forks only build."
    _add_gate_and_workflow(jobs, "pr-docker", summary)


def _legs(renderer: Renderer) -> Legs:
    return {name: leg for name, leg in renderer.repo.tests.items() if {"pr", "merge-queue"} & set(leg.when)}


def _with_fork_secrets(renderer: Renderer) -> Legs:
    return {
        name: leg for name, leg in _legs(renderer).items() if leg.pool and leg.secrets and renderer.repo.fork_secrets
    }


def _lints(renderer: Renderer) -> bool:
    return renderer.repo.quality is not None and "pr" in renderer.repo.quality.when


def _awaited(renderer: Renderer, legs: Legs) -> set[str]:
    return {name for leg in legs.values() for name in waits_for(renderer.repo.tests, leg)}


def _lint_first(jobs: Jobs, legs: Legs) -> list[str]:
    return [add_quality(jobs)] if _lints(jobs.renderer) and QUALITY in _awaited(jobs.renderer, legs) else []


def _only_as_needed(jobs: Jobs, helpers: Iterable[str], tests: Container[str]) -> None:
    """A job that is there only for some legs to wait for is not due when none of them is."""
    for helper in helpers:
        jobs.only_for(helper, [job for job in jobs.waiting_for(helper) if job in tests])


def _approval(renderer: Renderer) -> Tree:
    if not renderer.reviewers:
        message = "Nobody can approve GPU legs for a fork here. A maintainer can push the branch to this repo."
        return hosted([run("Refuse", f'echo "::error::{message}"\nexit 1\n')], minutes=5, permissions={})
    environment = renderer.environment(Environment(APPROVAL_ENVIRONMENT, reviewers=renderer.reviewers))
    step = run("Name the commit", 'echo "Approved $COMMIT"', {"COMMIT": expr("github.event.pull_request.head.sha")})
    return hosted([step], minutes=5, permissions={}, environment=environment)


def _new_jobs(renderer: Renderer, name: str, legs: Legs, pipeline: Pipeline = "pr") -> Jobs:
    jobs = Jobs(renderer, pipeline)
    rules = (leg_rule(renderer.repo, pipeline, leg) for leg in legs.values())
    jobs.plan.follows_the_base = any(depends_on_the_base(renderer.repo, rule) for rule in rules)
    if jobs.plan.follows_the_base or any(leg.label for leg in legs.values()):
        jobs.plan.every_job = True
        jobs.plan.env |= {"GATE": f"{name} gate", "GITHUB_TOKEN": expr("github.token")}
    return jobs


def _add_gate_and_workflow(jobs: Jobs, name: str, summary: str, event: str = "pull_request") -> None:
    check = title = f"{name} gate"
    actions: list[str] = []
    # The run for an event that changes nothing waits for the one in progress, and then repeats its verdict.
    changes_something: list[str] = []
    if jobs.plan.uses("skip_drafts"):
        actions.append("ready_for_review")
        # Under the required name, a draft's pass would stand until the run for the ready pull request had ended.
        title += expr("github.event.pull_request.draft && ' (draft)' || ''")
    if labels := sorted({str(rule["label"]) for rule in jobs.plan.rules.values() if "label" in rule}):
        actions.append("labeled")
        listed = json_text(labels).replace("'", "\\u0027").replace("}", "\\u007d")
        changes_something.append(
            f"github.event.action != 'labeled' || contains(fromJSON('{listed}'), github.event.label.name)"
        )
    if jobs.plan.follows_the_base:
        actions.append("edited")
        changes_something.append("github.event.action != 'edited' || github.event.changes.base != null")
    if len(changes_something) > 1:
        changes_something = [f"({condition})" for condition in changes_something]
    cancel: Node = expr(" && ".join(changes_something)) if changes_something else True
    # No branch or path filter: a required check that a filter leaves out waits for ever.
    types = {"types": ["opened", "synchronize", "reopened", *actions]} if actions else None
    on: Tree | Noted = {event: types, "merge_group": None}
    if event == "pull_request_target":
        on = Noted(on, "zizmor: ignore[dangerous-triggers] the stack opts in with fork_secrets")
    group = f"{name}-{expr('github.event.pull_request.number || github.ref')}"
    jobs.gate(title)
    jobs.renderer.gates.append(Gate(check, workflow_path(name)))
    jobs.renderer.pipelines.append(Workflow(name, summary, on, jobs.all, one_at_a_time(group, cancel=cancel)))
