"""How a leg's job gets one of the repo's own images: staged, published, or built on the spot."""

from slipway.spec import Leg

from . import images, registries
from .emit import Tree, expr
from .registries.ghcr import HOST as GHCR
from .renderer import Renderer, given

SECRETS = {registries.READ_TOKEN.key: "Pulls private images from Docker Hub", **images.BUILD_SECRETS}
"""The secrets of every reusable workflow that runs a leg."""


def steps(renderer: Renderer) -> list[Tree]:
    """Return the steps that come before the leg's own."""
    return (
        [*registries.reader(renderer).steps, images.download_digests("inputs.staged")] if renderer.repo.images else []
    )


def env(renderer: Renderer, commit: str) -> Tree:
    """Return the settings of leg_image.py. `commit` is an expression for the commit that the leg tests."""
    if not (config := renderer.repo.images):
        return {}
    renderer.script("leg_image")
    settings: Tree = {
        "USE_STAGED": given("staged"),
        "STAGED": images.STAGED_FOLDER,
        "IMAGE_CONFIG": config.matrix,
        **images.build_env(config),
        **images.changes(config),
    }
    if config.commit_args:
        settings["BUILD_ARGS"] = images.build_args(config.commit_args, commit=expr(commit))
    moving = [
        tag for tag in (*config.publish.push, *config.publish.daily) if not ("{date}" in tag or "{commit}" in tag)
    ]
    if moving and not (renderer.repo.release and renderer.repo.release.promotes_images):
        settings["PUBLISHED_TAG"] = moving[0].replace("{branch}", renderer.repo.default_branch.replace("/", "-"))
    if registries.Ghcr(renderer).is_open_to_every_workflow:
        settings["OPEN_REGISTRY"] = GHCR
    return settings


def needs_role(renderer: Renderer, leg: Leg, inputs: Tree) -> bool:
    """Return whether the leg's job must log in to ECR. A pool's nodes do that by themselves."""
    ecr = registries.Ecr(renderer)
    return leg.on_own_image and not leg.pool and (ecr.stages if inputs.get("staged") else ecr.is_private)


def secrets(renderer: Renderer, legs: list[Leg], inputs: Tree) -> dict[str, str]:
    """Return what the job that calls these legs passes for their images. An approved fork's job gets none of it."""
    if "approved-commit" in inputs:
        return {}
    staged = bool(inputs.get("staged"))
    may_build = not staged and any(leg.on_own_image for leg in legs)
    for_builds = images.pass_build_secrets(renderer) if may_build else {}
    return registries.DockerHub(renderer).reader_secrets(staged=staged) | for_builds
