"""How soon jobs reach their command in a pool with spares, and what the spares cost."""

from dataclasses import dataclass

from slipway.controller.config import SparesConfig

from . import loads
from .billing import bill

GITHUB_SECONDS = 10
"""What GitHub is reported to take to hand a job to a runner."""
RUNNER_SECONDS, STEPS_SECONDS, NODE_SECONDS = 3, 5, 3
"""The runner's start, a job's steps before its leg, and `slipway-node`'s part. See benchmarks/runners.py."""
PULL_SECONDS = 60


@dataclass(frozen=True)
class Starts:
    """The seconds from being queued to the command, for each job of the pool."""

    every: list[float]
    on_a_ready_spare: list[float]
    on_a_booting_spare: list[float]
    usd: float


def starts(repos, pushes_an_hour, hours, nodes, minutes=30):
    """Each repo has an image of its own."""
    spares = SparesConfig(nodes, minutes) if nodes else None
    sim = loads.steady(repos, pushes_an_hour, hours, spares=spares, handover=RUNNER_SECONDS + GITHUB_SECONDS)
    assert sim.settle() == []
    jobs = [job for job in sim.github.jobs.values() if job.machines and job.machines[0].launch.pool == "gpu"]
    claiming = [job for job in jobs if job.machines[0].launch.took_over]
    return Starts(
        every=[_seconds(job) for job in jobs],
        on_a_ready_spare=[_seconds(job) for job in claiming if job.machines[0].booted <= job.queued_at],
        on_a_booting_spare=[_seconds(job) for job in claiming if job.machines[0].booted > job.queued_at],
        usd=sum(bill([each for each in sim.machines.all if each.launch.pool == "gpu"], sim.world.now).values()),
    )


def _seconds(job):
    """A machine that did not pull the job's image as a spare begins to when it has its config."""
    (machine,) = job.machines
    pulled = machine.pulls.get(job.run.repo, max(machine.booted, machine.launch.billed_from)) + PULL_SECONDS
    return max(job.started_at + STEPS_SECONDS, pulled) + NODE_SECONDS - job.queued_at
