"""Fills a repo from a checkout on this machine. GitHub has no such route."""

import subprocess

from flask import Blueprint, g

from .. import refs
from ..model import Actor, Json, Repo
from ..web import R, body, current_org, world

blueprint = Blueprint("checkouts", __name__, url_prefix="/_control")


@blueprint.put(f"{R}/checkout")
def take_checkout() -> Json:
    """The commit that is checked out becomes the default branch. The other local branches and the tags come too."""
    given, repo = body(), world().find_repo(f"{g.owner}/{g.name}")
    if repo is None:
        repo = world().add_repo(current_org(g.owner), g.name, given["visibility"])
        repo.settings["description"] = given["description"]
    default_branch = repo.default_branch if repo.git.branches else given["default_branch"]
    try:
        found = _fetch(repo, given["folder"])
    except subprocess.CalledProcessError as error:
        return {"problem": error.stderr.decode(errors="replace").strip()}
    found[f"refs/heads/{default_branch}"] = found.pop("HEAD")
    merged = {ref: _merged(repo, ref, sha) for ref, sha in found.items()}
    if conflicts := [ref.removeprefix("refs/heads/") for ref, sha in merged.items() if sha is None]:
        fix = "Run `slipway sandbox down`, and start again"
        return {"problem": f"{', '.join(conflicts)} has changed there in a way that does not merge. {fix}."}
    for ref, sha in merged.items():
        refs.move(repo, ref, sha)
    repo.set_default_branch(default_branch)
    return {"default_branch": default_branch}


def _fetch(repo: Repo, folder: str) -> dict[str, str]:
    """Copy the checkout's objects, and return the SHA of each of its refs."""
    listing = repo.git.run("ls-remote", folder, "HEAD", "refs/heads/*", "refs/tags/*").decode()
    pairs = (line.split("\t") for line in listing.splitlines())
    found = {ref: sha for sha, ref in pairs if ref == "HEAD" or ref.startswith(("refs/heads/", "refs/tags/"))}
    found = {ref: sha for ref, sha in found.items() if not ref.endswith("^{}")}
    options = ("--quiet", "--no-tags", "--no-auto-gc", "--update-shallow", "--stdin")
    repo.git.run("fetch", *options, folder, stdin="\n".join(found).encode())
    return found


def _merged(repo: Repo, ref: str, new: str) -> str | None:
    """Return where the ref should point, keeping what was committed in the sandbox. None is a conflict."""
    old = repo.git.refs.get(ref)
    if old is None or ref.startswith("refs/tags/"):
        return new
    base = repo.git.merge_base(old, new)
    if base in (old, new):
        return new if base == old else old
    changes = repo.git.merge(old, new) if base else None
    if changes is None:
        return None
    return repo.git.add_commit([old, new], changes, "Merge the checkout", Actor("sandbox").signature)
