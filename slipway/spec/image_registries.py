"""The registries that a repo may publish images to, and the private ones that it may pull from."""

from .image_names import registry_of, repository_of
from .stack import Stack


def allowed_registries(stack: Stack, key: str) -> tuple[str, ...]:
    """Return the repo's `images.registries`, or its default. It is empty for a repo that publishes no images."""
    images, release = stack.repos[key].images, stack.repos[key].release
    if not images or not (images.publish.on_any or (release and release.images)):
        return ()
    if images.registries:
        return images.registries
    return ("dockerhub", "ghcr", "ecr") if stack.aws else ("dockerhub", "ghcr")


def ecr_names(stack: Stack, key: str) -> list[str]:
    """Return the names under which the repo's ECR repositories lie. Plain `ecr` stands for the repo's key."""
    images = stack.repos[key].images
    entries = [entry for entry in (images.registries if images else ()) if entry.split(":")[0] == "ecr"] or ["ecr"]
    return list(dict.fromkeys(entry.partition(":")[2] or key.lower() for entry in entries))


def ecr_host(stack: Stack) -> str:
    return f"{stack.aws.account}.dkr.ecr.{stack.aws.region}.amazonaws.com" if stack.aws else ""


def pulled_from_ecr(stack: Stack, key: str) -> list[str]:
    """Return the ECR repositories, and globs of them, that `images.private` or one of the stack's own legs names."""
    repo, host = stack.repos[key], ecr_host(stack)
    if not host or "staging" in repo.lost:
        return []
    names = [login.removeprefix("ecr:") for login in repo.logins if login.startswith("ecr:")]
    names += ecr_names(stack, key) if "ecr" in repo.logins else []
    images = (leg.image for leg in repo.all_legs.values() if leg.outside and registry_of(leg.image) == host)
    named = (repository_of(image).partition("/")[2] for image in images)
    return list(dict.fromkeys([*(each for name in names for each in (name, f"{name}/*")), *named]))


def ecr_addresses(stack: Stack, key: str) -> list[str]:
    return [f"{ecr_host(stack)}/{name}" for name in pulled_from_ecr(stack, key)]
