"""The registries that a repo may publish images to."""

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
