"""A repo's pull requests and runs, as GitHub schedules them, with the rendered workflow and the real plan and gate.

Runs enter their concurrency group in any order, only one can wait there, and jobs of different runs interleave. Of a
commit's runs only the newest counts, even if it was cancelled before it had a job. A re-run keeps its place.
"""

from copy import deepcopy
from dataclasses import dataclass, field

from greenlet import greenlet

from slipway.spec.evaluation import evaluate
from tests.workflows.dry_run import events_of, pull
from tests.workflows.hub import Hub

BOT = "github-actions[bot]"


@dataclass
class Attempt:
    run: object
    before: dict = field(default_factory=dict)
    state: str = "created"
    """created, pending, running or ended."""
    group: str = ""
    thread: object = None


@dataclass(frozen=True)
class Ending:
    """One leg's job that ran to its end."""

    leg: str
    pull: int
    head: str
    base: str
    result: str
    run: int
    attempt: int


class World:
    def __init__(self, repo, pipeline, changes=lambda base: ("src/lib.py",), /, **pull_details):
        """`changes` gives the paths that a pull request into a base changes."""
        self.repo, self.file, self.changes, self.details = repo, f"{pipeline}.yaml", changes, pull_details
        self.hub, self.attempts, self.endings, self.failing = Hub(queues=()), [], [], set()
        self.hub.sleep = self._let_others_end
        self._check, self._busy = f"{pipeline} gate", []

    # What people do.

    def open(self, number=7, base="main", head="c1", **details):
        self.hub.pulls[number] = pull(number, base=base, head=head, **self.details | details)
        return self._tell(number, "opened")

    def push(self, head):
        """All the pull requests are from one branch."""
        for number, details in self.hub.pulls.items():
            if details["state"] == "open":
                details["head"]["sha"] = head
                self._tell(number, "synchronize")

    def label(self, name, number=7, *, by_a_workflow=False):
        """Add the label, or take it off if it is there. What a workflow's token does starts no run."""
        labels, label = self.hub.pulls[number]["labels"], {"name": name}
        labels.remove(label) if (is_there := label in labels) else labels.append(label)
        return None if by_a_workflow else self._tell(number, "unlabeled" if is_there else "labeled")

    def edit(self, number=7, base=None):
        self.hub.pulls[number]["base"]["ref"] = base or self.hub.pulls[number]["base"]["ref"]
        return self._tell(number, "edited")

    def mark_ready(self, number=7):
        self.hub.pulls[number]["draft"] = False
        return self._tell(number, "ready_for_review")

    def close(self, number=7, *, merged=False):
        self.hub.pulls[number] |= {"state": "closed", "merged": merged}

    def reopen(self, number=7):
        self.hub.pulls[number]["state"] = "open"
        return self._tell(number, "reopened")

    def rerun(self, run, *, everything=False, from_the_plan=False, by="ann"):
        """Re-run the failed jobs, or all of them. Every job needs Plan, and a re-run of that keeps the artifacts."""
        before = self.repo.next_attempt(self.hub, run, everything, by)
        self.attempts.append(Attempt(run, {} if from_the_plan else before))

    def cancel(self, attempt):
        if attempt.state == "running":
            attempt.run.cancelled = True
        else:
            listed, attempt.state = self.hub.runs[attempt.run.id], "ended"
            listed.status, listed.conclusion, attempt.run.jobs = "completed", "cancelled", {}

    def _tell(self, number, action):
        details = deepcopy(self.hub.pulls[number])
        events = events_of(details, action, self.changes(details["base"]["ref"]))
        runs = [run for event in events for run in self.repo.new_runs(self.hub, event, self.file)]
        self.attempts += map(Attempt, runs)
        return runs[0] if runs else None

    # What GitHub does.

    @property
    def active(self):
        return [attempt for attempt in self.attempts if attempt.state != "ended"]

    @property
    def movable(self):
        running = {attempt.group for attempt in self.active if attempt.state == "running"}
        return [each for each in self.active if not (each.state == "pending" and each.group in running)]

    def move(self, attempt):
        """Let the attempt enter its group, or go on by one job."""
        if attempt.state == "created":
            self._enter(attempt)
            return
        if attempt.state == "pending":
            attempt.state, attempt.thread = "running", greenlet(lambda: self._perform(attempt))
        self._busy.append(attempt)
        attempt.thread.parent = greenlet.getcurrent()
        attempt.thread.switch()
        self._busy.pop()
        while self.hub.reruns:
            listed, everything = self.hub.reruns.pop()
            if listed.status == "completed":
                self.rerun(listed.run, everything=everything, from_the_plan=True, by=BOT)

    def settle(self, choose=lambda movable: movable[0]):
        for _ in range(2000):
            if not self.active:
                return self
            self.move(choose(self.movable))
        raise AssertionError("The runs keep starting each other")

    def _enter(self, attempt):
        rules = evaluate(self.repo.workflows[self.file]["concurrency"], {"github": self.repo.context(attempt.run)})
        for other in self.active:
            if other.group == rules["group"] and (other.state == "pending" or rules["cancel-in-progress"]):
                self.cancel(other)
        attempt.group, attempt.state = rules["group"], "pending"

    def _perform(self, attempt):
        run, details = attempt.run, attempt.run.event.payload["pull_request"]

        def ending(job):
            name = job.leg.name if job.leg else job.image
            result = "failure" if name in self.failing else "success"
            if job.leg:
                where = details["number"], details["head"]["sha"], details["base"]["ref"]
                self.endings.append(Ending(name, *where, result, run.id, run.attempt))
            return result

        self.repo.perform(self.hub, run, [], ending, attempt.before, pause=lambda: attempt.thread.parent.switch())
        attempt.state = "ended"

    def _let_others_end(self, seconds):
        """While a job waits, the runs that are under way go on."""
        while others := [each for each in self.active if each.state == "running" and each not in self._busy]:
            self.move(others[0])

    # What can be seen.

    def newest(self, number=7):
        head = self.hub.pulls[number]["head"]["sha"]
        return [each for each in self.hub.runs.values() if each.run.event.checked_commit == head][-1]

    def is_green(self, number=7):
        """Whether the gate that GitHub counts has passed. A skipped one would count as passed."""
        gate = self.newest(number).job(self._check)
        return bool(gate) and gate["conclusion"] in ("success", "skipped")

    def message(self, number=7):
        return self.newest(number).run.jobs[self._check].note

    @property
    def ran(self):
        return [ending.leg for ending in self.endings]
