"""Repos that leave the stack, and repos that were deleted on GitHub while the stack held them."""

import shlex

from slipway import names
from slipway.spec import Stack

from ..report import Report
from ..state import RepoState, StackState
from .api import GitHubApi
from .live import LiveRepo


def departing_keys(stack: Stack, state: StackState) -> list[str]:
    """Return the keys of the repos that the state holds and the stack file no longer names."""
    staying = {*stack.repos, *(repo.renamed_from for repo in stack.repos.values()), names.PREVIEWS}
    return sorted(state.repo_keys - staying)


def observe_departures(stack: Stack, state: StackState, api: GitHubApi, report: Report) -> None:
    for key in departing_keys(stack, state):
        held = state.repo(key)
        if not held.repository:
            continue
        name, live = held.repository["name"], LiveRepo.find(api, held.repository["name"])
        about = report.about(name, ("repos",))
        if live is None:
            refuse_deleted_repo(held, about)
        elif held.repository.get("repoId") not in (None, live.settings["id"]):
            about.refuse(
                f"{live.full_name} is not the repo that this stack deployed under that name, and removing it would "
                "delete the other's files and secrets. Rename that one until this update is done"
            )
        elif live.settings["archived"]:
            about.refuse(
                f"{name} leaves the stack, but it is archived, so GitHub refuses to remove its rules and workflows. "
                "Unarchive it, run `pulumi up`, and archive it again"
            )
        else:
            about.warn(
                "it leaves the stack, and will be UNPROTECTED. Its rulesets, managed workflows, marked owner rules, "
                "secrets, environments and team access are removed. The repo, its branches and its history stay"
            )


def refuse_deleted_repo(held: RepoState, report: Report) -> None:
    """A refresh forgets all that GitHub no longer has, but the provider fails on one setting of a missing repo."""
    if held.repository and held.workflow_token_urn:
        forget = shlex.join(["pulumi", "state", "delete", "--yes", "--target-dependents", held.workflow_token_urn])
        report.refuse(
            f"{held.repository['name']} was deleted on GitHub, or these credentials can no longer see it. Restore it. "
            f"If it is gone for good, run `{forget}` and then `pulumi up --refresh`"
        )
