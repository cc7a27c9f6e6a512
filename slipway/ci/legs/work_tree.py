"""Copies a developer's checkout into what a job would check out if all of their work were pushed."""

import os
import shutil
import subprocess
from pathlib import Path

from slipway.errors import UserError

from ..settings import PATH

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""In a git hook, these would lead every command back to the original."""


def copy(checkout: Path, target: Path) -> tuple[str, str]:
    """Copy the history, and every file that git does not ignore. Return the ref, if there is one, and the commit."""
    commit = _git(checkout, "rev-parse", "HEAD").strip()
    branch = _git(checkout, "branch", "--show-current").strip()
    # With hard links, a change to the mode of the copy's files would change the original's.
    _git(checkout, "clone", "--quiet", "--no-hardlinks", "--no-checkout", ".", str(target))
    _git(target, "fetch", "--quiet", "--update-shallow", "origin", "+refs/remotes/*:refs/remotes/*")
    _git(target, "config", "remote.origin.pushurl", os.devnull)  # A job's checkout cannot push either.
    _git(target, "read-tree", "HEAD")
    _copy_files(checkout, target)
    shutil.copyfile(checkout / PATH, target / PATH)  # Many a .gitignore has *.lock.
    _git(target, "add", "--all")
    return branch and f"refs/heads/{branch}", commit


def _copy_files(source: Path, target: Path) -> None:
    listed = _git(source, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]
    for name in dict.fromkeys(listed):
        file = source / name
        if file.is_symlink() or file.is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target / name, follow_symlinks=False)
        elif (file / ".git").exists():  # A submodule.
            _copy_files(file, target / name)


def _git(folder: Path, *arguments: str) -> str:
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    done = subprocess.run(["git", *arguments], cwd=folder, env=env, capture_output=True)
    if done.returncode:
        raise UserError(
            f"{folder}: `git {arguments[0]}` failed: {done.stderr.decode(errors='replace').strip()}\n"
            "Run this at the top of a git checkout that has a commit."
        )
    return os.fsdecode(done.stdout)
