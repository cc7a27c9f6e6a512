"""Where images are pushed and pulled, and the identity that each job gets for it. base.py has the interface."""

from slipway.spec import Stack

from ..emit import Tree
from ..renderer import Renderer
from ..requirements import Environment, Side
from .base import Login, Registry, StagingRegistry
from .dockerhub import READ_TOKEN, DockerHub
from .ecr import Ecr
from .ghcr import Ghcr

__all__ = ["READ_TOKEN", "DockerHub", "Ecr", "Ghcr", "Login"]

RELEASE_TAGS = ("v*",)


def _all(renderer: Renderer) -> list[Registry]:
    return [Ecr(renderer), DockerHub(renderer), Ghcr(renderer)]


def staging(renderer: Renderer) -> StagingRegistry:
    return next(each for each in _all(renderer) if isinstance(each, StagingRegistry) and each.stages)


def staging_environment(renderer: Renderer, side: Side) -> str:
    if side == "pr":
        return renderer.environment(Environment("staging-pr"))
    return renderer.environment(Environment("staging", renderer.repo.protected, RELEASE_TAGS))


def allowed_addresses(renderer: Renderer) -> list[str]:
    """Return globs of the repositories that the repo may publish to."""
    return [address for registry in _all(renderer) if registry.entries for address in registry.addresses()]


def publisher(renderer: Renderer, environment: str) -> Login:
    """Return the login that reads the staged images and writes to every allowed registry."""
    return Login.to_all(registry.publisher(environment) for registry in _all(renderer))


def check_env(renderer: Renderer) -> Tree:
    """Return the settings with which a script tells whether a tag can be pushed."""
    return {
        "ALLOWED": "".join(f"{each}\n" for each in allowed_addresses(renderer)),
        "PRODUCTION": renderer.stack.production,
    }


def copy_env(renderer: Renderer) -> Tree:
    """Return the settings of image_copies.py. A stack that is not production keeps its images in staging."""
    trusted = staging(renderer).repository("trusted")
    return {"STAGING": trusted, "REPOSITORY": "production" if renderer.stack.production else trusted}


def reader(renderer: Renderer) -> Login:
    """Return the logins of every leg's job. ECR's is apart, so that only the legs that need a role get one."""
    return Login.to_all([DockerHub(renderer).reader(), Ghcr(renderer).reader()])


def private_arns(stack: Stack, key: str) -> tuple[str, ...]:
    """Return the ECR repositories outside staging from which the repo's legs pull."""
    return Ecr(Renderer(stack, key)).private_arns


def uncached_if_shared(renderer: Renderer) -> Tree:
    """Return the inputs that keep a build which will be published off a cache that pull requests can write."""
    return {} if staging(renderer).has_trusted_cache else {"cache": False}
