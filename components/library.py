"""Everything that one entry of `repos` stands for, in the order that keeps its branches protected and mergeable.

Rules come before the secrets that they guard, secrets before the workflows that read them, and workflows before
their checks are required. Pulumi deletes last and in reverse, so taking something away is as safe as adding it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import pulumi

from slipway import names
from slipway.names import Types, pull_request_branch
from slipway.observe.github import things
from slipway.observe.observed import ObservedRepo, Organization
from slipway.observe.older_state import FormerFiles
from slipway.spec import Repo, library
from slipway.spec.stack import Staging
from slipway.workflows import costs
from slipway.workflows.derived import DerivedRepo
from slipway.workflows.policies import policies_for
from slipway.workflows.requirements import RepositoryUrl, RoleArn, Setting, Variable
from slipway.workflows.stand_ins import stand_ins

from .component import Component
from .config import StackConfig
from .github.actions_policy import ActionsPolicy, ActionsPolicyArgs
from .github.branches import Branches, BranchesArgs
from .github.claims import ClaimsArgs
from .github.files import LibraryFilesArgs
from .github.protection import Protection, ProtectionArgs, RequiredChecks, RequiredChecksArgs
from .github.repository import Repository, RepositoryArgs, TeamArgs
from .github.secrets import EnvironmentArgs, SecretArgs, Secrets, SecretsArgs
from .oidc import TrustedRepo
from .staging import StagingRegistry, StagingRegistryArgs, StagingRoleArgs

_Key = TypeVar("_Key")


@dataclass(frozen=True, kw_only=True)
class LibraryArgs:
    deployment: str
    name: str
    """The repo's name on GitHub."""
    spec: Repo
    deploy_app: int
    project_id: pulumi.Input[str]
    staging: Staging
    derived: DerivedRepo
    observed: ObservedRepo
    organization: Organization
    config: StackConfig
    oidc_provider_arn: pulumi.Input[str] | None
    tools: Sequence[pulumi.Resource]
    """The tools repo, if the stack has one."""


class Library(Component):
    """One repo of the stack, with its rules, secrets, staging registry, files and required checks."""

    def __init__(self, key: str, args: LibraryArgs, opts: pulumi.ResourceOptions) -> None:
        if args.spec.renamed_from:
            opts = opts.merge(pulumi.ResourceOptions(transformations=[_follow_rename(args.spec.renamed_from)]))
        bound = args.derived.most_per_pull_request.model_dump(exclude_none=True)
        super().__init__(Types.LIBRARY, key, opts, {costs.INPUT: bound})
        self._key, self._args = key, args
        self._is_public = (args.spec.visibility or args.observed.visibility) == "public"

        # No file may name a version that the tools repo lacks, and no repo may turn public before that does.
        self.repository = Repository(key, self._repository_args(), self._child(*args.tools))
        self.staging = None
        if args.derived.requirements.roles:
            self.staging = StagingRegistry(key, self._staging_args(), self._child())
        protection = Protection(key, self._protection_args(), self._child())
        access = [self.repository.workflow_token, *self.repository.teams.values(), *self._fork_approval()]
        guards = [*access, *protection.rulesets.values()]
        secrets = Secrets(key, self._secrets_args(), self._child(*guards))
        policies = [ActionsPolicy(key, policy, self._child(*guards)) for policy in self._policies_args()]
        branches = Branches(key, self._branches_args(secrets), self._child(*guards, *policies))
        checks = RequiredChecks(key, self._required_checks_args(branches), self._child(*branches.files))
        self._last = [checks, branches.default, *branches.files]

        self.required_checks = [*(gate.check for gate in args.derived.requirements.gates), *args.spec.outside_checks]
        self.register_outputs({"url": self.repository.repository.html_url})

    def guard(self, *after: pulumi.Resource) -> None:
        """Stop `pulumi destroy`, which runs no program, until the repo is ejected.

        Pulumi first deletes whatever ends the longest chain of dependencies, so this must end the longest.
        """
        options = self._child(*self._last, *after, protect=True)
        pulumi.ComponentResource(Types.GUARD, names.RepoResources(self._key).guard, None, options).register_outputs({})

    def _repository_args(self) -> RepositoryArgs:
        args, team_ids = self._args, self._args.organization.team_ids
        former_slugs = args.observed.former_team_slugs
        teams = {
            slug: TeamArgs(id=team_ids[slug], permission=permission, renamed_from=former_slugs.get(team_ids[slug]))
            for slug, permission in args.spec.teams.items()
        }
        return RepositoryArgs(
            name=args.name,
            description=args.spec.description,
            visibility=args.spec.visibility,
            teams=teams,
            adopt=args.observed.needs_import,
            claims=ClaimsArgs(args.deployment, args.project_id, args.organization.login, args.observed.claims),
            observed=args.observed.settings,
        )

    def _fork_approval(self) -> list[pulumi.Resource]:
        claims = self.repository.claims
        setting = things.FORK_APPROVAL if self._is_public else things.PRIVATE_FORK_APPROVAL
        return [claims.declare(setting, setting.safe_value)] if claims and self._args.spec.uses_runners else []

    def _staging_args(self) -> StagingRegistryArgs:
        args, repository = self._args, self.repository.repository
        assert args.oidc_provider_arn is not None
        return StagingRegistryArgs(
            deployment=args.deployment,
            repo=TrustedRepo(
                oidc_provider_arn=args.oidc_provider_arn,
                owner=args.organization.login,
                owner_id=args.organization.id,
                name=repository.name,
                id=repository.repo_id,
            ),
            roles={
                role.name: StagingRoleArgs(
                    subjects=role.subjects,
                    push=role.push,
                    pull=role.pull,
                    push_arns=role.push_arns,
                    pull_arns=role.pull_arns,
                )
                for role in args.derived.requirements.roles
            },
            namespace=args.staging.name,
            sides=("pr", "trusted") if args.spec.images and args.staging.registry == "ecr" else (),
            keep_days=args.staging.keep_days,
            for_nodes=args.spec.uses_pools,
            keep_aws_names=bool(args.spec.renamed_from),
        )

    def _protection_args(self) -> ProtectionArgs:
        args = self._args
        return ProtectionArgs(
            deployment=args.deployment,
            repository=self.repository.repository.name,
            branches=args.spec.protected,
            reviews=args.spec.reviews,
            release_tags=args.spec.release_tags,
            bypass_app=args.deploy_app,
            imports=self._renamed(args.observed.ruleset_imports),
            deleted=args.observed.deleted_rulesets,
        )

    def _secrets_args(self) -> SecretsArgs:
        args, required = self._args, self._args.derived.requirements
        environments = {
            each.name: EnvironmentArgs(
                branches=each.branches,
                tags=each.tags,
                reviewer_team_ids=[self._id_once_it_has_access(slug) for slug in each.reviewers],
            )
            for each in required.environments
        }
        return SecretsArgs(
            repository=self.repository.repository.name,
            environments=environments,
            secrets=[
                SecretArgs(name=each.name, value=args.config.get(each.value, self._key), environment=each.environment)
                for each in required.secrets
            ],
            variables={variable.name: self._value_of(variable) for variable in required.variables},
            observed=replace(args.observed.secrets, policy_imports=self._renamed(args.observed.secrets.policy_imports)),
            claims=self.repository.claims,
        )

    def _renamed(self, imports: Mapping[_Key, str]) -> Mapping[_Key, str]:
        """An import's id starts with the repo's name. A preview cannot look under one that it is yet to get."""
        name = self._args.name
        if pulumi.runtime.is_dry_run() and self._args.observed.name != name:
            return {}
        return {key: f"{name}:{import_id.partition(':')[2]}" for key, import_id in imports.items()}

    def _id_once_it_has_access(self, slug: str) -> pulumi.Output[int]:
        """GitHub drops a reviewer that has no access to the repo, without a word."""
        return self.repository.teams[slug].urn.apply(lambda _: self._args.organization.team_ids[slug])

    def _policies_args(self) -> list[ActionsPolicyArgs]:
        args, repository = self._args, self.repository.repository
        return [
            ActionsPolicyArgs(
                deployment=args.deployment,
                owner=args.organization.login,
                repository=repository.name,
                repository_id=repository.repo_id,
                workflow=path,
                events=events,
            )
            for path, events in policies_for(args.derived.files if self._is_public else {}).items()
        ]

    def _branches_args(self, secrets: Secrets) -> BranchesArgs:
        args, repository = self._args, self.repository.repository
        # A new repo's first branch has the name that the organization chose. The SDK's own attribute would warn.
        first_branch = pulumi.get(repository, "default_branch")
        managed = args.spec.branches if args.derived.files else args.observed.spared_files
        return BranchesArgs(
            repository=repository.name,
            branches=args.spec.branches,
            default_branch=args.spec.default_branch,
            source_branch=args.observed.default_branch or first_branch,
            files={name: self._files_args(name) for name in managed if name not in args.observed.blocked_branches},
            read_by_files=secrets.resources,
            files_to_retain={name: former.to_retain for name, former in args.observed.former_files.items()},
        )

    def _files_args(self, branch: str) -> LibraryFilesArgs:
        args, observed = self._args, self._args.observed
        return LibraryFilesArgs(
            owner=args.organization.login,
            repository=self.repository.repository.name,
            branch=branch,
            files=args.derived.files,
            remove_last=[gate.path for gate in args.derived.requirements.gates],
            pull_request_branch=pull_request_branch(branch) if branch in observed.pull_request_branches else None,
            hand_over=[library.PATH] if args.spec.grants else [],
            spare=observed.spared_files.get(branch, ()),
            stand_ins=stand_ins(observed.leaving_gates.get(branch, ())),
            replaces=observed.former_files.get(branch, FormerFiles()).texts,
        )

    def _required_checks_args(self, branches: Branches) -> RequiredChecksArgs:
        args, observed = self._args, self._args.observed
        gates = args.derived.requirements.gates
        return RequiredChecksArgs(
            rules=self._protection_args(),
            gates={gate.check: observed.branches_without_gate.get(gate.check, frozenset()) for gate in gates},
            outside_checks={name: check.app for name, check in args.spec.outside_checks.items()},
            merge_queue=args.spec.merge_queue,
            merge_method=observed.merge_method,
            without_merge_queue=observed.branches_without_queue,
            default_branch=args.spec.default_branch,
            set_default=branches.set_default,
        )

    def _value_of(self, variable: Variable) -> pulumi.Input[str]:
        match variable.value:
            case Setting() as setting:
                return self._args.config.get(setting, self._key)
            case RoleArn(role):
                assert self.staging
                return self.staging.role_arns[role]
            case RepositoryUrl(side):
                assert self.staging
                return self.staging.repositories[side].repository_url
            case text:
                return text


def _follow_rename(old_key: str) -> pulumi.ResourceTransformation:
    """Give a component and each resource under it an alias of its own. Every name there starts with the repo's key.

    A child inherits its parent's alias only while the parent is still saved under the old name. After an update
    that stops halfway it is not, and the next one would delete the child's files or rules as those of another repo.
    """

    def add_aliases(resource: pulumi.ResourceTransformationArgs) -> pulumi.ResourceTransformationResult:
        own = [alias for alias in resource.opts.aliases or () if isinstance(alias, pulumi.Alias)]
        known_as = (resource.name, *(str(alias.name) for alias in own))
        former = (old_key + name.removeprefix(names.repo_key_in(name)) for name in known_as)
        aliases = pulumi.ResourceOptions(aliases=[pulumi.Alias(name=name) for name in former])
        return pulumi.ResourceTransformationResult(resource.props, resource.opts.merge(aliases))

    return add_aliases
