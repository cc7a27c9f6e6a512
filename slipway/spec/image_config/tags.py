"""An entry's TAGS: their placeholders, and whether they can be pushed, as far as that is known without a registry."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..image_names import DOCKER_HUB, full_reference, locate, repository_of
from .image import Image

_WORD = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(rf"(?:[A-Za-z0-9.-]+(?::\d+)?/)?{_WORD}(?:/{_WORD})*(?::\w[\w.-]{{0,127}})?", re.ASCII)
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


def placeholders(tag: str) -> set[str]:
    return set(_PLACEHOLDER.findall(tag))


def for_version(tag: str, version: str) -> str:
    """Replace {version}, {major} and {minor}, which for 1.2.3rc1 are 1.2.3rc1, 1 and 2."""
    major, minor, *_ = re.findall(r"\d+", version)
    return _PLACEHOLDER.sub(lambda found: {"version": version, "major": major, "minor": minor}[found[1]], tag)


def tags_for(image: Image, version: str) -> dict[str, str]:
    """Return each of TAGS as it was typed, by its full reference. With no version, those that need one are left out."""
    return {
        full_reference(for_version(tag, version) if placeholders(tag) else tag): tag
        for tag in image.tags
        if version or not placeholders(tag)
    }


def why_invalid(tag: str) -> str | None:
    """Return why this cannot be one of TAGS, as the end of a sentence."""
    if not placeholders(tag) <= {"version", "major", "minor"} or re.search(r"\{\{|\$\{", tag):
        return "has a placeholder other than {version}, {major} and {minor}"
    if placeholders(repository_of(tag)):
        return "has a placeholder before the colon. Only the tag itself can hold one"
    return None if _REFERENCE.fullmatch(for_version(tag, "1.0")) else "is not a reference such as acme/app:1.0"


def is_allowed(tag: str, patterns: Iterable[str]) -> bool:
    """The patterns are globs over repositories, such as ghcr.io/acme/*."""
    return any(fnmatchcase(repository_of(tag), pattern) for pattern in patterns)


def why_registry_refuses(tag: str) -> str | None:
    """Return why the registry will refuse the reference, or None."""
    repository, label = locate(tag)
    host, *path = repository.split("/")
    if repository != repository.lower():
        return "a repository's name cannot have capitals"
    if len(repository) > 255 or len(label) > 128:
        return "a repository's name has at most 255 characters, and a tag at most 128"
    if host == DOCKER_HUB and (len(path) != 2 or path[0] == "library"):
        return "a repository on Docker Hub is NAMESPACE/NAME"
    return None
