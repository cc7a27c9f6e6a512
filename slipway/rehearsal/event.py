"""Something that happened in a repo, and may start workflows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Event:
    name: str
    ref: str
    sha: str
    """The commit whose workflow files run."""
    actor: str
    payload: Mapping[str, Any] = field(default_factory=dict)
    base: str = ""
    """The branch that a pull request or a merge group is for."""
    changed: tuple[str, ...] = ()
    fork: str | None = None
    """The full name of the fork that a pull request comes from."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    approved: bool = True
    """Whether reviewers approve each environment that asks them."""

    @property
    def ref_name(self) -> str:
        return self.ref.split("/", 2)[2]

    @property
    def untrusted(self) -> bool:
        """Such a run gets no secrets, no variables, no OIDC token, and a token that only reads."""
        return self.name == "pull_request" and self.fork is not None

    @property
    def checked_commit(self) -> str | None:
        """The commit on which branch rules look for this run's checks, if they do."""
        if pull := self.payload.get("pull_request"):
            return str(pull["head"]["sha"])
        return self.sha if self.name == "merge_group" else None

    def context(self, repository: Mapping[str, Any], server: str) -> dict[str, Any]:
        """Return the event's part of the `github` context."""
        pull = self.payload.get("pull_request")
        dependabot = self.name == "pull_request" and self.actor == "dependabot[bot]"
        return {
            "event_name": self.name,
            "event": {**self.payload, "repository": repository, "sender": {"login": self.actor}},
            "ref": self.ref,
            "ref_name": self.ref_name,
            "ref_type": "tag" if self.ref.startswith("refs/tags/") else "branch",
            "sha": self.sha,
            "base_ref": pull["base"]["ref"] if pull else "",
            "head_ref": pull["head"]["ref"] if pull else "",
            "actor": self.actor,
            "triggering_actor": self.actor,
            "secret_source": "None" if self.untrusted else "Dependabot" if dependabot else "Actions",
            "repository": repository["full_name"],
            "repository_id": str(repository["id"]),
            "repository_owner": repository["owner"]["login"],
            "repository_owner_id": str(repository["owner"]["id"]),
            "server_url": server,
            "api_url": f"{server}/api/v3",
            "graphql_url": f"{server}/api/graphql",
        }
