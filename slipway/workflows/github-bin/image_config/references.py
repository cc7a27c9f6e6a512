"""Image references, as Docker reads them."""

import re

_PATH = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(rf"(?:[A-Za-z0-9.-]+(?::\d+)?/)?{_PATH}(?:/{_PATH})*(?::\w[\w.-]{{0,127}})?", re.ASCII)
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


def full_reference(reference: str) -> str:
    """Return one spelling for `python`, `library/python:latest` and `docker.io/python`."""
    path = re.sub(r"^(index\.|registry-1\.)?docker\.io/", "", reference)
    host, slash, _ = path.partition("/")
    if not slash:
        path = f"docker.io/library/{path}"
    elif not re.search(r"[.:]|^localhost$", host):
        path = f"docker.io/{path}"
    return path if ":" in path.rpartition("/")[2] else f"{path}:latest"


def repository_of(reference: str) -> str:
    """Return docker.io/acme/app for acme/app:1.0."""
    return full_reference(reference).rpartition(":")[0]


def registry_of(reference: str) -> str:
    """Return docker.io for acme/app:1.0."""
    return full_reference(reference).partition("/")[0]


def label_of(reference: str) -> str:
    """Return 1.0 for acme/app:1.0."""
    return full_reference(reference).rpartition(":")[2]


def placeholders(tag: str) -> set[str]:
    return set(_PLACEHOLDER.findall(tag))


def for_version(tag: str, version: str) -> str:
    """Replace {version}, {major} and {minor}, which for 1.2.3rc1 are 1.2.3rc1, 1 and 2."""
    major, minor, *_ = re.findall(r"\d+", version)
    values = {"version": version, "major": major, "minor": minor}
    return _PLACEHOLDER.sub(lambda found: values[found[1]], tag)


def why_invalid(tag: str) -> str | None:
    """Return why this cannot be one of TAGS, as the end of a sentence."""
    if not placeholders(tag) <= {"version", "major", "minor"} or re.search(r"\{\{|\$\{", tag):
        return "has a placeholder other than {version}, {major} and {minor}"
    if placeholders(repository_of(tag)):
        return "has a placeholder before the colon. Only the tag itself can hold one"
    return None if _REFERENCE.fullmatch(for_version(tag, "1.0")) else "is not a reference such as acme/app:1.0"
