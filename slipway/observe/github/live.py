"""One repo as it is on GitHub now. Nothing is asked for until it is needed."""

import base64
import posixpath
from collections.abc import Container, Iterable
from functools import cached_property
from typing import Any
from urllib.parse import quote

import httpx

from .api import GitHubApi, GitHubError

RULES_THAT_STOP_A_COMMIT = {
    "code_scanning",
    "merge_queue",
    "pull_request",
    "required_deployments",
    "required_status_checks",
    "update",
    "workflows",
}


class LiveRepo:
    def __init__(self, api: GitHubApi, settings: dict[str, Any]) -> None:
        self.api, self.settings = api, settings
        self.name: str = settings["name"]
        self.default_branch: str = settings["default_branch"]
        self.full_name: str = settings["full_name"]
        self.path = f"/repos/{self.full_name}"
        self._folders: dict[tuple[str, str], dict[str, str]] = {}
        self._contents: dict[str, bytes] = {}
        self._pages: dict[str, dict[str, Any]] = {}
        self._policies: dict[str, dict[tuple[str, str], int]] = {}
        self._secrets: dict[str | None, dict[str, str]] = {}

    @classmethod
    def find(cls, api: GitHubApi, name: str) -> "LiveRepo | None":
        """Follow GitHub's redirect, so that a repo that once had this name is found under its new one."""
        settings = api.get(f"/repos/{api.owner}/{name}")
        return cls(api, settings) if settings else None

    @cached_property
    def branches(self) -> list[str]:
        return [branch["name"] for branch in self.api.pages(f"{self.path}/branches")]

    @cached_property
    def protected_branches(self) -> list[str]:
        listed = (branch["name"] for branch in self.api.pages(f"{self.path}/branches", protected="true"))
        return list(dict.fromkeys([self.default_branch, *listed]))

    @cached_property
    def teams(self) -> list[Any]:
        return self.api.pages(f"{self.path}/teams")

    @cached_property
    def rulesets(self) -> dict[str, int]:
        """The ids of the repo's own rulesets, by name."""
        return {item["name"]: item["id"] for item in self.api.pages(f"{self.path}/rulesets", includes_parents="false")}

    @cached_property
    def variables(self) -> dict[str, str]:
        # GitHub gives at most 30 variables a page, whatever is asked for.
        found = self.api.pages(f"{self.path}/actions/variables", "variables", per_page=30)
        return {item["name"]: item["value"] for item in found}

    @cached_property
    def environments(self) -> dict[str, Any]:
        """Each environment, by its name in lower case."""
        found = self.api.pages(f"{self.path}/environments", "environments")
        return {item["name"].lower(): item for item in found}

    @cached_property
    def disabled_workflows(self) -> set[str]:
        """The paths of those that GitHub does not start, whatever their files say."""
        found = self.api.pages(f"{self.path}/actions/workflows", "workflows")
        return {item["path"] for item in found if item["state"].startswith("disabled")}

    @property
    def is_untouched(self) -> bool:
        """Whether it holds only what GitHub puts in a new repo."""
        if self.branches != [self.default_branch] or self.folder(self.default_branch, "") != {"README.md"}:
            return False
        return len(self.api.get(f"{self.path}/commits", per_page=2)) == 1

    def sources_of(self, branches: Iterable[str]) -> list[str]:
        """Return where these branches have their files now. One that does not exist yet is cut from the default."""
        return list(dict.fromkeys(name if name in self.branches else self.default_branch for name in branches))

    def secrets(self, environment: str | None) -> dict[str, str]:
        """Return when each secret was last written, by name. That is all that GitHub tells."""
        if environment not in self._secrets:
            scope = f"environments/{quote(environment, safe='')}" if environment else "actions"
            found = self.api.pages(f"{self.path}/{scope}/secrets", "secrets")
            self._secrets[environment] = {secret["name"]: secret["updated_at"] for secret in found}
        return self._secrets[environment]

    def policies(self, environment: str) -> dict[tuple[str, str], int]:
        """Return the ids of an environment's ref limits, by ("branch" or "tag", pattern)."""
        path = f"{self.path}/environments/{quote(environment, safe='')}/deployment-branch-policies"
        if environment not in self._policies:
            found = self.api.pages(path, "branch_policies")
            self._policies[environment] = {(item["type"], item["name"]): item["id"] for item in found}
        return self._policies[environment]

    def folder(self, branch: str, path: str) -> set[str]:
        if (branch, path) not in self._folders:
            listing = self.api.get(f"{self.path}/contents/{quote(path)}", ref=branch)
            self._folders[branch, path] = {i["name"]: i["sha"] for i in listing} if isinstance(listing, list) else {}
        return {*self._folders[branch, path]}

    def file(self, branch: str, path: str) -> str | None:
        data = self.content(branch, path)
        return None if data is None else data.decode("utf-8-sig", errors="replace")

    def content(self, branch: str, path: str) -> bytes | None:
        folder, name = posixpath.split(path)
        if name not in self.folder(branch, folder):
            return None
        if (sha := self._folders[branch, folder][name]) not in self._contents:
            found = self.api.get(f"{self.path}/contents/{quote(path)}", ref=branch)
            self._contents[sha] = base64.b64decode(found.get("content", "") if isinstance(found, dict) else "")
        return self._contents[sha]

    def classic_protection(self, branch: str) -> dict[str, Any] | None:
        """Return the branch's classic protection, if it would refuse an App's commit."""
        found: dict[str, Any] = self.api.get(f"{self.path}/branches/{quote(branch)}/protection") or {}
        refuses = any(map(found.get, ("required_pull_request_reviews", "required_status_checks", "restrictions")))
        return found if refuses or found.get("lock_branch", {}).get("enabled") else None

    def rules(self, branch: str) -> list[Any]:
        """Return the active rules of every ruleset that covers the branch, the organization's included."""
        return self.api.pages(f"{self.path}/rules/branches/{quote(branch)}")

    def required_checks(self, branch: str) -> set[tuple[int, str]]:
        """Return the ruleset's id and the check's name for each check that is required on the branch."""
        rules = (rule for rule in self.rules(branch) if rule["type"] == "required_status_checks")
        return {
            (r["ruleset_id"], check["context"]) for r in rules for check in r["parameters"]["required_status_checks"]
        }

    def rulesets_refusing(self, branch: str, app: int, *, skip: Container[int] = ()) -> list[Any]:
        """Return the rulesets that are not seen to let this App's commit through, but for those with these ids."""
        ids = sorted({rule["ruleset_id"] for rule in self.rules(branch) if rule["type"] in RULES_THAT_STOP_A_COMMIT})
        rulesets = [self.api.get(f"{self.path}/rulesets/{number}") for number in ids if number not in skip]
        return [ruleset for ruleset in rulesets if ruleset and not lets_through(ruleset, app)]

    def actions_page(self, page: str) -> dict[str, Any]:
        """Return one page of the Actions settings, which is empty if GitHub offers this repo none."""
        if page not in self._pages:
            try:
                self._pages[page] = self.api.get(f"{self.path}/{page}") or {}
            except GitHubError as error:
                if error.status != httpx.codes.UNPROCESSABLE_ENTITY:
                    raise
                self._pages[page] = {}
        return self._pages[page]


def lets_through(ruleset: dict[str, Any], app: int) -> bool:
    modes = [ruleset.get("current_user_can_bypass")]
    for actor in ruleset.get("bypass_actors") or ():
        if (actor["actor_type"], actor["actor_id"]) == ("Integration", app):
            modes.append(actor["bypass_mode"])
    return "always" in modes or "exempt" in modes
