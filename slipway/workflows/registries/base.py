"""What every kind of registry tells the workflows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

from slipway.spec.image_registries import allowed_registries

from ..emit import Tree
from ..renderer import Renderer
from ..requirements import Side


@dataclass(frozen=True)
class Login:
    """What a job needs in order to use some registries. The empty one needs nothing."""

    steps: list[Tree] = field(default_factory=list)
    permissions: Tree = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    """The names that the caller of the job's workflow must pass on."""

    @classmethod
    def to_all(cls, logins: Iterable["Login"]) -> "Login":
        whole = cls()
        for login in logins:
            whole.steps.extend(login.steps)
            whole.permissions.update(login.permissions)
            whole.secrets.extend(login.secrets)
        return whole


@dataclass(frozen=True)
class BuildLogin:
    """What the caller of a build passes, so that it can push."""

    inputs: dict[str, str] = field(default_factory=dict)
    """Each is an expression."""
    secrets: list[str] = field(default_factory=list)


class Registry(ABC):
    """One kind of registry, as one repo uses it. Docker holds one login for a host, so each job gets at most one."""

    kind: ClassVar[str]
    """Its name in the stack file."""

    def __init__(self, renderer: Renderer) -> None:
        self.renderer, images = renderer, renderer.repo.images
        self.entries = [
            each for each in allowed_registries(renderer.stack, renderer.key) if each.split(":")[0] == self.kind
        ]
        self.stages = bool(images) and renderer.stack.staging.registry == self.kind
        self.is_private = self.kind in renderer.repo.logins
        self.publishes = bool(self.entries) and renderer.stack.production

    @abstractmethod
    def addresses(self) -> list[str]:
        """Return globs of the repositories here that TAGS may name, if the stack allows this registry."""

    @abstractmethod
    def publisher(self, environment: str) -> Login:
        """Return the login of a job that copies staged images to their tags."""

    @abstractmethod
    def reader(self) -> Login:
        """Return the login of a leg's job, for staged images and for private published ones."""

    @property
    def _has_secrets(self) -> str:
        """The condition that is false for a fork, for Dependabot, and in a copy of the repo under another owner."""
        return (
            f"github.secret_source == 'Actions' && github.event_name != 'pull_request_target' && {self.renderer.ours}"
        )


class StagingRegistry(Registry):
    """A registry that can also hold images while they are tested."""

    has_trusted_cache: ClassVar[bool]
    """Whether it keeps a cache that no pull request can write."""

    @abstractmethod
    def repository(self, side: Side) -> str:
        """Return an expression for the staging repository's address."""

    @abstractmethod
    def builder(self, side: Side, environment: str) -> BuildLogin:
        """Return what lets a build in this environment push to the staging repository."""

    @abstractmethod
    def build_steps(self, when: str) -> list[Tree]:
        """Return the steps that log in with what `builder` has passed."""

    @property
    def account(self) -> str:
        """The AWS account that the staging repository must be in, if any."""
        return ""
