"""Pull requests: opening, reviewing and merging under the base branch's rules."""

from dataclasses import dataclass, field

from flask import Blueprint, Response, request

from .. import access, refs, views
from ..errors import Refusal, invalid
from ..model import Actor, Json, Repo, timestamp
from ..protection import Change, Merged, violations
from ..web import R, actor, body, current_repo, lookup, paginate, world
from . import issues

blueprint = Blueprint("pulls", __name__)

_PULL = f"{R}/pulls/<int:number>"
_VERDICTS = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
_METHODS = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}


@dataclass
class Pull:
    issue: issues.Issue
    source: Repo
    branch: str
    base: str
    draft: bool = False
    head_sha: str = ""
    base_sha: str = ""
    merge_sha: str | None = None
    """The trial merge while it is open, and None on a conflict; afterwards, the real one."""
    merged_by: str | None = None
    reviews: list[Json] = field(default_factory=list)


@dataclass
class Pulls:
    by_number: dict[int, Pull] = field(default_factory=dict)


def sync_pulls(repo: Repo) -> dict[int, Pull]:
    """Bring open pull requests, and their refs, up to date with their branches."""
    pulls = repo.part(Pulls).by_number
    for number, pull in pulls.items():
        head, base = pull.source.git.branches.get(pull.branch), repo.git.branches.get(pull.base)
        if pull.issue.closed_at or (head, base) == (pull.head_sha, pull.base_sha):
            continue
        if head is None or base is None:
            pull.issue.closed_at = timestamp()
            continue
        pull.head_sha, pull.base_sha, pull.merge_sha = head, base, None
        repo.git.set_ref(f"refs/pull/{number}/head", head)
        if (changes := repo.git.merge(base, head)) is not None:
            pull.merge_sha = repo.git.add_commit(
                [base, head], changes, f"Merge {head} into {base}", Actor("GitHub").signature
            )
            repo.git.set_ref(f"refs/pull/{number}/merge", pull.merge_sha)
    return pulls


def retarget(repo: Repo, old: str, new: str) -> None:
    for pull in repo.part(Pulls).by_number.values():
        if pull.base == old:
            pull.base = new


def _change(repo: Repo, pull: Pull, result: str | None) -> Change:
    verdicts = {r["user"]["login"]: r["state"] for r in pull.reviews if r["state"] != "COMMENTED"}
    approvals = sum(state == "APPROVED" and access.has_role(login, repo, "push") for login, state in verdicts.items())
    return Change(f"refs/heads/{pull.base}", pull.base_sha, result, Merged(pull.head_sha, approvals))


def _files(repo: Repo, pull: Pull) -> list[Json]:
    return views.changed_files(repo, repo.git.merge_base(pull.base_sha, pull.head_sha), pull.head_sha)


def _side(repo: Repo, branch: str, sha: str) -> Json:
    login = repo.owner.login
    return {
        "label": f"{login}:{branch}",
        "ref": branch,
        "sha": sha,
        "repo": views.repository(repo),
        "user": views.user(login),
    }


def _summary(repo: Repo, pull: Pull) -> Json:
    issue = issues.view(repo, pull.issue)
    own = issue.pop("pull_request")
    names = "commits statuses review_comments review_comment"
    return {
        **{key: value for key, value in issue.items() if key not in ("events_url", "labels_url", "repository_url")},
        **own,
        **views.links(own["url"], names),
        "issue_url": issue["url"],
        "_links": {name: {"href": own["url"]} for name in (*names.split(), "self", "html", "issue", "comments")},
        "head": _side(pull.source, pull.branch, pull.head_sha),
        "base": _side(repo, pull.base, pull.base_sha),
        "merge_commit_sha": pull.merge_sha,
        "merged_at": pull.issue.closed_at if pull.merged_by else None,
        "auto_merge": None,
        "draft": pull.draft,
    }


def _view(repo: Repo, pull: Pull) -> Json:
    blocked = violations(Actor(), repo, _change(repo, pull, pull.base_sha))
    return {
        **_summary(repo, pull),
        **dict.fromkeys(("review_comments", "additions", "deletions"), 0),
        "merged": pull.merged_by is not None,
        "merged_by": views.user(pull.merged_by) if pull.merged_by else None,
        "mergeable": pull.merge_sha is not None,
        "mergeable_state": "dirty" if pull.merge_sha is None else "blocked" if blocked else "clean",
        "maintainer_can_modify": False,
        "commits": len(list(repo.git.history(pull.head_sha, pull.base_sha))),
        "changed_files": len(_files(repo, pull)),
    }


def _pull(number: int, permission: str = "pull_requests", level: str = "read") -> tuple[Repo, Pull]:
    repo = current_repo(permission, level)
    return repo, lookup(sync_pulls(repo), number)


def _branch(repo: Repo | None, name: str, key: str) -> str:
    if repo is None or name not in repo.git.branches:
        raise Refusal(422, "Validation Failed", {"resource": "PullRequest", "field": key, "code": "invalid"})
    return repo.git.branches[name]


@blueprint.post(f"{R}/pulls")
def create() -> tuple[Json, int]:
    repo, given = current_repo("pull_requests", "write"), body("title", "head", "base")
    login, _, branch = given["head"].rpartition(":")
    network = (other for other in world().repos.values() if repo is other or repo is other.parent)
    source = next((other for other in network if other.owner.login == (login or repo.owner.login)), None)
    head, base = _branch(source, branch, "head"), _branch(repo, given["base"], "base")
    assert source is not None
    if repo.git.merge_base(head, base) == head:
        raise invalid(f"No commits between {given['base']} and {branch}")
    pulls = sync_pulls(repo)
    if any(
        (p.source.id, p.branch, p.base, p.issue.state) == (source.id, branch, given["base"], "open")
        for p in pulls.values()
    ):
        raise invalid(f"A pull request already exists for {source.owner.login}:{branch}.")
    issue = issues.open_issue(repo, is_pull=True)
    pulls[issue.number] = Pull(issue, source, branch, given["base"], bool(given.get("draft")))
    return _view(repo, sync_pulls(repo)[issue.number]), 201


@blueprint.get(f"{R}/pulls")
def list_pulls() -> Response:
    repo = current_repo("pull_requests")
    wanted = (pull for pull in reversed(sync_pulls(repo).values()) if issues.in_wanted_state(pull.issue))
    pulls = ({key: value for key, value in _summary(repo, pull).items() if key != "comments"} for pull in wanted)
    base, head = request.args.get("base"), request.args.get("head")
    return paginate(p for p in pulls if base in (None, p["base"]["ref"]) and head in (None, p["head"]["label"]))


@blueprint.get(_PULL)
def get(number: int) -> Json:
    return _view(*_pull(number))


@blueprint.patch(_PULL)
def update(number: int) -> Json:
    repo, pull = _pull(number, level="write")
    base = body().get("base", pull.base)
    _branch(repo, base, "base")
    issues.edit(repo, pull.issue)
    pull.base = base
    return get(number)


@blueprint.get(f"{_PULL}/files")
def list_files(number: int) -> Response:
    return paginate(_files(*_pull(number))[:3000])


@blueprint.get(f"{_PULL}/reviews")
def list_reviews(number: int) -> Response:
    return paginate(_pull(number)[1].reviews)


@blueprint.post(f"{_PULL}/reviews")
def review(number: int) -> Json:
    (repo, pull), given = _pull(number, level="write"), body("event")
    if given["event"] not in _VERDICTS or (given["event"] != "COMMENT" and actor().login == pull.issue.author):
        raise Refusal(422, "Unprocessable Entity", "Review Can not approve your own pull request")
    url, page, review_id = (
        views.repo_url(repo, f"/pulls/{number}"),
        views.html_url(repo, f"/pull/{number}"),
        world().next_id(),
    )
    pull.reviews.append(
        {
            "id": review_id,
            "node_id": f"PRR_{review_id}",
            "html_url": page,
            "pull_request_url": url,
            "_links": {"html": {"href": page}, "pull_request": {"href": url}},
            "user": views.user(actor().login),
            "author_association": issues.association(repo, actor().login),
            "state": _VERDICTS[given["event"]],
            "body": given.get("body", ""),
            "commit_id": given.get("commit_id", pull.head_sha),
            "submitted_at": timestamp(),
        }
    )
    return pull.reviews[-1]


@blueprint.put(f"{_PULL}/merge")
def merge(number: int) -> Json:
    """A rebase lands as one commit, like a squash."""
    (repo, pull), method = _pull(number, "contents", "write"), body().get("merge_method", "merge")
    if pull.issue.closed_at or pull.merge_sha is None:
        raise Refusal(405, "Pull Request is not mergeable")
    if pull.draft:
        raise Refusal(405, "Pull Request is still a draft")
    if method not in _METHODS or not repo.settings.get(_METHODS[method], True):
        raise Refusal(405, f"The {method} method is not allowed on this repository.")
    if body().get("sha", pull.head_sha) != pull.head_sha:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    parents = [pull.base_sha, pull.head_sha] if method == "merge" else [pull.base_sha]
    changes = repo.git.changes(pull.base_sha, pull.merge_sha)
    sha = repo.git.add_commit(parents, changes, f"{pull.issue.title} (#{number})", actor().signature)
    refs.apply(actor(), repo, _change(repo, pull, sha), 405)
    pull.merge_sha, pull.merged_by, pull.issue.closed_at = sha, actor().login, timestamp()
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}
