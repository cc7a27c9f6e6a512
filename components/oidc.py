"""Lets GitHub Actions jobs assume AWS roles."""

from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from slipway import names
from slipway.workflows.requirements import AUDIENCE, ISSUER

from . import iam
from .component import Component


class GitHubIdentity(Component):
    """An account holds one provider for an issuer. Others may rely on it, so it is never changed or deleted."""

    def __init__(self, existing_arn: str | None, opts: pulumi.ResourceOptions) -> None:
        super().__init__(names.Types.GITHUB_IDENTITY, names.OIDC_PROVIDER, opts)
        self.provider = aws.iam.OpenIdConnectProvider(
            names.OIDC_PROVIDER,
            url=f"https://{ISSUER}",
            client_id_lists=[AUDIENCE],
            opts=self._child(
                import_=existing_arn,  # Pulumi imports nothing if the state has this ARN already.
                retain_on_delete=True,
                ignore_changes=["client_id_lists", "thumbprint_lists", "tags", "tags_all"],
            ),
        )
        self.register_outputs({"arn": self.provider.arn})


@dataclass(frozen=True, kw_only=True)
class TrustedRepo:
    """The repo whose jobs may assume a role."""

    oidc_provider_arn: pulumi.Input[str]
    """The account's OIDC provider for token.actions.githubusercontent.com."""
    owner: pulumi.Input[str]
    """The organization's name, as GitHub spells it."""
    owner_id: pulumi.Input[int]
    name: pulumi.Input[str]
    id: pulumi.Input[int]


def trust_in_repo(repo: TrustedRepo, subjects: Sequence[str]) -> pulumi.Output[str]:
    """Return a role's trust policy. `subjects` are what follows the repo in a token, such as `environment:staging`."""

    def full_subjects(owner: str, owner_id: int, name: str, repo_id: int) -> list[str]:
        # GitHub names newer and renamed repos with their ids, and older ones without.
        forms = (f"{owner}/{name}", f"{owner}@{int(owner_id)}/{name}@{int(repo_id)}")
        return [f"repo:{form}:{subject}" for subject in sorted(subjects) for form in forms]

    parts = pulumi.Output.all(repo.owner, repo.owner_id, repo.name, repo.id)
    condition: dict[str, dict[str, object]] = {"StringEquals": {f"{ISSUER}:aud": AUDIENCE}}
    operator = "StringLike" if any("*" in subject for subject in subjects) else "StringEquals"
    condition.setdefault(operator, {})[f"{ISSUER}:sub"] = parts.apply(lambda known: full_subjects(*known))
    federated = {"Federated": repo.oidc_provider_arn}
    return iam.policy(iam.allow("sts:AssumeRoleWithWebIdentity", condition=condition, principal=federated))
