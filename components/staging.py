"""One repo's staging registry in ECR, and the roles by which its jobs reach it."""

from __future__ import annotations  # Evaluating an annotation would load a module of the AWS SDK.

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import pulumi
import pulumi_aws as aws

from slipway.names import PULL_TAG, AwsNames, RepoResources, Types
from slipway.workflows.requirements import Side

from . import iam
from .component import Args, Component
from .ecr import expiry_policy
from .oidc import TrustedRepo, trust_in_repo


@dataclass(frozen=True, kw_only=True)
class StagingRoleArgs(Args):
    subjects: Sequence[str]
    """The jobs that may assume the role: what follows `repo:OWNER/REPO:` in their tokens, such as `environment:ci`."""
    push: Sequence[Side] = ()
    """The sides, "pr" or "trusted", that the role may push to. It may also pull from those."""
    pull: Sequence[Side] = ()
    push_arns: Sequence[str] = ()
    """Other ECR repositories that the role may push to and pull from, such as those that images are released to."""
    pull_arns: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class StagingRegistryArgs(Args):
    deployment: str
    """A short name, such as the stack's, that goes into every AWS name."""
    repo: TrustedRepo
    roles: Mapping[str, StagingRoleArgs]
    namespace: str = "ci-staging"
    """The repositories are called `<namespace>/<deployment>/<the component's name>/<side>`."""
    sides: Sequence[Side] = get_args(Side)
    """The repositories to create. A repo that stages its images elsewhere needs only the roles."""
    keep_days: int = 14
    """An image is deleted this many days after it was pushed."""
    for_nodes: bool = False
    """Let the nodes of the `Runners` with the same deployment pull from the repositories."""
    keep_aws_names: bool = False
    """Set this for the update that renames the component. Pulumi 3.125 corrupts its state if a resource is replaced
    in the same update as its alias, and a new AWS name means a replacement."""


class StagingRegistry(Component):
    """Two ECR repositories whose images expire, and roles that a repo's jobs assume by OIDC to use them.

    ECR cannot limit writes by tag. So pull requests push to the "pr" side, and what is released comes from "trusted".
    """

    repositories: Mapping[Side, aws.ecr.Repository]
    roles: Mapping[str, aws.iam.Role]
    role_arns: Mapping[str, pulumi.Output[str]]
    """The ARN of each role. It resolves only once the role has its rights."""

    def __init__(self, name: str, args: StagingRegistryArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        super().__init__(Types.STAGING_REGISTRY, name, opts)
        self._names, self._aws_names, self._args = RepoResources(name), AwsNames(args.deployment), args
        self._ignored_changes = ["name"] if args.keep_aws_names else None
        self.repositories = {side: self._repository(side) for side in args.sides}
        self.roles = {key: self._role(key, role) for key, role in args.roles.items()}
        self.role_arns = {key: self._grant(key, role) for key, role in args.roles.items()}
        addresses = {side: repository.repository_url for side, repository in self.repositories.items()}
        self.outputs = {"repositories": addresses, "roles": self.role_arns}
        self.register_outputs(self.outputs)

    def _repository(self, side: Side) -> aws.ecr.Repository:
        repository = aws.ecr.Repository(
            self._names.staging_repository(side),
            name=self._aws_names.staging_repository(self._args.namespace, self._names.key, side),
            tags={PULL_TAG: self._args.deployment} if self._args.for_nodes else None,
            force_delete=True,  # It holds nothing that a build cannot make again.
            opts=self._child(ignore_changes=self._ignored_changes),
        )
        aws.ecr.LifecyclePolicy(
            self._names.staging_repository(side),
            repository=repository.name,
            policy=expiry_policy(self._args.keep_days),
            opts=self._child(),
        )
        return repository

    def _role(self, key: str, wanted: StagingRoleArgs) -> aws.iam.Role:
        repo = self._args.repo
        return aws.iam.Role(
            self._names.staging_role(key),
            name=self._aws_names.staging_role(self._names.key, key),
            description=pulumi.Output.format("GitHub Actions jobs of {0}/{1}", repo.owner, repo.name),
            assume_role_policy=trust_in_repo(repo, wanted.subjects),
            opts=self._child(ignore_changes=self._ignored_changes),
        )

    def _grant(self, key: str, wanted: StagingRoleArgs) -> pulumi.Output[str]:
        pull = [self.repositories[side].arn for side in sorted({*wanted.pull, *wanted.push})]
        push = [self.repositories[side].arn for side in sorted(wanted.push)]
        statements = iam.ecr_access(pull=[*pull, *wanted.pull_arns, *wanted.push_arns], push=[*push, *wanted.push_arns])
        rights = aws.iam.RolePolicy(
            self._names.staging_role(key),
            name="staging",
            role=self.roles[key].name,
            policy=iam.policy(*statements),
            opts=self._child(),
        )
        return rights.id.apply(lambda _: self.roles[key].arn)
