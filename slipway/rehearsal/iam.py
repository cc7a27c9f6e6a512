"""Evaluates IAM policies, which moto stores but does not enforce. The tests hold it against an IAM simulator."""

import fnmatch
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from slipway.errors import UserError

from .workflow import Node, listed

ISSUER = "token.actions.githubusercontent.com"

Context = Mapping[str, str | list[str]]
"""The condition keys of a request."""

_OPERATOR = re.compile(
    r"(?:(?P<set>ForAllValues|ForAnyValue):)?"
    r"(?:(?P<kind>String|Arn)(?P<not>Not)?(?P<test>Equals|Like)|Bool)(?P<optional>IfExists)?"
)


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

    @property
    def policy(self) -> Node:
        """All of the role's policies, as one document."""
        return {"Version": "2012-10-17", "Statement": self.statements}

    def trusts(self, claims: Mapping[str, str]) -> bool:
        provider = f"arn:aws:iam::{self.account}:oidc-provider/{ISSUER}"
        ours = [each for each in self.trust if provider in listed(each["Principal"].get("Federated"))]
        return allows(ours, "sts:AssumeRoleWithWebIdentity", "*", {f"{ISSUER}:{key}": claims[key] for key in claims})

    def allows(self, action: str, resource: str = "*", context: Context | None = None) -> bool:
        return allows(self.statements, action, resource, context)


def _statements(document: str | Node) -> list[Node]:
    return listed((json.loads(document) if isinstance(document, str) else document)["Statement"])


def allows(statements: Iterable[Node], action: str, resource: str, context: Context | None = None) -> bool:
    """Return whether some statement allows the request, and none denies it."""
    values = {key.lower(): listed(value) for key, value in (context or {}).items()}
    effects = {
        each["Effect"]
        for each in statements
        if any(_matches(action.lower(), pattern.lower(), {}) for pattern in listed(each["Action"]))
        and any(_matches(resource, pattern, values) for pattern in listed(each.get("Resource", "*")))
        and all(
            _holds(operator, values.get(key.lower(), []), listed(wanted), values)
            for operator, keys in each.get("Condition", {}).items()
            for key, wanted in keys.items()
        )
    }
    return effects == {"Allow"}


def _holds(operator: str, given: list[str], wanted: list[str], values: Mapping[str, list[str]]) -> bool:
    """Return whether a condition holds for the values that a request gives its key. There may be none."""
    if operator == "Null":
        return wanted == ["false" if given else "true"]
    parts = _OPERATOR.fullmatch(operator)
    if not parts:
        raise UserError(f"Rehearsal cannot evaluate the IAM operator {operator}.")
    negated, wildcards = bool(parts["not"]), parts["kind"] == "Arn" or parts["test"] == "Like"
    results = [any(_matches(value, each, values, wildcards) for each in wanted) != negated for value in given]
    if parts["set"] == "ForAllValues":
        return all(results)
    return any(results) if given else bool(parts["optional"]) or (negated and not parts["set"])


def _matches(text: str, pattern: str, values: Mapping[str, list[str]], wildcards: bool = True) -> bool:
    """A pattern may hold `${variables}`. It matches nothing if the request gives one of them no value."""
    pattern = re.sub(r"\$\{(.+?)}", lambda found: values.get(found[1].lower(), ["\0"])[0], pattern)
    return fnmatch.fnmatchcase(text, pattern.replace("[", "[[]")) if wildcards else text == pattern
