"""The one way that a ref moves, whether by the REST API, a merge or a push."""

import time

from dulwich.refs import Ref, check_ref_format

from .access import may_write_workflows
from .errors import Refusal
from .model import Actor, Repo
from .protection import Change, ruleset_violations, violations


class WorkflowRefusal(Refusal):
    def __init__(self, actor: Actor, path: str) -> None:
        who, what = ("a GitHub App", "`workflows` permission") if actor.app else ("a token", "`workflow` scope")
        super().__init__(403, f"refusing to allow {who} to create or update workflow `{path}` without {what}")


def check(actor: Actor, repo: Repo, change: Change, status: int) -> None:
    """Raise what GitHub would. Each route has its own `status` for a broken rule."""
    if change.new is None and change.ref == f"refs/heads/{repo.default_branch}":
        raise Refusal(422, "Cannot delete the default branch")
    if change.old is None and not _can_name(repo, change.ref):
        raise Refusal(422, f"{change.ref} is not a valid ref name.")
    if not may_write_workflows(actor) and (path := _new_workflow(repo, change)):
        raise WorkflowRefusal(actor, path)
    _refuse_if_any(violations(actor, repo, change), status)


def check_rename(actor: Actor, repo: Repo, old: str, new: str) -> None:
    """Rulesets see a rename as a deletion and a creation. Classic protection moves with the branch."""
    sha = repo.git.refs[old]
    check(actor, repo, Change(new, None, sha), 422)
    _refuse_if_any(ruleset_violations(actor, repo, Change(old, sha, None)), 422)


def move(repo: Repo, ref: str, sha: str | None) -> None:
    """Move a ref without any check. An empty repo's first branch becomes its default."""
    if ref.startswith("refs/heads/") and not repo.git.branches:
        repo.set_default_branch(ref.removeprefix("refs/heads/"))
    repo.git.set_ref(ref, sha)
    repo.moved_at[ref] = time.monotonic()


def apply(actor: Actor, repo: Repo, change: Change, status: int) -> None:
    check(actor, repo, change, status)
    move(repo, change.ref, change.new)


def _refuse_if_any(broken: list[str], status: int) -> None:
    if broken:
        raise Refusal(status, "\n\n".join(["Repository rule violations found", *broken]))


def _can_name(repo: Repo, ref: str) -> bool:
    clash = any(other.startswith(f"{ref}/") or ref.startswith(f"{other}/") for other in repo.git.refs)
    return ref.startswith(("refs/heads/", "refs/tags/")) and check_ref_format(Ref(ref.encode())) and not clash


def _new_workflow(repo: Repo, change: Change) -> str | None:
    """Return a workflow file that the change writes, unless another branch has that very file already."""
    old, new = (repo.git.resolve(sha) if sha else None for sha in (change.old, change.new))
    if new is None:
        return None
    elsewhere = [repo.git.files(sha) for sha in repo.git.branches.values()]
    for path, entry in repo.git.changes(old, new).items():
        if path.startswith(".github/workflows/") and not (entry and any(f.get(path) == entry for f in elsewhere)):
            return path
    return None
