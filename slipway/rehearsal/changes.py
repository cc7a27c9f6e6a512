"""Commits, tags and pull requests in the sandbox's GitHub, and the events that they cause."""

import os
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from slipway.errors import UserError
from slipway.marks import CODE_OWNERS
from slipway.observe.github import code_owners
from slipway.sandbox import lending
from slipway.sandbox.environment import ADMIN

from .event import Event
from .repo import SandboxRepo

Files = Mapping[str, str | bytes | Path | None]
"""What to write at each path. None deletes it."""

OUTSIDER = "outsider"

_NO_COMMIT = "0" * 40


class Gitlink(str):
    """In `Files`, the commit of a submodule."""


def push(repo: SandboxRepo, branch: str, files: Files) -> Event:
    """Commit as if a pull request had been merged, without checking the branch's rules."""
    before = repo.head(f"refs/heads/{branch}") or _NO_COMMIT
    old = repo.box.github.files(repo.name, repo.default_branch if before == _NO_COMMIT else before)
    ref, sha = f"refs/heads/{branch}", _commit(repo, repo.name, branch, files)
    new = repo.box.github.files(repo.name, sha)
    changed = tuple(path for path in files if old.get(path) != new.get(path))
    return Event("push", ref, sha, ADMIN, {"ref": ref, "before": before, "after": sha}, changed=changed)


def with_branch(repo: SandboxRepo, name: str) -> str:
    """Start the branch from the default one, unless it is there. Return its name."""
    if not repo.head(ref := f"refs/heads/{name}"):
        _ask(repo, ADMIN, "POST", f"{repo.name}/git/refs", ref=ref, sha=repo.branch(repo.default_branch))
    return name


def tag(repo: SandboxRepo, name: str, branch: str) -> Event:
    ref, sha = f"refs/tags/{name}", repo.branch(branch)
    if not (before := repo.head(ref)):
        _ask(repo, ADMIN, "POST", f"{repo.name}/git/refs", ref=ref, sha=sha)
    elif before != sha:
        _ask(repo, ADMIN, "PATCH", f"{repo.name}/git/{ref}", sha=sha, force=True)
    return Event("push", ref, sha, ADMIN, {"ref": ref, "before": before or _NO_COMMIT, "after": sha})


def open_pull_request(
    repo: SandboxRepo, files: Files, base: str, fork: bool, draft: bool, labels: Sequence[str]
) -> list[Event]:
    author = OUTSIDER if fork else ADMIN
    source = _fork(repo) if fork else repo.name
    branch = f"rehearsal-{uuid.uuid4().hex[:8]}"
    _ask(repo, author, "POST", f"{source}/git/refs", ref=f"refs/heads/{branch}", sha=repo.branch(base))
    _commit(repo, source, branch, files)
    head = f"{source.partition('/')[0]}:{branch}"
    pull = _ask(repo, author, "POST", f"{repo.name}/pulls", title="A rehearsal", head=head, base=base, draft=draft)
    if labels:
        _set_labels(repo, pull["number"], labels)
    return _pull_request_events(repo, pull["number"], "opened")


def add_commit(repo: SandboxRepo, number: int, files: Files) -> list[Event]:
    head = repo.get(f"/pulls/{number}")["head"]
    _commit(repo, head["repo"]["full_name"], head["ref"], files)
    return _pull_request_events(repo, number, "synchronize")


def label(repo: SandboxRepo, number: int, name: str, present: bool) -> list[Event]:
    """An admin adds the label, or removes it."""
    others = [each["name"] for each in repo.get(f"/pulls/{number}")["labels"] if each["name"] != name]
    _set_labels(repo, number, [*others, name] if present else others)
    events = _pull_request_events(repo, number, "labeled" if present else "unlabeled", label={"name": name})
    return [replace(event, actor=ADMIN) for event in events]


def set_draft(repo: SandboxRepo, number: int, draft: bool) -> list[Event]:
    repo.box.github.call("PUT", f"/repos/{repo.name}/pulls/{number}/draft", json={"draft": draft})
    return _pull_request_events(repo, number, "converted_to_draft" if draft else "ready_for_review")


def retitle(repo: SandboxRepo, number: int, title: str) -> list[Event]:
    before = repo.get(f"/pulls/{number}")["title"]
    _ask(repo, ADMIN, "PATCH", f"{repo.name}/pulls/{number}", title=title)
    return _pull_request_events(repo, number, "edited", changes={"title": {"from": before}})


def retarget(repo: SandboxRepo, number: int, base: str) -> list[Event]:
    before = repo.get(f"/pulls/{number}")["base"]
    _ask(repo, ADMIN, "PATCH", f"{repo.name}/pulls/{number}", base=base)
    changes = {"base": {key: {"from": before[key]} for key in ("ref", "sha")}}
    return _pull_request_events(repo, number, "edited", changes=changes)


def close(repo: SandboxRepo, number: int) -> list[Event]:
    _ask(repo, ADMIN, "PATCH", f"{repo.name}/pulls/{number}", state="closed")
    return _pull_request_events(repo, number, "closed")


def _set_labels(repo: SandboxRepo, number: int, labels: Sequence[str]) -> None:
    _ask(repo, ADMIN, "PATCH", f"{repo.name}/issues/{number}", labels=list(labels))


def _pull_request_events(repo: SandboxRepo, number: int, action: str, **more: object) -> list[Event]:
    pull = repo.get(f"/pulls/{number}")
    source = pull["head"]["repo"]["full_name"]
    event = Event(
        "pull_request",
        f"refs/pull/{number}/merge",
        pull["merge_commit_sha"],
        pull["user"]["login"],
        {"action": action, "number": number, "pull_request": pull, **more},
        base=pull["base"]["ref"],
        changed=tuple(each["filename"] for each in repo.every(f"/pulls/{number}/files")),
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


def from_checkout(repo: SandboxRepo, folder: Path, branch: str) -> Files:
    """Return the change that makes a branch hold a work tree's files, committed or not.

    Slipway's own files stay, and so do its lines of CODEOWNERS. As on GitHub, LFS files and submodules are pointers.
    """
    argv = ["git", "-C", str(folder), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listing = subprocess.run(argv, capture_output=True)
    if listing.returncode:
        raise UserError(f"{folder} is not a git checkout: {listing.stderr.decode(errors='replace').strip()}")
    own = {name: folder / name for name in os.fsdecode(listing.stdout).split("\0") if (folder / name).is_file()}
    present, managed = repo.box.github.files(repo.name, repo.branch(branch)), {*repo.managed_files()} - {CODE_OWNERS}
    ours = code_owners.lines_in_force({path: present[path] for path in code_owners.PLACES if path in present})
    theirs = {path: own[path].read_bytes() for path in code_owners.PLACES if path in own}
    pointers = lending.lend(folder, repo.git_dir, f"{repo.box.urls.github}/{repo.name}.git")
    links = {path: Gitlink(commit) for path, commit in lending.gitlinks(folder).items()}
    change: Files = {
        **dict.fromkeys(present),
        **own,
        **pointers,
        **links,
        **code_owners.with_lines(theirs, ours or b""),
    }
    return {name: content for name, content in change.items() if name not in managed}


def _commit(repo: SandboxRepo, name: str, branch: str, files: Files) -> str:
    contents = {path: each.read_bytes() if isinstance(each, Path) else each for path, each in files.items()}
    executable = [
        path
        for path, each in files.items()
        if (os.access(each, os.X_OK) if isinstance(each, Path) else each and each[:2] in ("#!", b"#!"))
    ]
    gitlinks = [path for path, each in files.items() if isinstance(each, Gitlink)]
    # Without the branch's name, the same change made twice in a second would be one commit, with the checks of both.
    return repo.box.github.commit(name, branch, contents, f"Rehearse a change on {branch}", executable, gitlinks)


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
