"""Lets one workflow of a public repo start on `pull_request_target`, which GitHub blocks there by default."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

import pulumi

from slipway import names
from slipway.dynamic.policy import Policy


@dataclass(frozen=True, kw_only=True)
class ActionsPolicyArgs:
    deployment: str
    owner: str
    repository: pulumi.Input[str]
    repository_id: pulumi.Input[int]
    """Tells a rename, which the policy follows, from another repo, which needs a new one."""
    workflow: str
    """The file's path. Every other workflow stays under GitHub's default."""
    events: Sequence[str]
    """All that the workflow starts on, since the policy blocks any other."""


class ActionsPolicy(pulumi.dynamic.Resource, module="slipway", name="ActionsPolicy"):
    def __init__(self, key: str, args: ActionsPolicyArgs, opts: pulumi.ResourceOptions) -> None:
        file = posixpath.basename(args.workflow)
        inputs = {
            "owner": args.owner,
            "repository": args.repository,
            "repositoryId": args.repository_id,
            "name": names.ruleset_name(args.deployment, file),
            "policy": {
                "enforcement": "active",
                "conditions": {"workflow_path": {"include": [args.workflow], "exclude": []}},
                "rules": [{"type": "restrict_action_events", "parameters": {"allowed_events": sorted(args.events)}}],
            },
        }
        super().__init__(Policy(), names.RepoResources(key).actions_policy(file), inputs, opts)
