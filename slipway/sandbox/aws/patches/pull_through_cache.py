"""ECR's pull through cache rules and repository creation templates. They are recorded, and mirror nothing."""

import json
import re
from typing import Any

from moto.core.exceptions import JsonRESTError
from moto.core.responses import ActionResult
from moto.ecr.responses import ECRResponse

from ..patching import adds

_PREFIX = re.compile(r"(?=.{2,30}$)([a-z0-9]+([._-][a-z0-9]+)*/)*[a-z0-9]+([._-][a-z0-9]+)*")


def _records(self: ECRResponse, kind: str) -> dict[str, Any]:
    records: dict[str, Any] = vars(self.ecr_backend).setdefault(kind, {})
    return records


def _find(self: ECRResponse, kind: str, prefixes: list[str] | None) -> list[Any]:
    records = _records(self, kind)
    if missing := set(prefixes or ()) - set(records):
        raise JsonRESTError(f"{kind}NotFoundException", f"There is none with the prefix {min(missing)}")
    return [records[prefix] for prefix in prefixes or records]


def _delete(self: ECRResponse, kind: str, prefix: str) -> ActionResult:
    _find(self, kind, [prefix])
    del _records(self, kind)[prefix]
    return ActionResult({})


def create_pull_through_cache_rule(self: ECRResponse) -> ActionResult:
    rule = {**json.loads(self.body), "registryId": self.current_account}
    prefix = rule["ecrRepositoryPrefix"]
    if not _PREFIX.fullmatch(prefix):
        raise JsonRESTError("ValidationException", f"Invalid ecrRepositoryPrefix: {prefix}")
    if prefix in _records(self, "PullThroughCacheRule"):
        raise JsonRESTError("PullThroughCacheRuleAlreadyExistsException", f"A rule for {prefix} exists already")
    if "docker.io" in rule["upstreamRegistryUrl"] and ":secret:ecr-pullthroughcache/" not in str(rule):
        raise JsonRESTError("UnsupportedUpstreamRegistryException", "The upstream registry requires authentication")
    _records(self, "PullThroughCacheRule")[prefix] = rule
    return ActionResult(rule)


def describe_pull_through_cache_rules(self: ECRResponse) -> ActionResult:
    prefixes = self._get_param("ecrRepositoryPrefixes")
    return ActionResult({"pullThroughCacheRules": _find(self, "PullThroughCacheRule", prefixes)})


def delete_pull_through_cache_rule(self: ECRResponse) -> ActionResult:
    return _delete(self, "PullThroughCacheRule", self._get_param("ecrRepositoryPrefix"))


def create_repository_creation_template(self: ECRResponse) -> ActionResult:
    template = {"encryptionConfiguration": {"encryptionType": "AES256"}, **json.loads(self.body)}
    _records(self, "Template")[template["prefix"]] = template
    return ActionResult({"registryId": self.current_account, "repositoryCreationTemplate": template})


def describe_repository_creation_templates(self: ECRResponse) -> ActionResult:
    templates = _find(self, "Template", self._get_param("prefixes"))
    return ActionResult({"registryId": self.current_account, "repositoryCreationTemplates": templates})


def delete_repository_creation_template(self: ECRResponse) -> ActionResult:
    return _delete(self, "Template", self._get_param("prefix"))


def apply() -> None:
    for action in (
        create_pull_through_cache_rule,
        describe_pull_through_cache_rules,
        delete_pull_through_cache_rule,
        create_repository_creation_template,
        describe_repository_creation_templates,
        delete_repository_creation_template,
    ):
        adds(ECRResponse)(action)
