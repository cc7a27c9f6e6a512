"""Commits, tags and pull requests in the sandbox's GitHub, and the events that they cause."""

import os
import subprocess
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from slipway.errors import UserError
from slipway.sandbox.environment import ADMIN

from .event import Event
from .repo import SandboxRepo

Files = Mapping[str, str | bytes | Path | None]
"""What to write at each path. None deletes it."""

OUTSIDER = "outsider"

_NO_COMMIT = "0" * 40


def push(repo: SandboxRepo, branch: str, files: Files) -> Event:
    """As if a pull request had been merged: the branch's rules are not asked."""
    before = repo.head(f"refs/heads/{branch}") or _NO_COMMIT
    ref, sha = f"refs/heads/{branch}", _commit(repo, repo.name, branch, files)
    return Event("push", ref, sha, ADMIN, {"ref": ref, "before": before, "after": sha}, changed=tuple(files))


def tag(repo: SandboxRepo, name: str, branch: str) -> Event:
    ref, sha = f"refs/tags/{name}", repo.branch(branch)
    if not (before := repo.head(ref)):
        _ask(repo, ADMIN, "POST", f"{repo.name}/git/refs", ref=ref, sha=sha)
    elif before != sha:
        _ask(repo, ADMIN, "PATCH", f"{repo.name}/git/{ref}", sha=sha, force=True)
    return Event("push", ref, sha, ADMIN, {"ref": ref, "before": before or _NO_COMMIT, "after": sha})


def pull_request(repo: SandboxRepo, files: Files, base: str, fork: bool, number: int | None) -> list[Event]:
    """Opens a pull request, or adds a commit to the one with that number."""
    if number is None:
        author = OUTSIDER if fork else ADMIN
        source = _fork(repo) if fork else repo.name
        branch = f"rehearsal-{uuid.uuid4().hex[:8]}"
        _ask(repo, author, "POST", f"{source}/git/refs", ref=f"refs/heads/{branch}", sha=repo.branch(base))
        _commit(repo, source, branch, files)
        head = f"{source.partition('/')[0]}:{branch}"
        pull = _ask(repo, author, "POST", f"{repo.name}/pulls", title="A rehearsal", head=head, base=base)
    else:
        head_side = repo.get(f"/pulls/{number}")["head"]
        _commit(repo, head_side["repo"]["full_name"], head_side["ref"], files)
        pull = repo.get(f"/pulls/{number}")
    source = pull["head"]["repo"]["full_name"]
    event = Event(
        "pull_request",
        f"refs/pull/{pull['number']}/merge",
        pull["merge_commit_sha"],
        pull["user"]["login"],
        {"action": "opened" if number is None else "synchronize", "number": pull["number"], "pull_request": pull},
        base=pull["base"]["ref"],
        changed=tuple(each["filename"] for each in repo.every(f"/pulls/{pull['number']}/files")),
        fork=source if source != repo.name else None,
    )
    default = repo.default_branch
    return [event, replace(event, name="pull_request_target", ref=f"refs/heads/{default}", sha=repo.branch(default))]


def comment(repo: SandboxRepo, number: int, body: str, actor: str) -> Event:
    made = _ask(repo, actor, "POST", f"{repo.name}/issues/{number}/comments", body=body)
    payload = {"action": "created", "issue": repo.get(f"/issues/{number}"), "comment": made}
    return Event("issue_comment", f"refs/heads/{repo.default_branch}", repo.branch(repo.default_branch), actor, payload)


def merge_group(repo: SandboxRepo, files: Files, base: str) -> Event:
    base_sha = repo.branch(base)
    branch = f"gh-readonly-queue/{base}/pr-{uuid.uuid4().int % 10**6}-{base_sha}"
    _ask(repo, ADMIN, "POST", f"{repo.name}/git/refs", ref=f"refs/heads/{branch}", sha=base_sha)
    ref, sha = f"refs/heads/{branch}", _commit(repo, repo.name, branch, files)
    group = {"head_ref": ref, "head_sha": sha, "base_ref": f"refs/heads/{base}", "base_sha": base_sha}
    return Event("merge_group", ref, sha, ADMIN, {"action": "checks_requested", "merge_group": group}, base=base)


def from_checkout(repo: SandboxRepo, folder: Path, branch: str) -> dict[str, Path | None]:
    """The change that makes a branch hold a work tree's files, committed or not. Slipway's own files stay."""
    argv = ["git", "-C", str(folder), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.run(argv, capture_output=True)
    if listing.returncode:
        raise UserError(f"{folder} is not a git checkout: {listing.stderr.decode(errors='replace').strip()}")
    names = [name for name in os.fsdecode(listing.stdout).split("\0") if (folder / name).is_file()]
    change = dict.fromkeys(repo.box.github.files(repo.name, repo.branch(branch))) | {n: folder / n for n in names}
    managed = repo.managed_files()
    return {name: path for name, path in change.items() if name not in managed}


def _commit(repo: SandboxRepo, name: str, branch: str, files: Files) -> str:
    contents = {path: each.read_bytes() if isinstance(each, Path) else each for path, each in files.items()}
    executable = [
        path
        for path, each in files.items()
        if (os.access(each, os.X_OK) if isinstance(each, Path) else each and each[:2] in ("#!", b"#!"))
    ]
    return repo.box.github.commit(name, branch, contents, "Change something for a rehearsal", executable)


def _fork(repo: SandboxRepo) -> str:
    if repo.details["private"]:
        raise UserError(f"{repo.name} is not public, so an outsider cannot fork it.")
    return str(_ask(repo, OUTSIDER, "POST", f"{repo.name}/forks")["full_name"])


def _ask(repo: SandboxRepo, person: str, method: str, path: str, **body: object) -> Any:
    hub = repo.box.github
    with hub.api(hub.user_token(person)) as api:
        reply = api.request(method, f"/repos/{path}", json=body)
    if reply.is_error:
        raise UserError(f"GitHub would refuse {method} {path}: {reply.json()['message']}")
    return reply.json()
