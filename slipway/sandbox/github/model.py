"""Everything that the stand-in knows. A topic's own state lives with its routes, as a `part` of a repo."""

import itertools
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar, cast

from .git import Git

Json = dict[str, Any]
T = TypeVar("T")

ACTIONS_APP = 15368
ROLES = ("pull", "triage", "push", "maintain", "admin")


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(kw_only=True)
class HasParts:
    parts: dict[type, object] = field(default_factory=dict)

    def part(self, kind: type[T]) -> T:
        if kind not in self.parts:
            self.parts[kind] = kind()
        return cast(T, self.parts[kind])


@dataclass
class Team:
    id: int
    slug: str
    members: set[str] = field(default_factory=set)
    privacy: str = "closed"


@dataclass
class Account(HasParts):
    """A person, a bot or an organization."""

    id: int
    login: str
    type: str
    plan: str = "free"
    owners: set[str] = field(default_factory=set)
    teams: dict[str, Team] = field(default_factory=dict)
    rulesets: dict[int, Json] = field(default_factory=dict)
    policies: dict[int, Json] = field(default_factory=dict)
    """Actions policies."""
    created_at: str = field(default_factory=timestamp)

    @property
    def members(self) -> set[str]:
        return self.owners.union(*(team.members for team in self.teams.values()))

    def team_by_id(self, team_id: int) -> Team | None:
        return next((team for team in self.teams.values() if team.id == team_id), None)


@dataclass
class App:
    """A GitHub App and its one installation."""

    id: int
    slug: str
    org: Account
    installation_id: int
    permissions: dict[str, str]
    public_key: str = ""
    repo_ids: set[int] | None = None
    """The repos that it is installed on; None for all."""


@dataclass
class Actor:
    """Whoever a token stands for. With `app` it has `permissions`; a person has `scopes`."""

    login: str = ""
    app: App | None = None
    permissions: dict[str, str] = field(default_factory=dict)
    scopes: tuple[str, ...] = ()
    repo_ids: set[int] | None = None
    expires: datetime | None = None
    is_jwt: bool = False

    @property
    def signature(self) -> str:
        return f"{self.login} <{self.login}@users.noreply.github.com>"


@dataclass
class Secret:
    value: str
    created_at: str
    updated_at: str


@dataclass
class Environment:
    id: int
    name: str
    reviewers: list[Json] = field(default_factory=list)
    """Each is {"type": "Team" or "User", "id": ...}."""
    prevent_self_review: bool = False
    wait_timer: int = 0
    can_admins_bypass: bool = True
    branch_policy: Json | None = None
    policies: dict[int, Json] = field(default_factory=dict)
    secrets: dict[str, Secret] = field(default_factory=dict)
    variables: dict[str, Json] = field(default_factory=dict)
    created_at: str = field(default_factory=timestamp)


@dataclass
class Repo(HasParts):
    id: int
    owner: Account
    name: str
    git: Git
    visibility: str
    default_branch: str = "main"
    parent: "Repo | None" = None
    settings: Json = field(default_factory=dict)
    teams: dict[str, str] = field(default_factory=dict)
    """Each team's role, by slug."""
    rulesets: dict[int, Json] = field(default_factory=dict)
    policies: dict[int, Json] = field(default_factory=dict)
    """Actions policies."""
    classic: dict[str, Json] = field(default_factory=dict)
    """Classic branch protection, by branch."""
    secrets: dict[str, Secret] = field(default_factory=dict)
    variables: dict[str, Json] = field(default_factory=dict)
    environments: dict[str, Environment] = field(default_factory=dict)
    """By name in lower case."""
    hooks: dict[int, Json] = field(default_factory=dict)
    statuses: list[Json] = field(default_factory=list)
    check_runs: list[Json] = field(default_factory=list)
    renamed_branches: dict[str, str] = field(default_factory=dict)
    moved_at: dict[str, float] = field(default_factory=dict)
    """When each ref last moved, on the monotonic clock."""
    created_at: str = field(default_factory=timestamp)

    @property
    def full_name(self) -> str:
        return f"{self.owner.login}/{self.name}"

    @property
    def private(self) -> bool:
        return self.visibility != "public"

    def plan_allows(self, needed: str) -> bool:
        """Return whether this repo has a feature that private repos get from the plan `needed` upwards."""
        plans = ("free", "team", "enterprise")
        return not self.private or plans.index(self.owner.plan) >= plans.index(needed)

    def set_default_branch(self, branch: str) -> None:
        self.default_branch = branch
        self.git.set_head(branch)


@dataclass
class World(HasParts):
    data: Path
    url: str
    accounts: dict[str, Account] = field(default_factory=dict)
    apps: dict[int, App] = field(default_factory=dict)
    tokens: dict[str, Actor] = field(default_factory=dict)
    repos: dict[int, Repo] = field(default_factory=dict)
    names: dict[str, int] = field(default_factory=dict)
    """Repo ids by full name in lower case. A former name stays until another repo takes it."""
    _ids: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1001))

    def next_id(self) -> int:
        return next(self._ids)

    def account(self, login: str, kind: str = "User") -> Account:
        """Return the account of that name, made if it is new."""
        if login.lower() not in self.accounts:
            self.accounts[login.lower()] = Account(self.next_id(), login, "Bot" if login.endswith("[bot]") else kind)
        return self.accounts[login.lower()]

    def find_repo(self, full_name: str) -> Repo | None:
        """Return the repo that has, or once had, this name."""
        return self.repos.get(self.names.get(full_name.lower(), 0))

    def add_repo(self, owner: Account, name: str, visibility: str, parent: Repo | None = None) -> Repo:
        repo_id = self.next_id()
        git = Git(self.data / f"{repo_id}.git", parent.git if parent else None)
        repo = self.repos[repo_id] = Repo(repo_id, owner, name, git, visibility, parent=parent)
        repo.set_default_branch(parent.default_branch if parent else "main")
        self.names[repo.full_name.lower()] = repo_id
        return repo

    def add_token(self, actor: Actor) -> str:
        token = ("ghs_" if actor.app else "ghp_") + secrets.token_hex(18)
        self.tokens[token] = actor
        return token
