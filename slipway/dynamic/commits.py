"""Writes any number of files to a branch in one commit."""

import base64
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from slipway.errors import UserError
from slipway.observe.github.api import GRANT, GitHubError
from slipway.observe.github.commits import Changes, Head, LiveBranch, patiently
from slipway.observe.github.edits import Edit

_FILE, _EXECUTABLE = "100644", "100755"
# GitHub answers 422 both to these, which pass, and to a broken rule.
_LOST_A_RACE = re.compile(r"not a fast.forward|Reference cannot be updated|(Object|SHA) does not exist")


class RulesError(UserError):
    """The branch's protection, or a ruleset, refuses the commit."""

    def __init__(self, branch: LiveBranch, reason: str) -> None:
        rules = f"github.com/{branch.api.owner}/{branch.repository}/rules"
        super().__init__(
            f"GitHub refuses the commit to {branch}: {' '.join(reason.split())}\n"
            f"Let the App that deploys always bypass that ruleset, which may be the organization's ({rules} lists "
            "them), or delete the branch's classic protection. Then run `pulumi up` again"
        )


def push(branch: LiveBranch, edit: Edit, last_commit: str | None = None) -> str | None:
    """Make the branch hold what is wanted, and return the commit that did so, or None if it held that already.

    The branch is never forced. If a push lands meanwhile, the commit is made again on top of it. `last_commit` is the
    one that was pushed before, by which a read that lags is known.
    """
    for _ in patiently():
        head = existing_head(branch, edit.paths, last_commit)
        if not (changes := edit.changes(branch, head)):
            return None
        try:
            commit = create_commit(branch, head, changes)
            move(branch, commit)
        except GitHubError as error:
            if not _LOST_A_RACE.search(error.reason):
                raise
        else:
            return commit
    raise UserError(f"{branch} moved each time that the commit was ready. Run `pulumi up` again")


def existing_head(branch: LiveBranch, paths: Collection[str], last_commit: str | None) -> Head:
    if head := branch.head_since(last_commit, paths):
        return head
    raise UserError(f"there is no branch {branch}. If it was deleted or renamed by hand, run `pulumi up --refresh`")


def create_commit(branch: LiveBranch, head: Head, changes: Changes) -> str:
    """Make a commit on top of `head`, and move no branch. GitHub signs it, because the request names no author."""
    try:
        entries = [_entry(branch, head, path, changes.contents[path]) for path in changes.paths]
        tree = branch.api.call("POST", f"{branch.repo_path}/git/trees", json={"base_tree": head.tree, "tree": entries})
    except GitHubError as error:
        if error.status == 404 or "not accessible" in error.reason:
            needs = "The App needs write access to Contents and, for files in .github/workflows, to Workflows"
            raise UserError(f"cannot write to {branch} ({error.reason}). {needs}. {GRANT}") from None
        raise
    commit = {"message": changes.message, "tree": tree["sha"], "parents": [head.commit]}
    return str(branch.api.call("POST", f"{branch.repo_path}/git/commits", json=commit)["sha"])


def move(branch: LiveBranch, commit: str, *, force: bool = False) -> None:
    """Point the branch at a commit. After a lost reply the client sends this again, which changes nothing."""
    with _explaining_rules(branch):
        ref = f"{branch.repo_path}/git/refs/heads/{quote(branch.name)}"
        branch.api.call("PATCH", ref, json={"sha": commit, "force": force})


def reset(branch: LiveBranch, commit: str) -> None:
    """Make a branch at this commit, or force it there if it exists."""
    with _explaining_rules(branch):
        try:
            ref = {"ref": f"refs/heads/{branch.name}", "sha": commit}
            branch.api.call("POST", f"{branch.repo_path}/git/refs", json=ref)
        except GitHubError as error:
            if "already exists" not in error.reason:
                raise
            move(branch, commit, force=True)


@contextmanager
def _explaining_rules(branch: LiveBranch) -> Iterator[None]:
    try:
        yield
    except GitHubError as error:
        if error.status in (409, 422) and not _LOST_A_RACE.search(error.reason):
            raise RulesError(branch, error.reason) from None
        raise


def _entry(branch: LiveBranch, head: Head, path: str, data: bytes | None) -> dict[str, Any]:
    is_executable = path in head.blobs and head.blobs[path].mode == _EXECUTABLE
    entry = {"path": path, "type": "blob", "mode": _EXECUTABLE if is_executable else _FILE}
    try:
        return entry | ({"sha": None} if data is None else {"content": data.decode()})
    except UnicodeDecodeError as error:  # The repo's own part of a file may be in another encoding.
        blob = {"content": base64.b64encode(error.object).decode(), "encoding": "base64"}
        return entry | {"sha": branch.api.call("POST", f"{branch.repo_path}/git/blobs", json=blob)["sha"]}
