"""What a node is told: by its launch template, and by the controller."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

GROUP_VARIABLE = "SLIPWAY_GROUP"
"""In a job, the path of the file that holds its `Group`."""


class NodeError(Exception):
    """A failure whose message is all that the reader needs."""


@dataclass(frozen=True)
class Settings:
    """The same for every node of a launch template. Nothing here is secret."""

    root: str
    """Every file and system program is found under this folder. Like `metadata`, it has no default."""
    metadata: str
    parameters: str
    """The folder in SSM that holds each node's config."""
    gpus: dict[str, int]
    """By instance type."""
    efas: int
    ecr: bool
    user: str = "ubuntu"
    port: int = 29300

    def path(self, relative: str) -> Path:
        return Path(self.root, relative)


@dataclass(frozen=True)
class Config:
    """The controller's word to one node. Times are Unix seconds."""

    repository: str
    run: int
    start_by: float
    deadline: float
    rank: int
    peers: list[str]
    token: str = field(repr=False)
    jit_config: str = field(default="", repr=False)
    runner_url: str = ""
    runner_sha256: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            # During an update the controller can be newer than the node, so unknown keys are passed over.
            known = {each.name for each in fields(cls)}
            return cls(**{key: value for key, value in json.loads(text).items() if key in known})
        except (ValueError, TypeError, AttributeError) as error:
            raise NodeError(f"the config is malformed: {error}") from None


@dataclass(frozen=True)
class Group:
    """The nodes of one job, as one of them sees it."""

    rank: int
    peers: list[tuple[str, int]]
    token: str = field(repr=False)
    gpus: int = 0
    devices: list[str] = field(default_factory=list)
    master_port: int = 29500
