"""Stage the images and test them, wave by wave. `pr-docker`, `daily` and `release-docker` share this."""

from collections.abc import Sequence

from slipway.spec.images import Images

from .. import images, registries
from ..actions import checkout, run
from ..draft import Draft
from ..emit import Document, Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..legs import Legs, by_kind, entry, matrix_job
from ..requirements import Side
from ..reusable.docker import BUILD_ALL


def check_step(draft: Draft, config: Images, legs: Legs, when: str | None = None) -> Tree:
    """Fails on a bad image config, or on a leg whose image is not in it, before anything costly starts."""
    env = _plan_env(config, [{"name": name, "image": leg.image} for name, leg in legs.items() if leg.on_own_image])
    return run("Check the image config", draft.script("plan_images"), env, when=when)


def add_plan(
    jobs: Jobs,
    config: Images,
    legs: Legs,
    *,
    env: Tree | None = None,
    first: Sequence[Tree] = (),
    more_outputs: Tree | None = None,
) -> None:
    """The image config is read only when a workflow runs, so a job works out which wave each leg is in."""
    env = _plan_env(config, [entry(name, leg) for name, leg in legs.items()]) | (env or {})
    step = run("Sort the images and legs into waves", jobs.draft.script("plan_images"), env, id="plan")
    names = [f"{kind}-{wave}" for wave in _waves(config) for kind in ("images", *by_kind(legs))]
    body = hosted([checkout(history=True), *first, step], outputs=outputs("plan", *names) | (more_outputs or {}))
    jobs.add("plan", "Plan", body)


def add_waves(jobs: Jobs, config: Images, legs: Legs, side: Side, build: Tree) -> None:
    """`build` holds more inputs for `docker-build`."""
    added: list[str] = []
    for wave in _waves(config):
        names = f"needs.plan.outputs.images-{wave}"
        body = _build(jobs.draft, config, side, {"only": expr(names), **build})
        title = f"Build wave {wave}" if config.after else "Build"
        built = jobs.add(f"build-{wave}", title, body, needs=["plan"], after=list(added), when=f"{names} != ''")
        added.append(built)
        for kind, found in by_kind(legs).items():
            planned = f"needs.plan.outputs.{kind}-{wave}"
            body = matrix_job(jobs.draft, found, expr(f"fromJSON({planned})"), {"staged": True})
            id, title = f"{kind}-{wave}", expr("matrix.name")
            added.append(jobs.add(id, title, body, needs=["plan", built], when=f"{planned} != '[]'"))


def _waves(config: Images) -> range:
    return range(1, max(images.waves(config).values(), default=1) + 1)


def _plan_env(config: Images, legs: list[Tree]) -> Tree:
    env: Tree = {"MATRIX": config.matrix}
    if config.after:
        env["AFTER"] = Document(config.after)
    if legs:
        env["LEGS"] = Document(legs)
    return env


def _build(draft: Draft, config: Images, side: Side, more: Tree) -> Tree:
    environment = registries.staging_environment(draft, side)
    inputs: Tree = {
        "config": config.matrix,
        "repository": registries.repository(draft, side),
        "push": True,
        "environment": environment,
    }
    secrets = {}
    if not registries.on_ecr(draft):
        secrets[registries.STAGING_TOKEN.key] = expr(draft.secret(registries.STAGING_TOKEN, environment))
    elif side == "pr":
        inputs["role"] = expr(draft.role(environment, push=("pr",), pull=("pr", "trusted")))
        inputs["also-cache-from"] = registries.repository(draft, "trusted")
    else:
        inputs["role"] = expr(draft.role(environment, push=("trusted",), pull=("trusted",)))
    return draft.call(BUILD_ALL, {key: value for key, value in (inputs | more).items() if value != ""}, secrets)
