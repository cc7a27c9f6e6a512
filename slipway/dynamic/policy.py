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
_UNSUPPORTED = "unsupported"
"""The id on an Enterprise Server that has no policies, where nothing is made."""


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
        if id_ != _UNSUPPORTED and _body(olds) != _body(news):
            with self.github(news["owner"]) as api:
                if Policies(api, news["repository"]).send("PUT", id_, json=_body(news)) is None:
                    raise UserError(f'the Actions policy "{news["name"]}" is gone. Run `pulumi up --refresh`')
        return UpdateResult(news)

    def read(self, id_: str, props: Properties) -> ReadResult:
        with self.github(props["owner"]) as api:
            policies = Policies(api, props["repository"])
            try:
                if id_ == _UNSUPPORTED and policies.summaries(inherited=False) is None:
                    return ReadResult(id_, props)
                live = None if id_ == _UNSUPPORTED else policies.send("GET", id_)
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
            if repo and not repo["archived"] and id_ != _UNSUPPORTED:
                Policies(api, props["repository"]).send("DELETE", id_)


def _write(policies: Policies, props: Properties) -> str:
    """Return the policy's id. An update that was interrupted, or whose reply was lost, may have made it already."""

    def made() -> list[int] | None:
        listed = policies.summaries(inherited=False)
        return None if listed is None else [each["id"] for each in listed if each["name"] == props["name"]]

    # A repo that was created a moment ago can answer 404 too.
    found = next((ids for _ in patiently() if (ids := made()) is not None), None)
    if found is None:
        return _UNSUPPORTED
    if found:
        policies.send("PUT", found[0], json=_body(props))
        return str(found[0])
    try:
        return str(policies.send("POST", json=_body(props))["id"])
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
