"""Commits and comparisons."""

from flask import Blueprint, Response, request

from .. import views
from ..errors import Refusal, not_found
from ..model import Json, Repo
from ..web import R, current_repo, paginate

blueprint = Blueprint("commits", __name__)


def resolve(repo: Repo, ref: str, status: int = 422) -> str:
    sha = repo.git.resolve(repo.default_branch if ref == "HEAD" else ref)
    if sha is None:
        raise Refusal(status, f"No commit found for SHA: {ref}")
    return sha


def _first_parent(repo: Repo, sha: str) -> str | None:
    return next(iter(repo.git.parents(sha)), None)


@blueprint.get(f"{R}/commits")
def list_commits() -> Response:
    repo, path = current_repo("contents"), request.args.get("path", "").strip("/")
    if not repo.git.refs:
        raise Refusal(409, "Git Repository is empty.")

    def touches(sha: str) -> bool:
        return any(f"{name}/".startswith(f"{path}/") for name in repo.git.changes(_first_parent(repo, sha), sha))

    history = repo.git.history(resolve(repo, request.args.get("sha", "HEAD"), 404))
    return paginate(views.commit(repo, sha) for sha in history if not path or touches(sha))


@blueprint.get(f"{R}/commits/<path:ref>")
def get_commit(ref: str) -> Json:
    repo = current_repo("contents")
    sha = resolve(repo, ref)
    return {**views.commit(repo, sha), "files": views.changed_files(repo, _first_parent(repo, sha), sha)}


@blueprint.get(f"{R}/compare/<path:pair>")
def compare(pair: str) -> Json:
    repo = current_repo("contents")
    base, head = (resolve(repo, ref, 404) for ref in pair.partition("...")[::2])
    ancestor = repo.git.merge_base(base, head)
    if ancestor is None:
        raise not_found("No common ancestor between the two commits.")
    ahead, behind = list(repo.git.history(head, base)), list(repo.git.history(base, head))
    status = ("diverged" if behind else "ahead") if ahead else "behind" if behind else "identical"
    return {
        "url": views.repo_url(repo, f"/compare/{pair}"),
        **views.links(views.html_url(repo, f"/compare/{pair}"), "html permalink diff patch"),
        "base_commit": views.commit(repo, base),
        "merge_base_commit": views.commit(repo, ancestor),
        "status": status,
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "commits": [views.commit(repo, sha) for sha in reversed(ahead)],
        "files": views.changed_files(repo, ancestor, head)[:300],
    }
