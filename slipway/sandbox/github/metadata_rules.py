"""The rules on what a commit says and holds, and on what a new branch is called."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from .model import Json, Repo

METADATA_RULES = {"branch_name_pattern", "commit_message_pattern", "file_path_restriction"}


def metadata_violations(repo: Repo, kind: str, parameters: Json, ref: str, old: str | None, new: str) -> Iterator[str]:
    """Of a new branch, only the commits that no other branch has are judged."""
    git = repo.git
    if kind == "branch_name_pattern":
        if old is None and not _passes(parameters, ref.removeprefix("refs/heads/")):
            yield "Branch name must match a given pattern."
        return
    base = old or git.merge_base(new, git.branches.get(repo.default_branch, new))
    if kind == "commit_message_pattern":
        if not all(_passes(parameters, git.commit(sha).message.decode()) for sha in git.history(new, base)):
            yield "Commit message must match a given pattern."
    elif any(
        fnmatchcase(path, glob) for path in git.changes(base, new) for glob in parameters["restricted_file_paths"]
    ):
        yield "File path is restricted."


def _passes(parameters: Json, text: str) -> bool:
    pattern = parameters["pattern"]
    found = {
        "starts_with": lambda: text.startswith(pattern),
        "ends_with": lambda: text.endswith(pattern),
        "contains": lambda: pattern in text,
        "regex": lambda: bool(re.search(pattern, text)),
    }[parameters["operator"]]()
    return bool(found != parameters.get("negate", False))
