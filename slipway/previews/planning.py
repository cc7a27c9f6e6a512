"""The first job: what, if anything, is previewed. It runs the default branch's code, and has no secret."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from slipway.errors import UserError
from slipway.workflows.previews import VARIABLE_PREFIX, Target

from . import report, trust
from .github import InfrastructureRepo
from .merging import Checkout


class Assignment(BaseModel):
    task: Literal["preview", "drift", "notice", "nothing"]
    pull: int = 0
    commit: str = ""
    notice: str = ""
    """The comment that stands in for a preview, or why there is nothing to do."""
    targets: list[Target] = []


def assign(event: Mapping[str, Any], variables: Mapping[str, str], checkout: Checkout, archive: Path) -> Assignment:
    """Decide the task. For a preview or a drift report, also write the files that it will run on to `archive`."""
    targets = _targets(variables)
    subject = event.get("pull_request") or event.get("issue")
    if "ref" in event and event["ref"] != f"refs/heads/{event['repository']['default_branch']}":
        raise UserError("Start this workflow on the default branch: no other reaches the stacks' environments.")
    if not subject:
        checkout.pack("HEAD", archive)
        return Assignment(task="drift", targets=targets)

    repo, number, approved = InfrastructureRepo(), subject["number"], None
    # The event holds the comment as it was first written. Anyone with write access can edit it afterwards.
    if comment := event.get("comment"):
        if not repo.is_admin(comment["user"]["login"]):
            return Assignment(task="nothing", notice="Only an admin of this repo can approve a preview.")
        approved = trust.commit_approved_by(comment["body"])
    pull = repo.pull(number)
    if pull["state"] != "open":
        return Assignment(task="nothing", notice="The pull request is closed.")

    # From here on only this commit counts, whatever is pushed meanwhile.
    commit = pull["head"]["sha"]
    checkout.fetch(commit, os.environ["GITHUB_TOKEN"])
    tree = checkout.merge(commit)
    if tree is None:
        return Assignment(task="notice", pull=number, commit=commit, notice=report.conflicting(commit))
    fork = (pull["head"]["repo"] or {}).get("id") != pull["base"]["repo"]["id"]
    reasons = trust.reasons_to_wait(checkout.differences(tree), fork=fork)
    if reasons and approved != commit:
        mismatch = ["The last approval did not name this commit in full."] if comment else []
        return Assignment(task="notice", pull=number, commit=commit, notice=report.waiting(commit, mismatch + reasons))
    checkout.pack(tree, archive)
    return Assignment(task="preview", pull=number, commit=commit, targets=targets)


def _targets(variables: Mapping[str, str]) -> list[Target]:
    targets = {}
    for name in sorted(name for name in variables if name.startswith(VARIABLE_PREFIX)):
        try:
            target = Target.model_validate_json(variables[name])
        except ValidationError:
            raise UserError(f"the variable {name} is not as a stack wrote it. Run `pulumi up --refresh`") from None
        targets[target.stack] = target
    return list(targets.values())
