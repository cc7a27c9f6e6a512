"""What the controller knows at one moment. Times are seconds since the epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..config import Config, Option
from ..label import leg_in
from .runs import Job, Run, Runner
from .trust import FORK

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

BOOT = 20 * MINUTE
"""A runner that has no job this long after its launch powers off."""
GRACE = 10 * MINUTE
"""The time between the latest moment that a job can end and its machines' deadline."""
ASKING = 3 * MINUTE
"""How long EC2 is asked again for a launch that it has neither confirmed nor rejected."""
EC2_LAG = 3 * MINUTE
"""How long a new instance may be missing from EC2's listing."""
GITHUB_LAG = MINUTE
"""How old an answer from GitHub may be."""

Market = Literal["on-demand", "spot", "reserved"]


@dataclass(frozen=True)
class Node:
    id: str
    state: str
    pool: str
    launch: str
    deadline: float
    boot: str | None = None
    """The node's own verdict: "ok", or what is wrong with it."""
    state_reason: str = ""
    """EC2's code and message for why it has stopped."""

    @property
    def interrupted(self) -> bool:
        return self.state_reason.startswith("Server.SpotInstanceTermination")

    @property
    def found_no_capacity(self) -> bool:
        """Whether EC2 accepted its launch and then had no machine for it."""
        return self.state_reason.startswith("Server.InsufficientInstanceCapacity")

    @property
    def live(self) -> bool:
        """A stopped instance counts: it bills for its disk, and can be started again."""
        return self.state not in ("shutting-down", "terminated")


@dataclass(frozen=True)
class Launch:
    """The machines for one job. It is recorded before EC2 is asked, so no crash can lose track of them."""

    id: str
    """This is also the runner's name."""
    repo: str
    run: int
    job: int
    label: str
    pool: str
    nodes: int
    option: Option
    hourly_usd: float
    """One node's on-demand price. Until EC2 has granted an offer, it is that of the dearest."""
    created: float
    deadline: float
    instances: tuple[str, ...] = ()
    """The instances' ids, in the order of their ranks."""
    addresses: tuple[str, ...] = ()
    briefed: bool = False
    """Whether every node has been sent its config."""
    lost_at: float | None = None
    ended: float | None = None
    reason: str = ""
    no_capacity: bool = False
    unregistered: bool = False
    """Whether GitHub refused to register its runner."""
    suspect: str | None = None
    """The instance whose log is most likely to say why the launch failed."""
    sha: str = ""
    trust: str = FORK
    staged_in: str = ""
    queued_at: float | None = None
    launched_at: float | None = None
    """The time just before EC2 was first asked for the current offer."""
    placement_group: str | None = None
    market: Market = "on-demand"
    max_spot_usd: float | None = None
    """The pool's own price. Without it, EC2 holds spot to the on-demand price."""
    spot_usd: tuple[float, ...] = ()
    """One node's price in each hour of the launch, as far as it is known."""
    unbilled_nodes: int = 0
    """EC2 charges nothing for a machine that it never started, or that it took back within the first hour."""
    interrupted_at: float | None = None
    rerun: Literal["due", "explained", "cancelled", "requested"] | None = None
    """How far an interrupted job's re-run has come. Cancelled means that the controller has ended the first attempt."""
    rerun_requested_at: float | None = None

    @property
    def leg(self) -> str:
        return leg_in(self.label)

    @property
    def description(self) -> str:
        prefix = "spot " if self.market == "spot" else ""
        return f"{prefix}{self.option.instance_type} in {self.option.zone}"

    @property
    def may_have_machines(self) -> bool:
        """Whether EC2 may have been asked."""
        return self.launched_at is not None

    @property
    def billed_from(self) -> float:
        return self.launched_at or self.created

    @property
    def start_by(self) -> float:
        return self.created + BOOT

    @property
    def listed_by(self) -> float:
        """Until then, a machine that EC2 does not list may still be on its way."""
        return self.created + ASKING + EC2_LAG

    @property
    def worst_usd(self) -> float:
        return self.nodes * self.hourly_usd * (self.deadline - self.created) / HOUR


@dataclass(frozen=True)
class Waiting:
    """A job that has no machines, and why."""

    repo: str
    run: int
    job: int
    name: str
    pool: str
    nodes: int
    since: float
    reason: str
    stage: Literal["queued", "refused", "explained"] = "queued"
    """A refused job will never run. It is explained once a check run says so."""
    cancelled_at: float | None = None
    in_line: bool = True
    """Whether it holds a place. A job that waits for an approval, for one, holds up nobody."""
    worst_usd: float = 0
    instance: str | None = None
    """The node whose log goes into its check."""

    @property
    def is_new(self) -> bool:
        """Whether it is in line on a webhook's word alone. Reading its run gives it a cost."""
        return self.stage == "queued" and self.in_line and not self.worst_usd

    @classmethod
    def of(cls, repo: str, run: int, job: Job, reason: str) -> "Waiting":
        pool, nodes = (job.request.pool[:24], job.request.nodes) if job.request else ("", 0)
        return cls(repo, run, job.id, job.name[:100], pool, nodes, job.queued_at, reason)


@dataclass(frozen=True)
class State:
    prefix: str
    config: Config
    nodes: Sequence[Node] = ()
    launches: Sequence[Launch] = ()
    spent_usd: float = 0
    """What the launches that have ended cost this month."""
    waiting: Sequence[Waiting] = ()
    """The queue as the last pass left it, oldest first."""
    may_read_new_jobs: bool = True
    """Any fork can queue jobs, so reading them must not take the last requests from the jobs that can run."""
    runs: Mapping[int, Run] = field(default_factory=dict)
    """A run that was not read, or that GitHub did not answer for, is absent. One that is gone has no jobs."""
    runners: Mapping[str, Mapping[str, Runner]] = field(default_factory=dict)
    """The runners by repo, and then by name. A repo whose runners were not read is absent."""
    prices: Mapping[str, float | None] = field(default_factory=dict)
    """Each instance type's price, or None if the list has none. A type is absent if the list did not answer."""
    blocks: Mapping[str, tuple[float, float] | None] = field(default_factory=dict)
    """Each Capacity Block's start and end, or None if it does not exist. One is absent if EC2 did not answer."""

    @property
    def unspent_usd(self) -> float:
        return self.config.budget_usd - self.spent_usd
