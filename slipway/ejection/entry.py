"""The entry that a repo's workflows are derived from for the last time, and what they can then no longer do. Pure."""

from collections.abc import Iterator

from slipway.ci.plan import losses
from slipway.spec import Repo, Stack
from slipway.spec.grants import STAGES
from slipway.spec.image_registries import allowed_registries
from slipway.spec.images import Publish
from slipway.spec.repo import LibraryFile
from slipway.workflows.renderer import Renderer
from slipway.workflows.requirements import Requirements


def on_its_own(stack: Stack, key: str) -> Stack:
    """Return the stack in which this repo's legs are the library's, and it needs neither a pool nor an AWS role."""
    repo = stack.repos[key]
    if not Renderer(stack, key).planned:
        return stack
    loses_staging = bool(repo.images) and stack.staging.registry == "ecr"
    changes: dict[str, object] = {name: field.default for name, field in LibraryFile.model_fields.items()}
    changes |= {
        # A leg of a pool can then move to a machine of the organization's own.
        "grants": repo.granted.model_copy(update={"runners": repo.granted.runners or repo.uses_pools}),
        "daily": repo.daily.model_copy(update={"cron": repo.schedules}),
        "fork_secrets": False,
    }
    private = tuple(each for each in repo.logins if not each.startswith("ecr"))
    if repo.images:
        allowed = () if loses_staging else allowed_registries(stack, key)
        registries = tuple(each for each in allowed if not each.startswith("ecr"))
        publish = repo.images.publish if registries else Publish()
        changes["images"] = repo.images.model_copy(
            update={"registries": registries, "private": private, "publish": publish}
        )
        if repo.release and not registries:
            changes["release"] = repo.release.model_copy(update={"images": False, "dockerhub": False})
    elif repo.images is not None:  # It builds no image, and only logs in for other repos'.
        changes["images"] = repo.images.model_copy(update={"private": private}) if private else None
    alone = repo.model_copy(update=changes)
    alone._stages = max(STAGES, repo.stages)
    alone._lost = tuple(each for each, is_lost in (("pools", repo.uses_pools), ("staging", loses_staging)) if is_lost)
    return stack.model_copy(update={"repos": stack.repos | {key: alone}})


def what_stops(stack: Stack, key: str, alone: Repo) -> Iterator[str]:
    """`alone` is the repo on its own, with the legs of its default branch."""
    repo = stack.repos[key]
    if "pools" in alone.lost:
        yield f"The repo can no longer use these pools: {', '.join(repo.pool_limits)}."
    if "staging" in alone.lost:
        yield "Images are no longer staged or published, and pr-docker goes. A leg still pulls or builds its image."
    elif any(each.startswith("ecr") for each in allowed_registries(stack, key)):
        yield "Images can no longer be published to ECR. A release fails while the image config's TAGS name it."
    if any(each.startswith("ecr") for each in repo.logins):
        builds = " They build an image of the repo's own instead." if repo.images else ""
        yield f"Legs can no longer pull from ECR.{builds}"
    if repo.fork_secrets:
        yield "A fork's pull request no longer gives any leg its secrets."
    yield from losses.idle_legs(alone)
    yield from losses.obstacles_to_a_release(alone)


def lacking_settings(before: Requirements, after: Requirements) -> list[str]:
    """Workflows with room for any leg can read more than those for the stack's legs, though the same legs do not."""

    def settings(required: Requirements) -> set[str]:
        secrets = {f"the secret {named(each.name, each.environment)}" for each in required.secrets}
        return secrets | {f"the variable {each.name}" for each in required.variables}

    return sorted(settings(after) - settings(before))


def named(secret: str, environment: str | None) -> str:
    return f"{secret} (environment {environment})" if environment else secret
