"""The request log, and snapshots of what protects each repo."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

from .classic_views import classic_view
from .model import Json, Repo, Secret, World
from .records import RepoState, Request, Snapshot


@dataclass
class Journal:
    requests: list[Request] = field(default_factory=list)
    """Bodies and replies are kept as bytes, and parsed when they are asked for."""
    snapshots: list[Snapshot] | None = None
    _replies: dict[bytes, bytes] = field(default_factory=dict)

    def log(self, request: Request) -> None:
        self.requests.append(replace(request, reply=self._replies.setdefault(request.reply, request.reply)))

    def read(self, since: int, bodies: bool) -> list[Json]:
        def parse(data: bytes) -> Any:
            try:
                return json.loads(data) if bodies else None
            except ValueError:
                return None

        return [
            {**vars(entry), "body": parse(entry.body), "reply": parse(entry.reply)} for entry in self.requests[since:]
        ]

    def clear(self) -> None:
        self.requests.clear()
        self._replies.clear()

    def snapshot(self, world: World, request: str) -> None:
        if self.snapshots is not None:
            self.snapshots.append(Snapshot(request, {repo.full_name: _state(repo) for repo in world.repos.values()}))


def clear_text(secrets: dict[str, Secret]) -> dict[str, str]:
    return {name: secret.value for name, secret in secrets.items()}


def _state(repo: Repo) -> RepoState:
    return RepoState(
        id=repo.id,
        default_branch=repo.default_branch,
        heads=repo.git.branches,
        rulesets=list(repo.rulesets.values()),  # a ruleset is replaced when it changes, never edited
        classic={branch: classic_view(repo, branch, rules) for branch, rules in repo.classic.items()},
        secrets=clear_text(repo.secrets),
        environment_secrets={env.name: clear_text(env.secrets) for env in repo.environments.values()},
        variables={name: variable["value"] for name, variable in repo.variables.items()},
    )
