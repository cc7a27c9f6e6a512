"""One job in progress, as the stand-ins see it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .act_log import ActLog
from .graph import Task
from .iam import Role
from .repo import SandboxRepo
from .results import Run
from .workflow import Node


class StepError(Exception):
    """The real action or service would fail the step."""


class CannotRehearseError(Exception):
    """The job may well be right, but this machine cannot run it."""


@dataclass(frozen=True)
class Action:
    folder: Path
    """Its folder, in the checkout or in the job's own copy of all the files of its commit."""
    node: Node

    @property
    def is_composite(self) -> bool:
        return bool(self.node["runs"]["using"] == "composite")

    @property
    def steps(self) -> list[Node]:
        return list(self.node["runs"].get("steps", ()))


@dataclass
class Running:
    repo: SandboxRepo
    run: Run
    task: Task
    folder: Path
    environment: str | None
    secrets: Mapping[str, str]
    online: bool
    stand_ins: Mapping[str, "StandIn"] = field(default_factory=dict)
    actions: dict[str, Action] = field(default_factory=dict)
    """The composite actions that were fetched before its first step, by what `uses` says."""
    unread: list[str] = field(default_factory=list)
    """What `uses` says in each step whose action is read only when that step comes to run."""
    role: Role | None = None
    logins: dict[str, Callable[[str, bool], bool]] = field(default_factory=dict)
    """For each registry host, whether the login may read, or also write, a repository there."""
    images: set[str] = field(default_factory=set)
    """The names that the job has given to images in the engine."""
    has_containers: bool = False
    outputs: dict[str, str] = field(default_factory=dict)
    obstacle: str | None = None
    """What it came to that cannot be rehearsed, before any step had failed."""
    lacks: set[str] = field(default_factory=set)
    """The artifacts that it asked for, before any step had failed, of jobs that were not run."""

    @property
    def log(self) -> Path:
        return self.folder / "act" / "log"

    @property
    def has_failed(self) -> bool:
        return ActLog(self.log.read_text(encoding="utf-8", errors="replace"), ()).has_failed

    @property
    def label(self) -> str:
        """The Docker label of the job's containers."""
        return f"slipway.job={self.folder.name}"

    @property
    def artifacts(self) -> Path:
        return self.repo.artifacts(self.run.id)

    @property
    def pip_settings(self) -> dict[str, str]:
        index = {"PIP_INDEX_URL": f"{self.repo.box.urls.pypi}/simple/", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        return index | ({"PIP_EXTRA_INDEX_URL": "https://pypi.org/simple/"} if self.online else {})

    def oidc_claims(self, audience: str) -> dict[str, str]:
        """Return what GitHub would put in this job's token. Sandbox repos are new, so their subjects hold ids."""
        if self.task.permissions.get("id-token") != "write" or self.run.event.untrusted:
            raise StepError("The job gets no OIDC token: that needs id-token: write, which a fork never has.")
        event, details = self.run.event, self.repo.details
        if self.environment:
            context = f"environment:{self.environment}"
        else:
            context = "pull_request" if event.name.startswith("pull_request") else f"ref:{event.ref}"
        owner = details["owner"]
        return {
            "aud": audience,
            "sub": f"repo:{owner['login']}@{owner['id']}/{details['name']}@{details['id']}:{context}",
            "ref": event.ref,
            "repository": self.repo.name,
            "repository_id": str(details["id"]),
            "repository_owner_id": str(owner["id"]),
        }


@dataclass(frozen=True)
class Step:
    """A step that `uses` an action."""

    job: Running
    inputs: Mapping[str, str]
    env: Mapping[str, str]

    def flag(self, name: str, default: bool = False) -> bool:
        return (self.inputs.get(name) or str(default)).lower() == "true"

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.inputs.get(name, "").splitlines() if line.strip()]

    def path(self, relative: str) -> Path:
        return Path(self.env["GITHUB_WORKSPACE"], relative)

    def write(self, file: str, values: Mapping[str, str]) -> None:
        """Appends to GITHUB_OUTPUT or GITHUB_ENV."""
        with Path(self.env[file]).open("a") as out:
            out.writelines(f"{name}={value}\n" for name, value in values.items())


@dataclass(frozen=True)
class StandIn:
    """What runs in place of an action."""

    run: Callable[[Step], str | None]
    """Returns what to log."""
    inputs: str
    """Every input of the real action, separated by spaces."""
    required: str = ""
