"""`pytest-cpu`, `pytest-cpu-ecr` and `pytest-gpu`: one leg, from a plan or from a caller's inputs."""

from collections.abc import Sequence

from slipway.ci.legs import hooks
from slipway.controller.label import label
from slipway.spec.legs import STALL_MINUTES_ON_A_POOL, WORKDIR

from .. import packed_secrets, registries
from ..emit import Inline, Node, Noted, Tree, expr
from ..jobs import RUNNER
from ..renderer import ALL_INPUTS, ASSUME_ROLE, PLAN, READ, Input, Renderer, Reusable, given

_STALL = "Fail after this long with no output and no test ended. 0 is never"
_INPUTS = {
    "name": Input("The leg's name"),
    "image": Input("An IMAGE_NAME from the image config, or a full reference", ""),
    "command": Input("The shell command to run", ""),
    "env": Input("Environment variables, as a JSON object", "{}"),
    "timeout-minutes": Input("Fail after this long", 60, "number"),
    "stall-minutes": Input(_STALL, 0, "number"),
    "staged": Input("Use the digest that this run staged, not the published tag", False, "boolean"),
    "wheel": Input("Test the wheels that this run built, not the checkout's code", False, "boolean"),
    "skip": Input("Leave the leg out of this run", False, "boolean"),
    "cache": Input("What to keep between runs, one a line: pip, uv, huggingface, ccache or a folder", ""),
    "artifacts": Input("Globs in the checkout to upload, one a line", ""),
    "docker-options": Input("More arguments for docker run, one a line", ""),
    "workdir": Input(f"Where the container has the checkout, if not at {WORKDIR}", ""),
    "keep-entrypoint": Input("The text true runs the command through the image's entrypoint", ""),
    "allow": Input("Results that would fail the leg, one a line: all-skipped or no-efa", ""),
    **PLAN,
}
_WITHOUT_A_POOL = {
    "python": Input("In place of an image, the version of Python to run with on the runner", ""),
    "runner": Input("The runner's labels as a JSON list, or its group and labels as a JSON object", ""),
}
FOR_FORKS = {"approved-commit": Input("Under pull_request_target, the commit that a maintainer approved", "")}
_APPROVED = {name: given(name) for name in FOR_FORKS}
_SECRETS = {
    "LEG_SECRETS": "More environment variables: one NAME=<JSON string> a line",
    registries.READ_TOKEN.key: "Pulls private images from Docker Hub",
    **packed_secrets.BUILD_SECRETS,
}
_RUNNER = expr(f"inputs.runner && fromJSON(inputs.runner) || '{RUNNER}'")


def _job(
    renderer: Renderer,
    runner: str,
    start: list[Tree],
    login: Sequence[Tree] = (),
    permissions: Tree = READ,
    on_any_system: bool = False,
    **more: Node,
) -> dict[str, Tree]:
    reader = registries.reader(renderer)
    login = [*login, *map(_only_with_docker, reader.steps)] if on_any_system else [*login, *reader.steps]
    inputs = ALL_INPUTS | {"secrets": expr("secrets.LEG_SECRETS")} | packed_secrets.build_input(renderer.repo)
    job: Tree = {
        "name": expr("inputs.plan && inputs.name || 'Test'"),
        "if": expr("!inputs.skip"),
        "runs-on": runner,
        "timeout-minutes": given("timeout-minutes"),
        "permissions": permissions | reader.permissions,
        **more,
        "steps": [*start, *login, *_leg(renderer, inputs)],
    }
    return {"test": job}


def _only_with_docker(step: Tree) -> Tree:
    condition = "runner.os != 'macOS' && runner.os != 'Windows'"
    rest = {key: value for key, value in step.items() if key != "if"}
    return {"if": f"{condition} && ({step['if']})" if "if" in step else condition, **rest}


def _leg(renderer: Renderer, inputs: Tree) -> list[Node]:
    """Only a workflow can call an action that its job has written, so the leg's own is called around those."""
    if not any(leg.hooks for leg in renderer.repo.all_legs.values()):
        return [renderer.action("leg", inputs)]

    def hook(name: str, when: str) -> Node:
        uses = f"./{hooks.folder(name).as_posix()}"
        step = Inline({"id": name, "if": when, "uses": uses, "with": {"secrets": inputs["secrets"]}})
        return Noted(step, "zizmor: ignore[self-repository] the job writes it")

    is_written = "(steps.run.outputs.finally || steps.run.outcome == 'skipped' && steps.set-up.outputs.finally)"
    last = ALL_INPUTS | {"part": "end", "outcomes": expr("join(steps.*.outcome, ' ')")}
    return [
        renderer.action("leg", ALL_INPUTS | {"part": "set-up"}, id="set-up"),
        hook("before", "steps.set-up.outputs.before"),
        renderer.action("leg", inputs | {"part": "run"}, id="run"),
        hook("finally", f"always() && {is_written}"),
        renderer.action("leg", Inline(last), when="always() && steps.set-up.outputs.hooks"),
    ]


def _on_cpu(renderer: Renderer) -> dict[str, Tree]:
    start, *setup = renderer.prepare(**(_APPROVED if renderer.repo.fork_secrets else {}))
    in_bash: list[Tree] = [step | {"shell": "bash"} for step in setup]  # Windows would use PowerShell.
    return _job(renderer, _RUNNER, [start, *in_bash], on_any_system=True)


def _on_cpu_from_ecr(renderer: Renderer) -> dict[str, Tree]:
    ecr = registries.Ecr(renderer)
    return _job(
        renderer, _RUNNER, renderer.prepare(), ecr.reader().steps, ASSUME_ROLE, environment=ecr.reader_environment()
    )


def _on_pool(renderer: Renderer) -> dict[str, Tree]:
    runner = label(
        pool=given("pool"),
        # An upgrade's own commit can start a job before the controller is upgraded, so a plain label stays plain.
        nodes=given("nodes") + expr("inputs.gpus && format('/gpus={0}', inputs.gpus) || ''"),
        minutes=given("timeout-minutes"),
        run=expr("github.run_id"),
        attempt=expr("github.run_attempt"),
        leg=given("name"),
    )
    return _job(renderer, runner, renderer.prepare(**_APPROVED))


PYTEST_CPU = Reusable(
    "pytest-cpu", "Runs one leg that needs no pool.", _on_cpu, _INPUTS | _WITHOUT_A_POOL, _SECRETS, checks_out=True
)

PYTEST_CPU_ECR = Reusable(
    "pytest-cpu-ecr",
    "Runs one leg in an image from ECR. It is apart from pytest-cpu so that other legs get no AWS identity.",
    _on_cpu_from_ecr,
    _INPUTS | _WITHOUT_A_POOL,
    _SECRETS,
    ASSUME_ROLE,
    checks_out=True,
)

PYTEST_GPU = Reusable(
    "pytest-gpu",
    "Runs one leg in its image, on machines that are started for this job alone.",
    _on_pool,
    {
        **_INPUTS,
        "stall-minutes": Input(_STALL, STALL_MINUTES_ON_A_POOL, "number"),
        "pool": Input("The runner pool"),
        "nodes": Input("How many machines run the command together", 1, "number"),
        "gpus": Input("How many of each machine's GPUs the leg gets. 0 is all", 0, "number"),
        **FOR_FORKS,
    },
    _SECRETS,
    checks_out=True,
)
