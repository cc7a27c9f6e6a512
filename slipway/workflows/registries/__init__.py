"""Where images are pushed and pulled, and the identity that each job gets for it. base.py has the interface."""

from slipway.spec import Stack

from ..draft import Draft
from ..emit import Tree
from ..requirements import Environment, Side
from .base import Login, Registry, StagingRegistry
from .dockerhub import READ_TOKEN, DockerHub
from .ecr import Ecr
from .ghcr import Ghcr

__all__ = ["READ_TOKEN", "DockerHub", "Ecr", "Ghcr", "Login"]

RELEASE_TAGS = ("v*",)


def _all(draft: Draft) -> list[Registry]:
    return [Ecr(draft), DockerHub(draft), Ghcr(draft)]


def staging(draft: Draft) -> StagingRegistry:
    return next(each for each in _all(draft) if isinstance(each, StagingRegistry) and each.stages)


def staging_environment(draft: Draft, side: Side) -> str:
    if side == "pr":
        return draft.environment(Environment("staging-pr"))
    return draft.environment(Environment("staging", draft.repo.protected, RELEASE_TAGS))


def allowed_addresses(draft: Draft) -> list[str]:
    """Return globs of the repositories that the repo may publish to."""
    return [address for registry in _all(draft) if registry.entries for address in registry.addresses()]


def publisher(draft: Draft, environment: str) -> Login:
    """Return the login that reads the staged images and writes to every allowed registry."""
    return Login.to_all(registry.publisher(environment) for registry in _all(draft))


def check_env(draft: Draft) -> Tree:
    """Return the settings with which a script tells whether a tag can be pushed."""
    return {"ALLOWED": "".join(f"{each}\n" for each in allowed_addresses(draft)), "PRODUCTION": draft.stack.production}


def copy_env(draft: Draft) -> Tree:
    """Return the settings of image_copies.py. A stack that is not production keeps its images in staging."""
    trusted = staging(draft).repository("trusted")
    return {"STAGING": trusted, "REPOSITORY": "production" if draft.stack.production else trusted}


def reader(draft: Draft) -> Login:
    """Return the logins of every leg's job. ECR's is apart, so that only the legs that need a role get one."""
    return Login.to_all([DockerHub(draft).reader(), Ghcr(draft).reader()])


def private_arns(stack: Stack, key: str) -> tuple[str, ...]:
    """Return the ECR repositories outside staging from which the repo's legs pull."""
    return Ecr(Draft(stack, key)).private_arns


def uncached_if_shared(draft: Draft) -> Tree:
    """Return the inputs that keep a build which will be published off a cache that pull requests can write."""
    return {} if staging(draft).has_trusted_cache else {"cache": False}
