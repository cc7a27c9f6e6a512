"""The promises that the simulation holds the controller to. Each broken one is noted under the name of its rule."""

from itertools import pairwise

from .billing import INTERRUPTED, bill

MOST_OVERTAKEN = 3
"""In how many passes a job may lose its place to a much later one: GitHub can fail to show it for a pass."""
MONTHS = ("2027-01", "2027-02")


class Judge:
    def __init__(self, sim):
        self.sim, self.world, self.github, self.violated = sim, sim.world, sim.github, sim.world.violated

    def check_launch(self, group):
        launch, violated = group[0].launch, self.violated
        job, live = self.github.jobs[launch.job], self.sim.machines.live()
        job.groups.append(group)
        if job.doomed:
            violated("forbidden", f"job {job.id} ({job.label}) got machines")
        if launch.id not in self.github.ever_registered:
            violated("unregistered", f"{launch.id} got machines before GitHub had registered its runner")
        if sum(machine.launch.pool == launch.pool for machine in live) > self.sim.config.pools[launch.pool].max_nodes:
            violated("max_nodes", f"{launch.id} overfilled pool {launch.pool}")
        sharing = [other for other in job.run.jobs if other.label == job.label] or [job]
        groups = {machine.group[0].id for machine in live if machine.launch.label == job.label}
        if len(groups) > len(sharing) or all(other.runner for other in sharing):
            violated("twice", f"job {job.id} has machines already")
        if launch.market == "spot":
            self._check_spot(job, launch)
        self._check_order(job, launch)

    def _check_spot(self, job, launch):
        if job.attempt > 1 or job.run.event == "merge_group" or not self.sim.config.pools[launch.pool].spot:
            self.violated("spot", f"job {job.id} got spot, and could not be run again")
        # The controller sees an interruption late, so only those that it must have seen by now are held against it.
        times = self.sim.machines.interruptions[launch.pool][-20:]
        for (first, one), (second, other) in pairwise(times):
            seen = [moment for moment in self.sim.clean_ticks if moment > second + 60]
            is_known = seen and seen[0] < min(second + 300, launch.created)
            if one is not other and second - first < 600 and is_known and launch.created < second + 1800:
                self.violated("unpaused", f"{launch.id} got spot after two interruptions")

    def _check_order(self, job, launch):
        for other in self._queued():
            fair = other.doomed or other.explanation or other.groups or f"/pool={launch.pool}/" not in other.label
            if not fair and other.queued_at < job.queued_at - 300:
                other.overtaken_in.add(self.world.seen["pass"])
                if len(other.overtaken_in) > MOST_OVERTAKEN and not self._lacks_capacity(other):
                    self.violated("starved", f"job {other.id} is passed again and again")

    def _queued(self):
        runs = (run for active in self.github.active.values() for run in active.values())
        return (job for run in runs for job in run.jobs if job.status == "queued")

    def _lacks_capacity(self, job):
        return any(launch.label == job.label for launch in self.sim.ledger.rows.values())

    def leftovers(self):
        sim = self.sim
        return {
            "instances": [machine.id for machine in sim.machines.live()],
            "parameters": list(sim.parameters.values),
            "runners": [runner.name for runners in self.github.runners.values() for runner in runners.values()],
            "launches": list(sim.ledger.rows),
            "queue entries": sim.ledger.waiting[1],
        }

    def check_bill(self):
        sim, violated = self.sim, self.violated
        for kind, left in self.leftovers().items():
            if left:
                violated("leaked", f"{kind}: {left[:3]}")
        for machine in sim.machines.all:
            if (machine.ended or self.world.now) > machine.launch.deadline:
                violated("deadline", f"{machine.id} billed past its deadline")
        self._check_costs()

    def _check_costs(self):
        sim, violated = self.sim, self.violated
        costs = bill(sim.machines.all, self.world.now)
        for month, cost in costs.items():
            if cost > sim.config.budget_usd:
                violated("budget", f"{month} cost {cost:.0f}")
        cost, charged = sum(costs.values()), sum(map(sim.charged, MONTHS))
        if charged < cost - 0.01:
            violated("uncounted", f"AWS bills {cost:.2f}, and the ledger holds {charged:.2f}")
        for group in (group for job in self.github.jobs.values() for group in job.groups):
            own, owed = sim.ledger.charged[group[0].launch.id], sum(bill(group, self.world.now).values())
            if own < 0.7 * owed - 0.01:  # The spot price can step in the second that a launch takes.
                violated("uncounted", f"AWS bills {owed:.2f} for {group[0].launch.id}, which was charged {own:.2f}")
        if charged > 1.3 * cost + 5:  # An outage keeps the controller from seeing machines go.
            violated("overcharged", f"AWS bills {cost:.2f}, and the ledger holds {charged:.2f}")

    def check_jobs(self):
        for job in self.github.jobs.values():
            if job.status != "completed":
                self.violated("stranded", f"job {job.id} never ended")
            elif job.explanation and not self._deserved(job):
                self.violated("refused", job.explanation)
        for run in self.github.runs.values():
            self._check_rerun(run)

    def _check_rerun(self, run):
        stands_in = run.follows and run.head == "fork" and run.follows.attempt == 1
        jobs = run.every_job + (run.follows.every_job if stands_in else [])
        first = [job for job in jobs if job.attempt == 1 and job.conclusion != "success"]
        taken_back = [job for job in first if any(machine.reason == INTERRUPTED for machine in job.machines)]
        if run.attempt > 1 + bool(taken_back):
            self.violated("rerun", f"run {run.id} had {run.attempt} attempts")
        if run.attempt > 1 and not any(job.interruption for job in taken_back):
            self.violated("unexplained", f"run {run.id} was run again, and no check says why")
        lost = [job for job in first if self._was_visibly_interrupted(job) and not _is_taken_over(job)]
        if run.attempt == 1 and lost and not (run.superseded or run.given_up):
            self.violated("not rerun", f"run {run.id} was interrupted, and never run again")

    def _was_visibly_interrupted(self, job):
        """An interruption cannot be known if EC2 lists the machine only while the ledger is down."""
        return job.interrupted and any(each.id in self.sim.machines.shown_as_interrupted for each in job.machines)

    def _deserved(self, job):
        """Whether the reason that a job was given is true."""
        reason, sim = job.explanation, self.sim
        if "launches failed" in reason:
            return len(job.groups) >= 3 or bool(sim.machines.refusals)
        if "no machines for" in reason:
            return job.ended_at - job.queued_at >= 2 * 3600
        if "lost its machines" in reason:
            return not job.healthy
        if "refused to register" in reason:
            return self.world.seen["refused registration"] > 0
        if "budget" in reason:
            return max(map(sim.charged, MONTHS)) > sim.config.budget_usd - 4 * 22 * 1.5
        return job.doomed


def _is_taken_over(job):
    """Whether a later run of the commit has run the job's leg."""
    leg, later = job.label.rpartition("/leg=")[2], job.run.followed_by
    return bool(later) and any(other.label.endswith(f"/leg={leg}") for other in later.every_job)
