"""Stages the images and tests them, wave by wave. `pr-docker`, `daily` and `release-docker` share this.

The image config is read only when a workflow runs. So each wave has a job for every leg and for the image that it
runs on, and the plan makes those due that are in that image's wave.
"""

from collections.abc import Sequence

from slipway.spec.images import Images

from .. import images, registries
from ..actions import run
from ..emit import Document, Tree, expr
from ..jobs import Jobs, outputs
from ..legs import Legs, add_legs, groups
from ..plan import Rule
from ..renderer import Renderer
from ..requirements import Side
from ..reusable.docker import BUILD_ALL


def check_step(renderer: Renderer, config: Images, legs: Legs, when: str | None = None) -> Tree:
    """Fails on a bad image config, or on a leg whose image is not in it, before anything costly starts."""
    return run("Check the image config", renderer.script("plan_images"), _plan_env(config, legs), when=when)


def add_plan(
    jobs: Jobs,
    config: Images,
    legs: Legs,
    *,
    env: Tree | None = None,
    first: Sequence[Tree] = (),
    more_outputs: Tree | None = None,
) -> None:
    """Have the `plan` job read the image config, after the steps in `first`."""
    plan = jobs.plan
    plan.reads_images, plan.first = True, first
    plan.env |= _plan_env(config, legs) | (env or {})
    plan.outputs |= outputs("plan", *(f"images-{wave}" for wave in _waves(config))) | (more_outputs or {})


def add_waves(jobs: Jobs, config: Images, legs: Legs, side: Side, build: Tree, rule: Rule | None = None) -> None:
    """Add each wave's builds and legs. A wave is the images that can be built once the earlier ones have passed.

    `build` holds more inputs for `docker-build`. Where `rule` does not hold, only what due legs need is built.
    """
    earlier: list[str] = []
    used = dict.fromkeys(leg.image for leg in legs.values())

    def add_build(id: str, title: str, wave: int, image: str | None) -> str:
        only = image or expr(f"fromJSON(needs.plan.outputs.images-{wave})")
        body = _build(jobs.renderer, config, side, {"only": only, **build})
        own: Rule = {**(rule or {}), "wave": wave, "builds": image}
        title += f", wave {wave}" if wave > 1 else ""
        return jobs.add(jobs.unused_id(id), title, body, after=list(earlier), rule=own)

    for wave in _waves(config):
        suffix = f"-wave-{wave}" if wave > 1 else ""
        built = {image: add_build(f"image-{image}{suffix}", f"Build {image}", wave, image) for image in used}
        added = [*built.values(), add_build(f"build-{wave}", "Build other images" if used else "Build", wave, None)]
        for group in groups(jobs, legs):
            for image in dict.fromkeys(leg.image for leg in group.values()):
                some = {name: leg for name, leg in group.items() if leg.image == image}
                added += add_legs(
                    jobs,
                    some,
                    suffix=f"-on-{image}{suffix}" if 1 < len(some) < len(group) else suffix,
                    needs=[built[image]],
                    inputs={"staged": True},
                    rule={"wave": wave, "on": image},
                )
        earlier += [job for job in added if job not in jobs.optional]


def _waves(config: Images) -> range:
    return range(1, images.wave_count(config) + 1)


def _plan_env(config: Images, legs: Legs) -> Tree:
    env: Tree = {"IMAGE_CONFIG": config.matrix}
    if config.after:
        env["AFTER"] = Document(config.after)
    if used := {leg.image: leg.key or name for name, leg in reversed(list(legs.items())) if leg.on_own_image}:
        env["USED"] = Document(dict(sorted(used.items())))
    return env


def _build(renderer: Renderer, config: Images, side: Side, more: Tree) -> Tree:
    staging, environment = registries.staging(renderer), registries.staging_environment(renderer, side)
    login, secrets = staging.builder(side, environment)
    inputs: Tree = {
        "config": config.matrix,
        "repository": staging.repository(side),
        "push": True,
        "environment": environment,
        **login,
        **more,
    }
    given = {key: value for key, value in inputs.items() if value != ""}
    return renderer.call(BUILD_ALL, given, secrets | images.pass_build_secrets(renderer))
