"""The provider behind `ActionsPolicy`. pulumi-github has no such resource."""

from typing import Any

import httpx
from pulumi.dynamic import CreateResult, DiffResult, ReadResult, UpdateResult
from pulumi.runtime.rpc import UNKNOWN

from slipway.errors import UserError
from slipway.observe.github.api import GitHubError
from slipway.observe.github.commits import patiently
from slipway.observe.github.policies import Policies

from .provider import GitHubProvider, Properties

_INPUTS = ("owner", "repository", "repositoryId", "name", "policy")


class Policy(GitHubProvider):
    """`policy` holds the `enforcement`, `conditions` and `rules` that are sent to GitHub."""

    def diff(self, id_: str, olds: Properties, news: Properties) -> DiffResult:
        changed = [key for key in _INPUTS if olds.get(key) != news.get(key)]
        is_another_repo = "repositoryId" in changed and news["repositoryId"] != UNKNOWN
        return DiffResult(changes=bool(changed), replaces=["repositoryId"] if is_another_repo else [])

    def create(self, props: Properties) -> CreateResult:
        with self.github(props["owner"]) as api:
            return CreateResult(_write(Policies(api, props["repository"]), props), props)

    def update(self, id_: str, olds: Properties, news: Properties) -> UpdateResult:
        if _body(olds) != _body(news):
            with self.github(news["owner"]) as api:
                policies = Policies(api, news["repository"])
                if policies.get(id_) is None:
                    raise UserError(f'the Actions policy "{news["name"]}" is gone. Run `pulumi up --refresh`')
                policies.api.call("PUT", f"{policies.path}/{id_}", json=_body(news))
        return UpdateResult(news)

    def read(self, id_: str, props: Properties) -> ReadResult:
        with self.github(props["owner"]) as api:
            try:
                live = Policies(api, props["repository"]).get(id_)
            except GitHubError as error:
                if error.status != httpx.codes.FORBIDDEN:
                    raise
                return ReadResult(id_, props)  # The App that previews is not shown policies.
        if live is None:
            return ReadResult("", {})
        inputs = {key: props[key] for key in _INPUTS} | {"name": live["name"], "policy": _settings(live)}
        return ReadResult(id_, props | inputs, inputs)

    def delete(self, id_: str, props: Properties) -> None:
        with self.github(props["owner"]) as api:
            repo = api.get(f"/repos/{props['owner']}/{props['repository']}")
            if repo and not repo["archived"]:
                Policies(api, props["repository"]).delete(id_)


def _write(policies: Policies, props: Properties) -> str:
    """Return the policy's id. An update that was interrupted, or whose reply was lost, may have made it already."""

    def made() -> list[int]:
        return [each["id"] for each in policies.summaries(inherited=False) if each["name"] == props["name"]]

    for _ in patiently():  # A repo that was created a moment ago can answer 404.
        if policies.api.get(policies.path) is not None:
            break
    if found := made():
        policies.api.call("PUT", f"{policies.path}/{found[0]}", json=_body(props))
        return str(found[0])
    try:
        return str(policies.api.call("POST", policies.path, json=_body(props))["id"])
    except GitHubError:
        if found := made():  # The client sent it again after a lost reply, and the name was taken.
            return str(found[0])
        raise


def _body(props: Properties) -> Properties:
    return {"name": props["name"], **props["policy"]}


def _settings(live: Any) -> Properties:
    """Return what was sent of a policy, with its events in the order in which they are declared."""
    for rule in live.get("rules", ()):
        rule.get("parameters", {}).get("allowed_events", []).sort()
    return {key: live.get(key) for key in ("enforcement", "conditions", "rules")}
