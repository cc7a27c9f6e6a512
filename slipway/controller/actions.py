"""What a plan can ask for. Each action is safe to repeat, and to abandon between any two of its calls."""

from dataclasses import dataclass

from .config import Option
from .state import Launch, Run, Runner, Waiting


@dataclass(frozen=True)
class Start:
    """Record the launch, ask EC2 for each offer in turn, and brief the machines."""

    launch: Launch
    offers: tuple[tuple[Option, float], ...]
    """Each option with its hourly price."""


@dataclass(frozen=True)
class SendConfig:
    """Register the runner, and give each machine its config."""

    launch: Launch
    stale: Runner | None = None
    """Registered by an earlier try, whose config is lost."""


@dataclass(frozen=True)
class Record:
    launch: Launch


@dataclass(frozen=True)
class End:
    """Terminate what is live, delete the parameters, and charge the ledger."""

    launch: Launch
    live: tuple[str, ...]
    unless_busy: Runner | None = None
    """Removed first. GitHub refuses that for a runner that has just taken a job, and the machines then stay."""


@dataclass(frozen=True)
class Terminate:
    """Instances that no launch accounts for."""

    pool: str
    instances: tuple[str, ...]


@dataclass(frozen=True)
class Deregister:
    runner: Runner


@dataclass(frozen=True)
class Forget:
    launch: Launch


@dataclass(frozen=True)
class Explain:
    """Post a check run that says why these jobs will never run."""

    run: Run
    jobs: tuple[Waiting, ...]


@dataclass(frozen=True)
class Cancel:
    run: Run
    force: bool


Action = Start | SendConfig | Record | End | Terminate | Deregister | Forget | Explain | Cancel
