"""`pytest-cpu`, `pytest-cpu-ecr` and `pytest-gpu`: one leg in its image."""

from collections.abc import Sequence

from slipway.controller.label import label

from .. import leg_images, registries
from ..actions import checkout, run, use
from ..emit import Node, Noted, Tree, expr
from ..jobs import RUNNER
from ..renderer import ASSUME_ROLE, READ, Input, Renderer, Reusable, given
from .leg_options import ON_ANY_MACHINE, WITHOUT_A_POOL, LegOptions

_INPUTS = {
    "name": Input("The leg's name"),
    "image": Input("An IMAGE_NAME from the image config, or a full reference", ""),
    "command": Input("The shell command to run in the image"),
    "env": Input("Environment variables, as a JSON object", "{}"),
    "timeout-minutes": Input("Fail after this long", 60, "number"),
    "staged": Input("Use the digest that this run staged, not the published tag", False, "boolean"),
    "wheel": Input("Test the wheel that this run built, not the checkout's code", False, "boolean"),
    "skip": Input("Leave the leg out of this run", False, "boolean"),
    **ON_ANY_MACHINE,
}
_SECRETS = {
    "LEG_SECRETS": "More environment variables: one NAME=<JSON string> a line",
    **leg_images.SECRETS,
}


def _steps(
    renderer: Renderer, login: Sequence[Tree] = (), commit: str = "github.sha", on_pool: bool = False
) -> list[Tree]:
    """Return all the steps that follow the checkout."""
    options = LegOptions(renderer, on_pool)
    dist = f"{expr('runner.temp')}/dist"
    env: Tree = {
        "LEG": given("name"),
        "IMAGE": given("image"),
        "COMMAND": given("command"),
        "LEG_ENV": given("env"),
        "LEG_SECRETS": expr("secrets.LEG_SECRETS"),
        "WHEEL": given("wheel"),
        "DIST": dist,
        **({"NODES": given("nodes")} if on_pool else {}),
        **options.env,
        **leg_images.env(renderer, commit),
    }
    if renderer.repo.release and renderer.repo.release.has_packages:
        renderer.script("versions")
        renderer.script("wheel_leg")
        env["HAS_PACKAGES"] = True
    results: Tree = {
        "name": expr("inputs.wheel && 'wheel-results' || 'results'") + f"-{given('name')}",
        "path": "test-results/\n.coverage\n.coverage.*\n",
        "include-hidden-files": True,
        "if-no-files-found": "ignore",
        "overwrite": True,
    }
    return [
        *renderer.setup_steps(),
        *login,
        *leg_images.steps(renderer),
        use("actions/download-artifact", "Download the wheel", {"name": "dist", "path": dist}, when="inputs.wheel"),
        *options.before(),
        # The runner signals only the step's own process when the job is cancelled.
        run("Run the leg", f"exec {renderer.script('run_leg')}", env, id="leg"),
        use("actions/upload-artifact", "Upload results and coverage", results, when="always()"),
        *options.after(),
    ]


def _job(renderer: Renderer, runner: str, steps: Sequence[Tree], permissions: Tree = READ, **more: Node) -> Tree:
    head: Tree = {
        "name": "Test",
        "if": expr("!inputs.skip"),
        "runs-on": runner,
        "timeout-minutes": given("timeout-minutes"),
    }
    return {
        "test": {**head, "permissions": permissions | registries.reader(renderer).permissions, **more, "steps": steps}
    }


def _runner(renderer: Renderer) -> str:
    if any(leg.runner for leg in renderer.repo.all_legs.values()):
        return expr(f"inputs.runner && fromJSON(inputs.runner) || '{RUNNER}'")
    return RUNNER


def _on_cpu(renderer: Renderer) -> Tree:
    return _job(renderer, _runner(renderer), [checkout(history=True), *_steps(renderer)])


def _on_cpu_from_ecr(renderer: Renderer) -> Tree:
    ecr = registries.Ecr(renderer)
    steps = [checkout(history=True), *_steps(renderer, ecr.reader().steps)]
    return _job(renderer, _runner(renderer), steps, ASSUME_ROLE, environment=ecr.reader_environment())


def _on_pool(renderer: Renderer) -> Tree:
    runner = label(
        pool=given("pool"),
        nodes=given("nodes"),
        minutes=given("timeout-minutes"),
        run=expr("github.run_id"),
        attempt=expr("github.run_attempt"),
        leg=given("name"),
    )
    approved = "inputs.approved-commit != ''"
    commit: Tree = {"ref": given("approved-commit")}
    if renderer.repo.fork_secrets:
        reason = "zizmor: ignore[unsafe-checkout] the stack opts in with fork_secrets"
        commit["allow-unsafe-pr-checkout"] = Noted(expr(approved), reason)
    steps = [
        checkout(commit, history=True),
        run(
            "Use the scripts that match this workflow", 'git restore --source="$GITHUB_SHA" .github/bin', when=approved
        ),
        *_steps(renderer, commit="inputs.approved-commit || github.sha", on_pool=True),
    ]
    return _job(renderer, runner, steps)


PYTEST_CPU = Reusable("pytest-cpu", "Runs one leg that needs no pool.", _on_cpu, _INPUTS | WITHOUT_A_POOL, _SECRETS)

PYTEST_CPU_ECR = Reusable(
    "pytest-cpu-ecr",
    "Runs one leg in an image from ECR. It is apart from pytest-cpu so that other legs get no AWS identity.",
    _on_cpu_from_ecr,
    _INPUTS | WITHOUT_A_POOL,
    _SECRETS,
    ASSUME_ROLE,
)

PYTEST_GPU = Reusable(
    "pytest-gpu",
    "Runs one leg in its image, on machines that are started for this job alone.",
    _on_pool,
    {
        **_INPUTS,
        "pool": Input("The runner pool"),
        "nodes": Input("How many machines run the command together", 1, "number"),
        "approved-commit": Input("Under pull_request_target, the commit that a maintainer approved", ""),
    },
    _SECRETS,
)
