"""The files that a pull request or a push changes, and GitHub's path filters."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


def matches(patterns: Sequence[str], paths: Iterable[str]) -> bool:
    """Return whether the filter selects any of the paths. For each path, the last pattern that matches it decides."""
    rules = [(_regex(pattern.removeprefix("!")), not pattern.startswith("!")) for pattern in reversed(patterns)]
    return any(next((wanted for regex, wanted in rules if regex.fullmatch(path)), False) for path in paths)


def _regex(pattern: str) -> re.Pattern[str]:
    def translate(part: str) -> str:
        if part in _WILDCARDS:
            return _WILDCARDS[part]
        return part if part[0] in "[?+" else re.escape(part[-1])

    parts = re.findall(r"(?<![^/])\*\*/|\*\*|\[[^]]+\]|\\?.", pattern)
    return re.compile("".join(map(translate, parts)), re.DOTALL)


def differing(commits: str) -> list[str] | None:
    """Return the paths that differ, with both ends of each rename, or None if git does not have these commits.

    This asks git because GitHub's API lists no more than 3,000 files.
    """
    # By default, `ignore = all` in .gitmodules would hide a submodule's new commit.
    argv = ["git", "diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", commits, "--"]
    done = subprocess.run(argv, stdout=subprocess.PIPE)
    return None if done.returncode else os.fsdecode(done.stdout).split("\0")[:-1]


def fetch(commit: str) -> None:
    """Get a commit without checking it out. In a private repo this fails, and `differing` then has no answer."""
    subprocess.run(["git", "fetch", "--quiet", "--no-tags", "origin", commit])


def brought(head: str, base: str, protected: Sequence[str]) -> list[str] | None:
    """Return what a pull request would bring to its base if that is protected, or else to the default branch.

    It can be pointed at another base, and take its gates along. Until its next push, GitHub may also go on merging it
    into the old base. The default branch is the first of `protected`.
    """
    return differing(f"origin/{base if matches(protected, [base]) else protected[0]}...{head}")


def in_pull_request(base: str) -> list[str] | None:
    if os.environ.get("GITHUB_REF", "").startswith("refs/pull/"):
        # The event's base can lag the one that was merged, and others' changes would then count as this one's.
        base = "HEAD^1"
    return differing(f"{base}...HEAD")
