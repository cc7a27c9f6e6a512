"""Files. Each write is one commit."""

import base64
import binascii
from urllib.parse import quote

from flask import Blueprint, Response, jsonify, request

from .. import refs, views
from ..errors import Refusal, not_found
from ..git import FILE, SYMLINK, Entry
from ..model import Json, Repo
from ..protection import Change
from ..web import R, actor, body, current_repo, lookup, visit

blueprint = Blueprint("contents", __name__)


def _describe(repo: Repo, ref: str, path: str, sha: str, kind: str = "file", size: int = 0) -> Json:
    url = views.repo_url(repo, f"/contents/{quote(path)}?ref={quote(ref)}")
    git, html = views.repo_url(repo, f"/git/blobs/{sha}"), views.html_url(repo, f"/blob/{ref}/{quote(path)}")
    return {
        "type": kind,
        "name": path.rpartition("/")[2],
        "path": path,
        "sha": sha,
        "size": size,
        "url": url,
        "git_url": git,
        "html_url": html,
        "download_url": None if kind == "dir" else views.html_url(repo, f"/raw/{ref}/{quote(path)}"),
        "_links": {"self": url, "git": git, "html": html},
    }


def _listing(repo: Repo, ref: str, commit: str, folder: str) -> list[Json]:
    entries = repo.git.listing(commit, folder)
    if entries is None:
        raise not_found()
    files = repo.git.files(commit)
    return [
        _describe(repo, ref, path, entry.sha, "symlink" if entry.mode == SYMLINK else "file", len(repo.git.read(entry)))
        if path in files
        else _describe(repo, ref, path, entry.sha, "dir")
        for path, entry in entries.items()
    ]


@blueprint.get(f"{R}/contents")
@blueprint.get(f"{R}/contents/")
@blueprint.get(f"{R}/contents/<path:path>")
def read(path: str = "") -> Response:
    repo = current_repo("contents")
    ref = request.args.get("ref") or repo.default_branch
    commit = repo.git.resolve(ref)
    if commit is None:
        raise not_found(f"No commit found for the ref {ref}" if repo.git.refs else "This repository is empty.")
    entry = repo.git.files(commit).get(path)
    if entry is None:
        return jsonify(_listing(repo, ref, commit, path.rstrip("/")))
    data = repo.git.read(entry)
    if ".raw" in request.headers.get("Accept", ""):
        return Response(data, mimetype="application/vnd.github.raw")
    content = {"encoding": "base64", "content": base64.encodebytes(data).decode()}
    return jsonify({**_describe(repo, ref, path, entry.sha, size=len(data)), **content})


def _head(repo: Repo, branch: str) -> str | None:
    """Return where the branch is; None in an empty repo, whose first file may go on any branch."""
    if not repo.git.refs:
        return None
    ref = f"refs/heads/{branch}"
    head = lookup(repo.git.refs, ref, f"Branch {branch} not found")
    # GitHub builds the commit on the head that it saw on arrival, so of two writes that overlap, one loses.
    if repo.moved_at.get(ref, 0) > visit().arrived:
        raise Refusal(409, f"{branch} is at {head} but expected another commit")
    return head


def _check_sha(path: str, current: Entry | None) -> None:
    if current and body("sha")["sha"] != current.sha:
        raise Refusal(409, f"{path} does not match {body()['sha']}")


def _commit(repo: Repo, branch: str, head: str | None, path: str, entry: Entry | None) -> Json:
    given = body("message")
    person = given.get("committer") or given.get("author")
    author = f"{person['name']} <{person['email']}>" if person else actor().signature
    parents = [head] if head else []
    sha = repo.git.add_commit(parents, {path: entry}, given["message"], author)
    try:
        refs.apply(actor(), repo, Change(f"refs/heads/{branch}", head, sha), 409)
    except refs.WorkflowRefusal:
        raise not_found() from None  # as misleading as GitHub's own answer
    return {
        **views.git_commit(repo, repo.git.commit(sha)),
        "sha": sha,
        "parents": [views.commit_link(repo, p) for p in parents],
    }


@blueprint.put(f"{R}/contents/<path:path>")
def write(path: str) -> tuple[Json, int]:
    repo, given = current_repo("contents", "write"), body("message", "content")
    branch = given.get("branch") or repo.default_branch
    head = _head(repo, branch)
    files = repo.git.files(head)
    if {"", ".", "..", ".git"} & {*path.split("/")}:
        raise Refusal(422, "path contains a malformed path component")
    if any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in files):
        raise Refusal(422, "A file and a folder cannot have one name.")
    current = files.get(path)
    _check_sha(path, current)
    try:
        data = base64.b64decode(given["content"].replace("\n", ""), validate=True)
    except binascii.Error:
        raise Refusal(422, "content is not valid Base64") from None
    entry = repo.git.add_blob(data, current.mode if current else FILE)
    commit = _commit(repo, branch, head, path, entry)
    return {
        "content": _describe(repo, branch, path, entry.sha, size=len(data)),
        "commit": commit,
    }, 200 if current else 201


@blueprint.delete(f"{R}/contents/<path:path>")
def delete(path: str) -> Json:
    repo = current_repo("contents", "write")
    branch = body("message", "sha").get("branch") or repo.default_branch
    head = _head(repo, branch)
    _check_sha(path, lookup(repo.git.files(head), path))
    return {"content": None, "commit": _commit(repo, branch, head, path, None)}
