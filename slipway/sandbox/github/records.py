"""What the stand-in tells tests about itself. The server and its client share these."""

from dataclasses import dataclass
from typing import Any, Literal

FaultKind = Literal["error", "error_after", "rate_limit", "secondary_rate_limit", "hold", "hold_after", "lag"]


@dataclass(frozen=True)
class App:
    id: int
    installation_id: int
    private_key: str


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """The request's path, without /api/v3."""
    query: str
    route: str | None
    """The rule that matched, such as /repos/<owner>/<name>; None if none did, or a fault came first."""
    status: int
    actor: str
    write: bool
    answered_at: float
    body: Any = None
    reply: Any = None


@dataclass(frozen=True)
class RepoState:
    id: int
    default_branch: str
    heads: dict[str, str]
    rulesets: list[dict[str, Any]]
    classic: dict[str, dict[str, Any]]
    secrets: dict[str, str]
    environment_secrets: dict[str, dict[str, str]]
    variables: dict[str, str]


@dataclass(frozen=True)
class Snapshot:
    request: str
    """The write that led here, such as "PUT /repos/acme/trainer/rulesets/7"; empty for the first."""
    repos: dict[str, RepoState]
