"""Simulated figures for the runner controller: hard loads, then waits, idle time, GitHub requests and spares.

Usage: python -m benchmarks.runners [--hours 8]

The controller is the real one. GitHub, AWS, the nodes and time are simulated, so the output depends on nothing else.

It follows from these assumptions, none of which was measured:
- A webhook reaches the queue in 0.5 to 1.5 s, with no cold start.
- A request to GitHub takes 0.2 s, and 64 run at a time. GitHub allows 5,000 an hour, and 900 points in any 60 s over
  all endpoints. A 304 answer counts only towards the second. ETags are lost with each hourly token.
- A job's record changes 10 times while it runs, and each change costs a request.
- DescribeInstances takes 0.3 s, and RunInstances 1.5 s. EC2 allows a burst of 5 launches, then 2 a second, and nobody
  else uses that limit.
- The spot price is 35% to 55% of on-demand.
- A boot takes 2 to 5 minutes. A runner takes its job in 2 s, and its node powers off 5 s after the job. `print_spares`
  has its own times for a start.
"""

import argparse
import logging

from tests.controller.sim import loads
from tests.controller.sim.billing import PRICES
from tests.controller.sim.loads import percentile, waits
from tests.controller.sim.starts import starts
from tests.controller.sim.workload import STORM
from tests.controller.sim.world import Faults


def idle_share(sim):
    """Of the time paid for after a node's own boot, the share in which it ran no job."""
    paid = working = 0
    for machine in sim.machines.all:
        if machine.booted:
            paid += machine.ended - machine.booted
            if job := machine.group[0].job:
                working += max(min(job.ended_at, machine.ended) - job.started_at, 0)
    return 1 - working / paid


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_wait(load, sim):
    assert not sim.world.violations, sim.world.violations
    median, p95 = (percentile(waits(sim), percent) for percent in (50, 95))
    print_row(load, f"95% launched within {p95:.1f} s (median {median:.1f} s)")


def print_hard_loads(at_200_repos):
    print("| simulated load | result |\n|---|---|")
    print_wait("40 jobs at once, the first type sold out", loads.burst())
    print_wait("the same, with `spot: true`", loads.burst(spot=True))
    limits = loads.backlog().github.limits
    print_row("600 runs waiting", f"{limits.most_reads} GitHub reads in the worst minute ({limits.most_points} points)")
    print_wait("200 repos, 50 pushes an hour", at_200_repos)
    launched = len(loads.refused_registration().machines.all)
    print_row("6 two-node jobs, registration refused", f"{launched} machines launched")


def print_steady_loads(hours, at_200_repos):
    """Print the waits from being queued until EC2 accepts the launch. Counted requests leave out the 304 answers.

    Each push starts a run of 5 hosted jobs of 1 to 10 minutes, and a run of 1 or 2 pool jobs of 5 to 25 minutes. Of the
    pool jobs 15% have two nodes, and a tenth of their runs are cancelled. The pools never fill. "Every fault" has the
    rates of the 10,000-job test without its long outages, and loses a fifth of the webhooks. Without webhooks a job
    waits for a tick to list its repo, which at 200 repos takes up to two ticks.
    """
    print("\n| simulated | pool jobs | wait p50 | wait p95 | idle | counted requests/h | all requests/h |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, repos, pushes, options in [
        ("20 repos, 10 pushes/h", 20, 10, {}),
        ("20 repos, 10 pushes/h, no webhooks", 20, 10, {"webhooks": False}),
        ("20 repos, 10 pushes/h, every fault", 20, 10, {"faults": STORM}),
        ("200 repos, 50 pushes/h", 200, 50, None),
        ("200 repos, 50 pushes/h, no webhooks", 200, 50, {"webhooks": False}),
        ("200 repos, 100 pushes/h", 200, 100, {}),
    ]:
        sim = at_200_repos if options is None else loads.steady(repos, pushes, hours, **options)
        requests = [f"{sim.github.requests[kind] / hours:,.0f}" for kind in ("counted", "sent")]
        assert sim.settle() == []
        seconds = [f"{percentile(waits(sim), percent):.1f} s" for percent in (50, 95)]
        print_row(name, f"{len(waits(sim)):,}", *seconds, f"{idle_share(sim):.1%}", *requests)


def print_spot(hours):
    """Print the whole bill, with lost work, against the on-demand price of the launches that were not interrupted.

    A marked node is taken back at a random time in its first 15 minutes, unless it has finished by then. One re-run
    covers all of a run's interruptions, and a run that a person cancels gets none.
    """
    print(
        "\n| simulated, 20 repos on spot | nodes on spot | interrupted jobs | runs run again | cost against on-demand |"
    )
    print("|---|--:|--:|--:|--:|")
    for chance in (0.02, 0.2):
        sim = loads.steady(20, 10, hours, spot=True, faults=Faults(interruption=chance))
        assert sim.settle() == []
        machines = sim.machines.all
        useful = [each for each in machines if each.group[0].job and not each.group[0].job.interrupted]
        on_demand = (
            sum(PRICES[each.launch.option.instance_type] * (each.ended - each.started) for each in useful) / 3600
        )
        print_row(
            f"{chance:.0%} of spot nodes marked to be taken back",
            f"{sum(each.launch.market == 'spot' for each in machines) / len(machines):.0%}",
            str(sum(job.interrupted for job in sim.github.jobs.values())),
            str(sim.world.seen["rerun"]),
            f"{sum(sim.cost_by_month().values()) / on_demand:.0%}",
        )


def print_spares():
    """Print the times from being queued until the command runs, for the steady loads' jobs of one node.

    The pool has `minutes: 30`, costs $4.60 an hour and never fills, and there are no faults. A spare is ready if it had
    passed its checks when the job was queued. A start on one takes the controller's pass, and then:
    - 2 s for the node to see its claim, which `benchmarks.nodes` measures;
    - 3 s for the runner to ask for a job, and 8 s for the job's steps, which `benchmarks.real_runner` measures without
      a network;
    - an assumed 10 s for GitHub to hand over the job;
    - beside those, an assumed 60 s for a pull, unless the spare has the image. Each repo has an image of its own.
    """
    print("\n| simulated | spares | jobs | found one ready | of those, within 30 s | their p50 | their p95 ", end="")
    print("| found one booting | all jobs' p50 | cost | a job |\n|---" + "|--:" * 10 + "|")
    for name, load, counts in [
        ("1 repo, 1 push/h", (1, 1, 96), (1, 2)),
        ("1 repo, 10 pushes/h", (1, 10, 24), (1, 2, 4)),
        ("1 repo, 50 pushes/h", (1, 50, 8), (4, 12)),
        ("20 repos, 10 pushes/h", (20, 10, 8), (2, 4)),
    ]:
        without = starts(*load, 0)
        for count in (0, *counts):
            found = starts(*load, count) if count else without
            jobs, ready = len(found.every), found.on_a_ready_spare
            speed = ["", "", ""]
            if ready:
                speed = [f"{sum(seconds <= 30 for seconds in ready) / len(ready):.0%}"]
                speed += [f"{percentile(ready, percent):.0f} s" for percent in (50, 95)]
            shares = [f"{len(each) / jobs:.0%}" if count else "" for each in (ready, found.on_a_booting_spare)]
            cost = f"{found.usd / without.usd - 1:+.0%}" if count else "", f"${found.usd / jobs:.2f}"
            median = f"{percentile(found.every, 50):.0f} s"
            print_row(name, str(count), str(jobs), shares[0], *speed, shares[1], median, *cost)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=8)
    hours = parser.parse_args().hours
    logging.disable(logging.WARNING)
    at_200_repos = loads.steady(200, 50, hours)
    print_hard_loads(at_200_repos)
    print_steady_loads(hours, at_200_repos)
    print_spot(hours)
    print_spares()


if __name__ == "__main__":
    main()
