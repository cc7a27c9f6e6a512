"""A run's plan, as the Plan job hands it to the others in an artifact."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from slipway.spec.image_names import is_reference

from .job import StepError, temporary

if TYPE_CHECKING:
    from slipway.spec import Leg

Kind = Literal["lint", "build", "leg", "coverage", "package", "job"]


def digest(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=vars).encode()).hexdigest()[:length]


@dataclass(frozen=True)
class LegDefinition:
    """All that it takes to run a leg."""

    name: str
    command: str
    key: str = ""
    """The name under `tests`, which the legs of one matrix share."""
    image: str = ""
    python: str = ""
    nodes: int = 0
    """How many machines of a pool run it, or 0 without a pool."""
    gpus: int = 0
    """How many of each node's GPUs it gets, or 0 for all."""
    timeout_minutes: float = 0
    """Its job's, or 0 if nothing will end it."""
    stall_minutes: float = 0
    """For how long it may be silent, or 0 for no limit."""
    env: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    cache: list[str] = field(default_factory=list)
    keeps_cache: bool = True
    """If not, it finds the folders of `cache` empty, and they are not saved."""
    artifacts: list[str] = field(default_factory=list)
    downloads: list[str] = field(default_factory=list)
    """The names of the legs whose `artifacts` it gets."""
    hooks: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The steps of `before` and of `finally`, if it has any."""
    docker_options: list[str] = field(default_factory=list)
    workdir: str = "/workspace"
    keep_entrypoint: bool = False
    required: bool = True
    allow: list[str] = field(default_factory=list)
    handed_on: bool = False
    """Whether another leg downloads its `artifacts`."""
    staged: bool = False
    """Whether it runs on the digest that this run staged."""
    wheel: bool = False
    """Whether it tests the wheels that this run built."""

    @property
    def is_on_own_image(self) -> bool:
        return bool(self.image) and not is_reference(self.image)

    @classmethod
    def of(
        cls, name: str, leg: "Leg", *, downloads: Sequence[str] = (), staged: bool = False, wheel: bool = False
    ) -> "LegDefinition":
        same = {"image", "env", "secrets", "cache", "artifacts", "docker_options", "workdir", "keep_entrypoint"}
        return cls(
            name=name,
            command=leg.run,
            key=leg.key,
            python=leg.python or "",
            nodes=leg.nodes if leg.pool else 0,
            gpus=leg.gpus or 0,
            timeout_minutes=leg.timeout_minutes,
            stall_minutes=leg.most_silent_minutes,
            required=leg.required,
            allow=list(leg.allow),
            downloads=list(downloads),
            hooks={key: [step.as_in_an_action for step in steps] for key, steps in leg.hooks.items()},
            staged=staged,
            wheel=wheel,
            **leg.model_dump(mode="json", include=same),
        )


@dataclass(frozen=True)
class Task:
    """One job that a run may start."""

    kind: Kind
    name: str
    id: str
    """A digest of all that decides its result. It is in the job's name, where other runs find it."""
    definition: dict[str, Any] = field(default_factory=dict)
    """A leg's LegDefinition, the lint's `command`, or coverage's `floor` and `legs`."""
    call: str = ""
    """The job of a stage that runs it."""
    route: dict[str, Any] = field(default_factory=dict)
    """Its row in that job's matrix."""
    track: str = "legs"
    """The call of the pipeline that runs it, if it is required."""
    required: bool = True
    why_not: str = ""
    """Why it is not due, whatever becomes of the pull request."""
    label: str = ""
    skips_drafts: bool = False
    is_helper: bool = False
    """A helper is due only if a due task wants it."""
    wants: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """The ids of the legs whose files it downloads. They are due when it is, whatever their own conditions."""
    after: list[str] = field(default_factory=list)
    """The ids of the tasks that must pass first, if they are due."""


@dataclass(frozen=True)
class RunPlan:
    pipeline: str
    attempt: int
    tasks: list[Task] = field(default_factory=list)
    """Each comes after those that it waits for."""
    stages: dict[str, list[str]] = field(default_factory=dict)
    """The ids of the tasks that this run starts, by TRACK/STAGE."""
    problems: list[str] = field(default_factory=list)
    """What fails the gate, whatever passes."""
    idle_runs: dict[str, int] = field(default_factory=dict)
    """The attempt of each earlier run, by its id, that ended without running a task."""
    images: list[dict[str, Any]] | None = None
    """The image config, with this run's build arguments, if any task needs it."""

    @property
    def id(self) -> str:
        return f"{self.pipeline}-{self.attempt}-{digest(self, 32)}"

    @property
    def started(self) -> set[str]:
        return {id for ids in self.stages.values() for id in ids}

    @property
    def tracks(self) -> list[str]:
        return list(dict.fromkeys(name.partition("/")[0] for name in self.stages))

    def definition(self, kind: Kind, name: str = "") -> dict[str, Any]:
        return next(task.definition for task in self.tasks if task.kind == kind and name in ("", task.name))

    def save(self) -> None:
        _file(self.id).parent.mkdir(parents=True, exist_ok=True)
        _file(self.id).write_text(json.dumps(self, default=vars))

    @classmethod
    def parse(cls, text: bytes) -> "RunPlan":
        data = json.loads(text)
        return cls(**data | {"tasks": [Task(**task) for task in data["tasks"]]})

    @classmethod
    def load(cls, id: str) -> "RunPlan":
        """Any job of a run can replace an artifact, but not the output that holds the id."""
        try:
            plan = cls.parse(_file(id).read_bytes())
        except (OSError, ValueError, LookupError, TypeError):
            plan = None
        if not plan or plan.id != id:
            raise StepError("This run's plan has expired, or another job has replaced it. Re-run all jobs.")
        return plan


def _file(id: str) -> Path:
    return temporary("plan", f"{id}.json")
