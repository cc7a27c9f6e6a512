"""What a deployed role's policies allow. moto stores them, but does not enforce them."""

import fnmatch
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .workflow import Node, listed

ISSUER = "token.actions.githubusercontent.com"


@dataclass(frozen=True)
class Role:
    arn: str
    trust: list[Node]
    statements: list[Node]

    @classmethod
    def read(cls, iam: Any, name: str) -> "Role | None":
        try:
            role = iam.get_role(RoleName=name)["Role"]
        except iam.exceptions.NoSuchEntityException:
            return None
        documents = [
            iam.get_role_policy(RoleName=name, PolicyName=policy)["PolicyDocument"]
            for policy in iam.list_role_policies(RoleName=name)["PolicyNames"]
        ]
        for attached in iam.list_attached_role_policies(RoleName=name)["AttachedPolicies"]:
            arn = attached["PolicyArn"]
            version = iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
            documents.append(iam.get_policy_version(PolicyArn=arn, VersionId=version)["PolicyVersion"]["Document"])
        statements = [statement for document in documents for statement in _statements(document)]
        return cls(role["Arn"], _statements(role["AssumeRolePolicyDocument"]), statements)

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]

    def trusts(self, claims: Mapping[str, str]) -> bool:
        provider = f"arn:aws:iam::{self.account}:oidc-provider/{ISSUER}"
        ours = [each for each in self.trust if provider in listed(each["Principal"].get("Federated"))]
        return _allowed(ours, "sts:AssumeRoleWithWebIdentity", {f"{ISSUER}:{key}": claims[key] for key in claims})

    def allows(self, action: str, resource: str = "*") -> bool:
        return _allowed([each for each in self.statements if _like(resource, each.get("Resource"))], action, {})


def _statements(document: str | Node) -> list[Node]:
    return listed((json.loads(document) if isinstance(document, str) else document)["Statement"])


def _allowed(statements: list[Node], action: str, context: Mapping[str, str]) -> bool:
    effects = {
        each["Effect"]
        for each in statements
        if _like(action.lower(), [pattern.lower() for pattern in listed(each.get("Action"))])
        and _met(each.get("Condition", {}), context)
    }
    return effects == {"Allow"}


def _met(condition: Node, context: Mapping[str, str]) -> bool:
    """Any other operator counts as not met."""
    tests = {"StringEquals": lambda value, wanted: value in listed(wanted), "StringLike": _like}
    return all(
        operator in tests and key in context and tests[operator](context[key], wanted)
        for operator, keys in condition.items()
        for key, wanted in keys.items()
    )


def _like(value: str, patterns: object) -> bool:
    return any(fnmatch.fnmatchcase(value, pattern.replace("[", "[[]")) for pattern in listed(patterns))
