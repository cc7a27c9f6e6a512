"""Refuses a branch that git could not create, and a new default branch that lacks the code."""

from collections.abc import Iterable
from urllib.parse import quote

from slipway.spec import Repo

from ..report import Report
from .context import RepoContext


def refuse_clashing_branches(spec: Repo, existing: Iterable[str], report: Report) -> None:
    """Git keeps branches as files in folders, so `release` and `release/1` cannot both exist."""
    taken = set(existing)
    for branch in (branch for branch in spec.branches if branch not in taken):
        if clashes := sorted(each for each in taken if each.startswith(f"{branch}/") or branch.startswith(f"{each}/")):
            is_folder = clashes[0].startswith(f"{branch}/")
            fix = f'Write "{branch}/**" to protect the branches under it' if is_folder else "Choose another name"
            key = "default_branch" if branch == spec.default_branch else "protect"
            report.refuse(f'git cannot create a branch "{branch}" beside "{clashes[0]}". {fix}', key)
        taken.add(branch)


def refuse_default_without_code(repo: RepoContext) -> None:
    """A branch that does not exist yet is cut from the default. One that exists may be far behind it."""
    live, old, new = repo.live, repo.live.default_branch, repo.spec.default_branch
    if new == old or new not in live.branches:
        return
    comparison = live.api.get(f"{live.path}/compare/{quote(new)}...{quote(old)}", per_page=1)
    if comparison is None:
        lacks = "shares no history with"
    elif code := [file["filename"] for file in comparison["files"] if not file["filename"].startswith(".github/")]:
        lacks = f"lacks changes, such as those to {code[0]}, of"
    else:
        return
    repo.report.refuse(
        f'"{new}" {lacks} the present default branch, "{old}". Merge {old} into it, or delete it so that it is cut '
        "afresh. If it should be the default as it is, make it so in GitHub's settings first",
        "default_branch",
    )
