"""The example library, which the sandbox puts into a repo named `trainer` so that there is something to rehearse."""

from pathlib import Path

from slipway.spec import Stack
from slipway.spec.library import PATH, read_library, terms
from slipway.spec.problems import SpecError

from .github import Control

KEY = "trainer"

_IN_WHEEL = Path(__file__).with_name("trainer")
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "examples" / "trainer"

STARTER = b"""\
quality: {python: ["3.12"]}
tests:
  cpu:
    image: python:3.12-slim
    run: pip install . pytest && pytest -m 'not gpu'
"""
"""Legs for a stack that lacks the example's images or pools, as one from `slipway init` does."""


def files() -> dict[str, bytes]:
    """Return the library's code by its path in the repo, without what Python and its tools leave behind."""
    paths = (path.relative_to(FOLDER) for path in sorted(FOLDER.rglob("*")) if path.is_file())
    return {
        path.as_posix(): (FOLDER / path).read_bytes()
        for path in paths
        if path.as_posix() != PATH
        and not any(part.endswith(("__pycache__", "_cache", ".egg-info")) for part in path.parts)
    }


def own_legs(stack: Stack) -> bytes:
    """Return the library's own slipway.yaml if this stack allows all that it asks for, or else the starter."""
    legs = (FOLDER / PATH).read_bytes()
    try:
        read_library(legs, terms(stack, KEY))
    except SpecError:
        return STARTER
    return legs


def seed(hub: Control, stack: Stack) -> None:
    """Commit the library to each named branch that has no code yet. The stack must have been applied."""
    if KEY not in stack.repos:
        return
    repo, library = stack.full_name(KEY), files()
    scripts = [path for path in library if path.endswith(".sh")]
    for branch in stack.repos[KEY].branches:
        present = hub.files(repo, branch)
        if all(path.startswith(".github/") or path == "README.md" for path in present):
            legs = {PATH: own_legs(stack)} if stack.repos[KEY].grants and PATH not in present else {}
            hub.commit(repo, branch, library | legs, message="Add the example library", executable=scripts)
