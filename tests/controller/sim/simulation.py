"""The real controller, woken by a queue, against the fakes. It notes each broken promise as it happens."""

import hashlib
import hmac
import json
from collections import Counter, deque
from datetime import UTC, datetime

from slipway.controller import label, reconcile, webhook
from slipway.controller.clients import Clients
from slipway.controller.config import VISIBILITY_SECONDS, Config, Limit, Option, Pool, Repo
from slipway.controller.github import GitHub
from slipway.controller.session import GitHubError, Session
from slipway.names import AwsNames

from .aws import FakeLedger, FakeMachines, FakeParameters, FakePrices
from .github import FakeGitHub
from .world import Crash, Faults, ServiceError, World

NEW_MONTH = datetime(2027, 2, 1, tzinfo=UTC).timestamp()
PRICES = {"g6.12xlarge": 4.6, "g5.12xlarge": 5.7, "p4d.24xlarge": 22.0}
REPO = "acme/repo-0"
MOST_OVERTAKEN = 3
"""In how many passes a job may lose its place to a much later one: GitHub can fail to show it for a pass."""


def config(*, repos=1, gpu=4, efa=4, budget=1e9, has_reviewers=True):
    def options(*types):
        return tuple(Option(kind, zone, f"lt-{zone}", 1) for kind in types for zone in ("a", "b"))

    pools = {"gpu": Pool(gpu, options("g6.12xlarge", "g5.12xlarge")), "efa": Pool(efa, options("p4d.24xlarge"))}
    repo = Repo({"gpu": Limit(1, 60), "efa": Limit(4, 60)}, has_reviewers)
    return Config(budget, pools, {f"acme/repo-{number}": repo for number in range(repos)})


def asking(pool="gpu", nodes=1, minutes=30, leg="leg", run="{run}"):
    return label.label(pool=pool, nodes=nodes, minutes=minutes, run=run, attempt=1, leg=leg)


class Simulation:
    def __init__(self, config, faults=Faults(), *, seed=0, start=NEW_MONTH - 20 * 86400, webhooks=True, steps=0):  # noqa: B008
        self.world = world = World(seed, faults, start)
        self.github = FakeGitHub(world, self._deliver if webhooks else lambda job, action: None, steps)
        self.parameters = FakeParameters(world)
        self.machines = FakeMachines(world, self.github, self.parameters, self._check_launch)
        self.ledger = FakeLedger(world, config)
        self.prices = dict(PRICES)
        self.config, self.report = config, None
        self._messages, self._clients = deque(), None
        world.after(world.random.uniform(0, 60), self._tick)

    def job(self, text=None, seconds=300, repo=REPO, **run_facts):
        """Queues a run of one job."""
        return self.github.queue(self.github.start_run(repo, **run_facts), text or asking(), seconds)

    def run_for(self, seconds, until=lambda: False):
        end = self.world.now + seconds
        self.world.after(seconds, lambda: None)
        while self.world.now < end and not until():
            if self._messages:
                self._pass()
            else:
                self.world.next_event()

    def settle(self):
        """Runs until all is quiet, and returns the rules that were broken."""
        self.run_for(25 * 3600, until=lambda: not any(self.github.active.values()))
        self.run_for(3 * 3600, until=lambda: not any(self._leftovers().values()))
        self._check_bill()
        self._check_jobs()
        return self.world.violations

    def cost_by_month(self):
        """What AWS would bill, before and after NEW_MONTH."""
        costs = Counter()
        for machine in self.machines.all:
            end, hourly = machine.ended or self.world.now, PRICES[machine.launch.option.instance_type]
            costs["2027-01"] += max(min(end, NEW_MONTH) - machine.started, 0) * hourly / 3600
            costs["2027-02"] += max(end - max(machine.started, NEW_MONTH), 0) * hourly / 3600
        return costs

    def charged(self, month):
        return sum(row.usd for row in self.ledger.months[month].values())

    def _tick(self):
        self._messages.append('{"detail-type": "Scheduled Event"}')
        self.world.after(60, self._tick)

    def _deliver(self, job, action):
        world = self.world
        event = {
            "action": action,
            "repository": {"full_name": job.run.repo},
            "workflow_job": {"run_id": job.run.id, "labels": [job.label]},
        }
        body = json.dumps(event)
        signature = "sha256=" + hmac.new(b"secret", body.encode(), hashlib.sha256).hexdigest()
        request = {"body": body, "headers": {"x-github-event": "workflow_job", "x-hub-signature-256": signature}}
        for _ in range(0 if world.strikes("lost_event") else 1 + world.strikes("doubled_event")):
            delay = world.random.uniform(0.5, 600 if world.strikes("late_event") else 1.5)
            world.after(delay, webhook.receive, request, "secret", self._messages.append)

    def _pass(self):
        world, began = self.world, self.world.now
        batch = [self._messages.popleft() for _ in range(min(10, len(self._messages)))]
        hints, tick = webhook.read_messages(batch)
        self._clients = self._clients or self._cold_start()
        world.seen["pass"] += 1
        try:
            self.report = reconcile.reconcile(self._clients, hints, tick=tick)
        except Crash:
            # The batch comes back when its visibility time-out ends, and nothing passes it until then.
            self._clients = None
            self._messages.extendleft(reversed(batch))
            world.advance(max(began + VISIBILITY_SECONDS - world.now, 0))
            return
        for failure in self.report.failures:
            if not isinstance(failure, ServiceError | GitHubError):
                raise failure

    def _cold_start(self):
        world = self.world
        return Clients(
            names=AwsNames("sim").for_controller,
            github=GitHub(Session(self.github.send, "acme", lambda: "jwt", world.clock)),
            machines=self.machines,
            parameters=self.parameters,
            prices=FakePrices(self.prices),
            ledger=self.ledger,
            clock=world.clock,
            group_token=lambda launch: f"token of {launch}",
            each=world.each,
        )

    def _check_launch(self, group):
        launch, violated = group[0].launch, self.world.violated
        job, live = self.github.jobs[launch.job], self.machines.live()
        job.groups.append(group)
        if job.doomed:
            violated("forbidden", f"job {job.id} ({job.label}) got machines")
        if sum(machine.launch.pool == launch.pool for machine in live) > self.config.pools[launch.pool].max_nodes:
            violated("max_nodes", f"{launch.id} overfilled pool {launch.pool}")
        sharing = [other for other in job.run.jobs if other.label == job.label]
        groups = {machine.group[0].id for machine in live if machine.launch.label == job.label}
        if len(groups) > len(sharing) or all(other.runner for other in sharing):
            violated("twice", f"job {job.id} has machines already")
        for other in self._queued():
            fair = other.doomed or other.explanation or other.groups or f"/pool={launch.pool}/" not in other.label
            if not fair and other.queued_at < job.queued_at - 300:
                other.overtaken_in.add(self.world.seen["pass"])
                if len(other.overtaken_in) > MOST_OVERTAKEN and not self._lacks_capacity(other):
                    violated("starved", f"job {other.id} is passed again and again")

    def _queued(self):
        runs = (run for active in self.github.active.values() for run in active.values())
        return (job for run in runs for job in run.jobs if job.status == "queued")

    def _lacks_capacity(self, job):
        return any(launch.label == job.label for launch in self.ledger.rows.values())

    def _leftovers(self):
        return {
            "instances": [machine.id for machine in self.machines.live()],
            "parameters": list(self.parameters.values),
            "runners": [runner.name for runners in self.github.runners.values() for runner in runners.values()],
            "launches": list(self.ledger.rows),
            "queue entries": self.ledger.waiting[1],
        }

    def _check_bill(self):
        violated = self.world.violated
        for kind, left in self._leftovers().items():
            if left:
                violated("leaked", f"{kind}: {left[:3]}")
        for machine in self.machines.all:
            if (machine.ended or self.world.now) > machine.launch.deadline:
                violated("deadline", f"{machine.id} billed past its deadline")
        for month, cost in self.cost_by_month().items():
            if cost > self.config.budget_usd:
                violated("budget", f"{month} cost {cost:.0f}")
        cost, charged = sum(self.cost_by_month().values()), sum(map(self.charged, ("2027-01", "2027-02")))
        if charged < cost - 0.01:
            violated("uncounted", f"AWS bills {cost:.2f}, and the ledger holds {charged:.2f}")

    def _check_jobs(self):
        violated = self.world.violated
        for job in self.github.jobs.values():
            if job.status != "completed":
                violated("stranded", f"job {job.id} never ended")
            elif job.explanation and not self._deserved(job):
                violated("refused", job.explanation)

    def _deserved(self, job):
        """Whether the reason that a job was given is true."""
        reason = job.explanation
        if "launches failed" in reason:
            return len(job.groups) >= 3 or bool(self.machines.refusals)
        if "no machines for" in reason:
            return job.ended_at - job.queued_at >= 2 * 3600
        if "lost its machines" in reason:
            return not job.healthy
        if "budget" in reason:
            months = ("2027-01", "2027-02")
            return max(map(self.charged, months)) > self.config.budget_usd - 4 * 22 * 1.5
        return job.doomed
