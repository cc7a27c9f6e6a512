"""A repo as `pulumi up` left it in the sandbox, read back from the stand-ins and not from the stack file."""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx

from slipway.errors import UserError
from slipway.observe.github.patterns import matches
from slipway.workflows import files_of, requirements_of
from slipway.workflows.requirements import Setting

from .iam import Role
from .results import UNPROVEN
from .workflow import Node, Permissions

if TYPE_CHECKING:
    from slipway.sandbox.sandbox import Sandbox


class SandboxRepo:
    """An instance remembers what it has read, so each event needs a new instance."""

    def __init__(self, box: "Sandbox", name: str) -> None:
        self.box, self.name, self.stack = box, name, box.stack
        self.folder = box.folder / "rehearsals"
        self.registry = box.urls.registry.removeprefix("http://")
        if not (details := self.get("")):
            raise UserError(f"The sandbox has no repo {name}. Run `slipway sandbox up` first.")
        self.details: Node = details
        self.default_branch: str = details["default_branch"]
        self.key = next((key for key in self.stack.repos if self.stack.full_name(key) == name), None)
        """None for a repo that is not in the stack, such as one that was ejected."""
        self.git_dir = box.github.git_dir(name)

    def get(self, path: str) -> Any:
        """Return what the API has under the repo's address, or None."""
        reply = self.box.api.get(f"/repos/{self.name}{path}")
        return None if reply.status_code == 404 else reply.raise_for_status().json()

    def every(self, path: str, key: str | None = None) -> list[Node]:
        items: list[Node] = []
        url: str | None = f"/repos/{self.name}{path}"
        while url:
            reply = self.box.api.get(url).raise_for_status()
            items += reply.json()[key] if key else reply.json()
            url = reply.links.get("next", {}).get("url")
        return items

    def head(self, ref: str) -> str | None:
        found = self.get(f"/git/ref/{quote(ref.removeprefix('refs/'))}")
        return str(found["object"]["sha"]) if found else None

    def branch(self, name: str) -> str:
        if not (sha := self.head(f"refs/heads/{name}")):
            raise UserError(f'{self.name} has no branch "{name}".')
        return sha

    def artifacts(self, run: int) -> Path:
        return self.folder / str(run) / "artifacts"

    def managed_files(self) -> Collection[str]:
        return files_of(self.stack, self.key) if self.key else ()

    def variables(self) -> dict[str, str]:
        return {each["name"]: each["value"] for each in self.every("/actions/variables", "variables")}

    def secrets(self, environment: str | None = None) -> dict[str, str]:
        return self._secrets.get(environment and environment.lower(), {})

    def secrets_within(self, texts: Collection[str]) -> frozenset[str]:
        stored = (item for secrets in self._secrets.values() for item in secrets.items())
        return frozenset(name for name, value in stored if value and any(value in text for text in texts))

    def setting_that_holds(self, value: str) -> Setting | None:
        """Return the entry of the Pulumi config from which a stored secret with this value came."""
        secrets = requirements_of(self.stack, self.key).secrets if self.key else ()
        return next((each.value for each in secrets if self.secrets(each.environment).get(each.name) == value), None)

    def admits(self, environment: str, ref: str) -> bool:
        """An environment that does not exist yet admits any ref, as on GitHub."""
        if not (policy := self._environments.get(environment.lower(), {}).get("deployment_branch_policy")):
            return True
        kind = "tag" if ref.startswith("refs/tags/") else "branch"
        name = re.sub("^refs/(heads|tags)/", "", ref)
        if policy["protected_branches"]:
            return kind == "branch" and bool((self.get(f"/branches/{name}") or {}).get("protected"))
        rules = self.every(f"/environments/{quote(environment, safe='')}/deployment-branch-policies", "branch_policies")
        return any(rule.get("type", "branch") == kind and matches(rule["name"], name) for rule in rules)

    def allows(self, file: str, event: str) -> bool:
        """Return whether the repo's Actions policies, or else GitHub's default, let the workflow start on the event."""
        query = {"workflow": f".github/workflows/{file}", "event": event}
        return bool(self.box.github.call("GET", f"/repos/{self.name}/allows", params=query))

    def needs_review(self, environment: str) -> bool:
        rules = self._environments.get(environment.lower(), {}).get("protection_rules", ())
        return any(rule["type"] == "required_reviewers" and rule["reviewers"] for rule in rules)

    def token(self, permissions: Permissions, read_only: bool) -> str:
        granted = {scope.replace("-", "_"): "read" if read_only else level for scope, level in permissions.items()}
        return self.box.github.workflow_token(self.name, {"metadata": "read", **granted})

    def report_check(self, name: str, commit: str, result: str, run: int) -> None:
        """Record a job's check run, as GitHub Actions does."""
        ending = {"status": "queued"} if result in ("waiting", *UNPROVEN) else {"conclusion": result}
        page = f"{self.box.urls.github}/{self.name}/actions/runs/{run}"
        check = {"name": name, "head_sha": commit, "details_url": page, **ending}
        headers = {"Authorization": f"Bearer {self.token({'checks': 'write'}, read_only=False)}"}
        self.box.api.post(f"/repos/{self.name}/check-runs", json=check, headers=headers).raise_for_status()

    def role(self, name: str) -> Role | None:
        return Role.read(self._iam, name)

    @cached_property
    def ecr_repositories(self) -> dict[str, str]:
        """The ARN of each ECR repository, by its address."""
        pages = self.box.aws("ecr").get_paginator("describe_repositories").paginate()
        return {each["repositoryUri"]: each["repositoryArn"] for page in pages for each in page["repositories"]}

    def ecr_tags(self, arn: str) -> dict[str, str]:
        tags = self.box.aws("ecr").list_tags_for_resource(resourceArn=arn)["tags"]
        return {tag["Key"]: tag["Value"] for tag in tags}

    @cached_property
    def http(self) -> httpx.Client:
        """The client for the sandbox's registry and indexes."""
        return httpx.Client(trust_env=False, timeout=120, limits=httpx.Limits(max_keepalive_connections=0))

    @cached_property
    def _iam(self) -> Any:
        return self.box.aws("iam")

    @cached_property
    def _environments(self) -> dict[str, Node]:
        return {each["name"].lower(): each for each in self.every("/environments", "environments")}

    @cached_property
    def _secrets(self) -> dict[str | None, dict[str, str]]:
        places = {None: None} | {key: each["name"] for key, each in self._environments.items()}
        return {key: self.box.github.secrets(self.name, name) for key, name in places.items()}
