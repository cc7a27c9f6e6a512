"""`pr-cpu`, `pr-gpu`, `pr-gpu-secrets` and `pr-docker`. Each has one gate, and only gates are required."""

from slipway.controller.label import APPROVAL_ENVIRONMENT

from .. import images
from ..actions import checkout, run
from ..draft import Draft, Workflow, workflow_path
from ..emit import Noted, Tree, expr
from ..jobs import Jobs, hosted
from ..legs import Legs, add_legs, by_kind
from ..requirements import Environment, Gate
from ..reusable.coverage import combine_coverage
from ..reusable.quality import check_quality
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


def pr_cpu(draft: Draft) -> None:
    jobs = Jobs(draft)
    if draft.repo.quality:
        jobs.add("quality", "Code quality", check_quality(draft, draft.repo.quality))
    if tests := add_legs(jobs, _legs(draft, "cpu")):
        jobs.add("coverage", "Coverage", combine_coverage(draft), needs=tests)
    if jobs.all:
        _finish(jobs, "pr-cpu", "Lints every pull request, and runs its CPU legs.")


def pr_gpu(draft: Draft) -> None:
    if not (legs := _legs(draft, "gpu")):
        return
    jobs = Jobs(draft)
    checked = []
    if draft.repo.images and not all(leg.outside for leg in legs.values()):
        steps = [checkout(), check_step(draft, draft.repo.images, legs)]
        checked.append(jobs.add("images", "Check the images", hosted(steps)))
    elsewhere = _with_fork_secrets(draft)
    if here := {name: leg for name, leg in legs.items() if name not in elsewhere}:
        approval = jobs.add("approval", "Approval", _approval(draft), when=FORK)
        add_legs(jobs, here, needs=checked, after=[approval])
    add_legs(jobs, elsewhere, suffix="-with-secrets", needs=checked, when=f"!({NO_SECRETS})")
    _finish(jobs, "pr-gpu", "Runs every pull request's GPU legs. A fork's wait for a maintainer's approval.")


def pr_gpu_secrets(draft: Draft) -> None:
    if not (legs := _with_fork_secrets(draft)):
        return
    jobs = Jobs(draft)
    approval = jobs.add("approval", "Approval", _approval(draft), when=NO_SECRETS)
    commit: Tree = {"approved-commit": expr("github.event.pull_request.head.sha")}
    add_legs(jobs, legs, needs=[approval], when=NO_SECRETS, inputs=commit)
    summary = (
        "Runs the GPU legs that need secrets on a fork's commit, once a maintainer has approved that commit.\n"
        "No job here can push, assume a role or reach a publishing environment, and releases use no Actions cache."
    )
    _finish(jobs, "pr-gpu-secrets", summary, "pull_request_target")


def pr_docker(draft: Draft) -> None:
    if not (config := draft.repo.images):
        return
    jobs = Jobs(draft)
    staged = {name: leg for name, leg in draft.legs("pr-docker").items() if leg.on_own_image}
    push = expr(f"{draft.ours} && !({NO_SECRETS})")
    add_plan(jobs, config, staged, env={**images.changes(config, *_DOCKER_CI), "PUSH": push})
    add_waves(jobs, config, staged, "pr", {"push": push, "build-args": images.build_args(config.commit_args)})
    summary = "When a pull request changes the images: stages them all, and runs the legs on them. Forks only build."
    _finish(jobs, "pr-docker", summary)


def _legs(draft: Draft, kind: str) -> Legs:
    return by_kind(draft.legs("pr")).get(kind, {})


def _with_fork_secrets(draft: Draft) -> Legs:
    return {name: leg for name, leg in _legs(draft, "gpu").items() if leg.secrets and draft.repo.fork_secrets}


def _approval(draft: Draft) -> Tree:
    if not draft.reviewers:
        message = "Nobody can approve GPU legs for a fork here. A maintainer can push the branch to this repo."
        return hosted([run("Refuse", f'echo "::error::{message}"\nexit 1\n')], minutes=5, permissions={})
    environment = draft.environment(Environment(APPROVAL_ENVIRONMENT, reviewers=draft.reviewers))
    step = run("Name the commit", 'echo "Approved $COMMIT"', {"COMMIT": expr("github.event.pull_request.head.sha")})
    return hosted([step], minutes=5, permissions={}, environment=environment)


def _finish(jobs: Jobs, name: str, summary: str, event: str = "pull_request") -> None:
    # No branch or path filter: a required check that a filter leaves out waits for ever.
    on: Tree | Noted = {event: None, "merge_group": None}
    if event == "pull_request_target":
        on = Noted(on, "zizmor: ignore[dangerous-triggers] the stack opts in with fork_secrets")
    group = f"{name}-{expr('github.event.pull_request.number || github.ref')}"
    check = f"{name} gate"
    jobs.gate(check)
    jobs.draft.gates.append(Gate(check, workflow_path(name)))
    jobs.draft.pipelines.append(Workflow(name, summary, on, jobs.all, {"group": group, "cancel-in-progress": True}))
