"""Whether an image can be pushed to a reference, as far as that is known without asking the registry."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from .references import label_of, repository_of


def is_allowed(tag: str, patterns: Iterable[str]) -> bool:
    """The patterns are globs over repositories, such as ghcr.io/acme/*."""
    return any(fnmatchcase(repository_of(tag), pattern) for pattern in patterns)


def why_registry_refuses(tag: str) -> str | None:
    """Return why the registry will refuse the reference, or None."""
    repository = repository_of(tag)
    host, *path = repository.split("/")
    if repository != repository.lower():
        return "a repository's name cannot have capitals"
    if len(repository) > 255 or len(label_of(tag)) > 128:
        return "a repository's name has at most 255 characters, and a tag at most 128"
    if host == "docker.io" and (len(path) != 2 or path[0] == "library"):
        return "a repository on Docker Hub is NAMESPACE/NAME"
    return None
