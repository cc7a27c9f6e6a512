"""The example library, which the sandbox puts into a repo named `trainer` so that there is something to rehearse."""

from pathlib import Path

from slipway.spec import Stack

from .github import Control

KEY = "trainer"

_IN_WHEEL = Path(__file__).with_name("trainer")
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "examples" / "trainer"


def files() -> dict[str, bytes]:
    """Return the library's files by their path in the repo, without what Python and its tools leave behind."""
    paths = (path.relative_to(FOLDER) for path in sorted(FOLDER.rglob("*")) if path.is_file())
    return {
        path.as_posix(): (FOLDER / path).read_bytes()
        for path in paths
        if not any(part.endswith(("__pycache__", "_cache", ".egg-info")) for part in path.parts)
    }


def seed(hub: Control, stack: Stack) -> None:
    """Commit the library to each named branch that has no code yet. The stack must have been applied."""
    if KEY not in stack.repos:
        return
    repo, library = stack.full_name(KEY), files()
    scripts = [path for path in library if path.endswith(".sh")]
    for branch in stack.repos[KEY].branches:
        if all(path.startswith(".github/") or path == "README.md" for path in hub.files(repo, branch)):
            hub.commit(repo, branch, library, message="Add the example library", executable=scripts)
