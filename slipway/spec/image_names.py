"""Image references, as Docker reads them."""

DOCKER_HUB = "docker.io"


def is_reference(image: str) -> bool:
    """Return whether a leg's image is an outside one, as against an IMAGE_NAME of the repo's own."""
    return any(mark in image for mark in "/:@")


def locate(reference: str) -> tuple[str, str]:
    """Return a reference's repository, and its digest or tag: `python:3.12` is ("docker.io/library/python", "3.12")."""
    tagged, _, digest = reference.partition("@")
    *folders, last = tagged.split("/")
    name, _, tag = last.partition(":")
    has_host = folders and (folders[0] == "localhost" or "." in folders[0] or ":" in folders[0])
    host, *path = folders if has_host else [DOCKER_HUB, *folders]
    if host in (DOCKER_HUB, f"index.{DOCKER_HUB}", f"registry-1.{DOCKER_HUB}"):
        host, path = DOCKER_HUB, path or ["library"]
    return "/".join([host, *path, name]), digest or tag or "latest"


def full_reference(reference: str) -> str:
    """Return one spelling for `python`, `library/python:latest` and `docker.io/python`."""
    return ("@" if "@" in reference else ":").join(locate(reference))


def repository_of(reference: str) -> str:
    """Return docker.io/acme/app for acme/app:1.0."""
    return locate(reference)[0]


def registry_of(reference: str) -> str:
    """Return docker.io for acme/app:1.0."""
    return repository_of(reference).partition("/")[0]


def label_of(reference: str) -> str:
    """Return 1.0 for acme/app:1.0."""
    return locate(reference)[1]


def spelled_out(reference: str, mirror: str = "") -> str:
    """Return the reference with the host that answers for it, its whole path and a tag. `mirror` is a host and port.

    pulumi-docker infers none of these as Docker does: it calls docker.io itself, which is no registry, and it
    sees a digest only after a tag.
    """
    repository, version = locate(reference)
    if mirror:
        repository = f"{mirror}/{repository}"
    elif repository.startswith(f"{DOCKER_HUB}/"):
        repository = f"registry-1.{repository}"
    return f"{repository}:latest@{version}" if "@" in reference else f"{repository}:{version}"
