"""Image references, as Docker reads them."""

import re

_PATH = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
REFERENCE = re.compile(rf"(?:[A-Za-z0-9.-]+(?::\d+)?/)?{_PATH}(?:/{_PATH})*(?::\w[\w.-]{{0,127}})?", re.ASCII)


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
