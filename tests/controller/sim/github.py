"""GitHub on the far side of HTTP, so that the controller's own client, tokens and ETags are simulated too."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qs

from slipway.controller.session import GitHubError, Response

from .limits import GitHubLimits
from .world import History, ServiceError

LAG = 20
NOTICES_LOST_RUNNER = 600
MOST_LISTED = 1000
MAINTAINER, READER = "maintainer", "reader"


@dataclass(eq=False)
class Job:
    run: "Run"
    id: int
    label: str
    seconds: float
    queued_at: float
    doomed: bool = False
    """No correct controller gives it machines."""
    survives_cancel: bool = False
    then: list = field(default_factory=list)
    """Called when it ends."""
    status: str = "queued"
    conclusion: str | None = None
    runner: "Runner | None" = None
    started_at: float | None = None
    ended_at: float | None = None
    healthy: bool = True
    explanation: str | None = None
    groups: list = field(default_factory=list)
    overtaken_in: set = field(default_factory=set)
    attempt: int = 1
    machines: list = field(default_factory=list)
    """Those of the runner that took it."""
    interrupted: bool = False
    interruption: str | None = None
    """What a check says of that."""

    def json(self):
        return {
            "id": self.id,
            "name": f"job-{self.id}",
            "status": self.status,
            "conclusion": self.conclusion,
            "run_attempt": self.attempt,
            "labels": [self.label],
            "created_at": _stamp(self.queued_at),
            "completed_at": _stamp(self.ended_at) if self.ended_at else None,
            "runner_name": self.runner.name if self.runner else None,
        }


@dataclass(eq=False)
class Run:
    id: int
    repo: str
    event: str = "pull_request"
    head: str = "same"
    approvals: list = field(default_factory=list)
    jobs: list = field(default_factory=list)
    history: History = field(default_factory=lambda: History([]))
    changes: int = 0
    cancelled: bool = False
    given_up: bool = False
    """Whether a person has cancelled it."""
    branch: str | None = None
    superseded: bool = False
    attempt: int = 1
    every_job: list = field(default_factory=list)
    """Of every attempt. `jobs` holds the latest one's."""
    checks: list = field(default_factory=list)
    record: History = field(default_factory=lambda: History(None))

    @property
    def status(self):
        statuses = {job.status for job in self.jobs}
        return statuses.pop() if len(statuses) == 1 else "in_progress"


@dataclass(eq=False)
class Runner:
    id: int
    repo: str
    name: str
    label: str
    machine: object = None
    job: Job | None = None


class FakeGitHub:
    def __init__(self, world, deliver=lambda job, action: None, steps=0):
        self.world, self.deliver, self.steps = world, deliver, steps
        self.runs, self.jobs, self.configs = {}, {}, {}
        self.active, self.runners = defaultdict(dict), defaultdict(dict)
        self.listings = defaultdict(lambda: History(()))
        self.requests, self.ever_registered = Counter(), set()
        self.branches = defaultdict(list)
        self.limits = GitHubLimits(world)
        self.refuses_runners = None
        """GitHub's words, while the organization forbids repo-level runners."""
        self._ids, self._tokens = itertools.count(1000), {}

    # What people, workflows and runners do.

    def start_run(self, repo, **facts):
        run = Run(next(self._ids), repo, **facts)
        self.runs[run.id] = run
        run.branch = run.branch or f"branch-{run.id}"
        for older in self.branches[repo, run.branch]:  # The pipelines' concurrency groups do this.
            older.superseded = True
            self.cancel(older)
        self.branches[repo, run.branch].append(run)
        return run

    def queue(self, run, label, seconds=300, **facts):
        job = Job(run, next(self._ids), label.replace("{run}", str(run.id)), seconds, self.world.now, **facts)
        self.jobs[job.id] = job
        job.attempt = run.attempt
        run.jobs.append(job)
        run.every_job.append(job)
        self._changed(run)
        self.deliver(job, "queued")
        if label.startswith("slipway/"):
            self.world.after(24 * 3600, self._expire, job)
            for runner in list(self.runners[run.repo].values()):
                self._offer(runner)
        else:
            self.world.after(3, self._start, job)
            self.world.after(3 + seconds, self.finish, job, "success")
        return job

    def finish(self, job, conclusion):
        if job.status == "completed":
            return
        job.status, job.conclusion, job.ended_at = "completed", conclusion, self.world.now
        if job.runner:
            self._deregister(job.runner)
            job.runner.machine.job_ended()
        for follow in job.then if conclusion == "success" and not job.run.cancelled else ():
            self.world.after(2, follow)
        self._changed(job.run)
        self.deliver(job, "completed")

    def give_up(self, run):
        run.given_up = True
        self.cancel(run)

    def cancel(self, run, force=False):
        run.cancelled |= run.status != "completed"
        for job in run.jobs:
            if job.status != "completed" and (force or not job.survives_cancel):
                job.healthy = False
                unreachable = job.runner and not job.runner.machine
                self.world.after(0 if force else 300 if unreachable else 3, self.finish, job, "cancelled")

    def connect(self, config, machine):
        runner = self.configs.pop(config)
        if runner.id not in self.runners[runner.repo]:
            return None
        runner.machine = machine
        self._runners_changed(runner.repo)
        self.world.after(2, self._offer, runner)
        return runner

    def disconnect(self, runner):
        runner.machine = _Gone()
        self._runners_changed(runner.repo)
        if runner.job:
            self.world.after(NOTICES_LOST_RUNNER, self.finish, runner.job, "failure")

    def _offer(self, runner):
        """Labels alone decide, so a runner takes any job of the repo that names its label."""
        if runner.machine and not runner.job and runner.id in self.runners[runner.repo]:
            jobs = (job for run in self.active[runner.repo].values() for job in run.jobs)
            if fitting := [job for job in jobs if job.status == "queued" and job.label == runner.label]:
                job = runner.job = self.world.random.choice(fitting)
                job.runner = runner
                self._start(job)
                self._runners_changed(runner.repo)
                runner.machine.take(job)

    def _start(self, job):
        if job.status == "queued":
            job.status, job.started_at = "in_progress", self.world.now
            self._changed(job.run)
            self.deliver(job, "in_progress")
            for _ in range(self.steps):
                self.world.after(self.world.random.uniform(0, job.seconds), self._publish, job.run)

    def _expire(self, job):
        if job.status == "queued":
            self.world.violated("stranded", f"job {job.id} waited a day")
            self.finish(job, "failure")

    def _deregister(self, runner):
        self.runners[runner.repo].pop(runner.id, None)
        self._runners_changed(runner.repo)

    def _publish(self, run):
        run.history.set(self.world.now, [job.json() for job in run.jobs])

    def _changed(self, run):
        run.changes += 1
        self._publish(run)
        run.record.set(self.world.now, _run_json(run))
        active = self.active[run.repo]
        active[run.id] = run
        if run.status == "completed":
            del active[run.id]
        self.listings[run.repo].set(self.world.now, tuple((r.id, r.status, r.changes) for r in active.values()))

    def _runners_changed(self, repo):
        rows = [
            {"id": r.id, "name": r.name, "status": "online" if r.machine else "offline", "busy": bool(r.job)}
            for r in self.runners[repo].values()
        ]
        self.listings[repo, "runners"].set(self.world.now, rows)

    # The API.

    def send(self, method, path, headers, body):
        try:
            return self.world.call("github", 0.2, lambda: self._answer(method, path, headers, body))
        except ServiceError as error:
            if self.world.random.random() < 0.5:
                return Response(502, {})
            raise GitHubError(str(error)) from error

    def _answer(self, method, path, headers, body):
        return self.limits.refusal(method) or self.limits.counted(self._route(method, path, headers, body))

    def _route(self, method, path, headers, body):
        now, token = self.world.now, headers["Authorization"].removeprefix("Bearer ")
        if not path.startswith("/repos/"):
            return self._sign_in(path)
        if now > self._tokens.get(token, 0):
            return Response(401, {}, {"message": "Bad credentials"})
        route, _, query = path.partition("?")
        _, _, owner, name, *rest = route.split("/")
        self.requests["sent"] += 1
        if method != "GET":
            self.requests["counted"] += 1
            return self._write(f"{owner}/{name}", rest, body)
        if (found := self._read(f"{owner}/{name}", rest, query)) is None:
            return Response(404, {}, {"message": "Not Found"})
        if (etag := f"{token}/{found[0]}") == headers.get("If-None-Match"):
            return Response(304, {})
        self.requests["counted"] += 1
        return Response(200, {"etag": etag}, found[1])

    def _sign_in(self, path):
        token = f"token-{next(self._ids)}"
        self._tokens[token] = self.world.now + 3600
        return Response(200, {}, {"id": 1} if path.endswith("installation") else {"token": token})

    def _read(self, repo, route, query):
        """A version and a body."""
        match route:
            case ["actions", "runs", number, *_] if int(number) not in self.runs:
                return None
            case ["actions", "runs", number, "jobs"]:
                version, jobs = self.runs[int(number)].history.at(self.world.as_of(LAG))
                return version, {"jobs": _page(jobs, query)}
            case ["actions", "runs", number]:
                run = self.runs[int(number)]
                version, record = run.record.at(self.world.as_of(LAG))
                return version, record or _run_json(run)
            case ["actions", "runs"] if query.startswith("branch="):
                runs = self.branches[repo, parse_qs(query)["branch"][0]]
                return len(runs), {"workflow_runs": [_run_json(run) for run in reversed(runs)]}
            case ["actions", "runs"]:
                _, runs = self.listings[repo].at(self.world.as_of(LAG))
                runs = [run for run in reversed(runs) if query.startswith(f"status={run[1]}&")][:MOST_LISTED]
                return runs, {"workflow_runs": [{"id": run[0]} for run in _page(runs, query)]}
            case ["actions", "runners"]:
                version, runners = self.listings[repo, "runners"].at(self.world.as_of(LAG))
                return version, {"runners": _page(runners, query)}
            case ["actions", "runs", number, "approvals"]:
                run = self.runs[int(number)]
                reviews = run.approvals if run.attempt == 1 else []  # GitHub does not say, so assume the worst.
                return len(reviews), [_review_json(*review) for review in reviews]
            case ["actions", "runners", "downloads"]:
                url = "https://example.invalid/actions-runner-linux-x64-2.330.0.tar.gz"
                return 0, [{"os": "linux", "architecture": "x64", "download_url": url}]
            case ["collaborators", login, "permission"]:
                return 0, {"permission": "write" if login == MAINTAINER else "read"}
        raise AssertionError(f"no such route: {route}")

    def _write(self, repo, route, body):
        match route:
            case ["actions", "runners", "generate-jitconfig"]:
                return self._register(repo, body)
            case ["actions", "runners", number]:
                runner = self.runners[repo].get(int(number))
                if runner is None or runner.job:
                    return Response(422 if runner else 404, {})
                self._deregister(runner)
                if runner.machine:
                    runner.machine.job_ended()
                return Response(204, {})
            case ["actions", "runs", number, "rerun-failed-jobs"]:
                return self._rerun(self.runs[int(number)])
            case ["actions", "runs", number, verb]:
                return self._cancel(self.runs[int(number)], force=verb == "force-cancel")
            case ["check-runs"]:
                return self._post_check(self.runs[int(body["external_id"])], body)
        raise AssertionError(f"no such route: {route}")

    def _register(self, repo, body):
        if self.refuses_runners:
            self.world.seen["refused registration"] += 1
            return Response(403, {}, {"message": self.refuses_runners})
        if any(runner.name == body["name"] for runner in self.runners[repo].values()):
            return Response(409, {}, {"message": "Already exists"})
        runner = Runner(next(self._ids), repo, body["name"], *body["labels"])
        self.runners[repo][runner.id] = self.configs[f"config-{runner.id}"] = runner
        self.ever_registered.add(runner.name)
        self._runners_changed(repo)
        return Response(201, {}, {"encoded_jit_config": f"config-{runner.id}"})

    def _post_check(self, run, check):
        run.checks.append(check)
        about = "interruption" if check["name"].startswith("Spot interruption") else "explanation"
        for job in run.every_job:
            for line in check["output"]["summary"].splitlines():
                if f"`job-{job.id}`" in line:
                    setattr(job, about, line)
        return Response(201, {}, {})

    def _rerun(self, run):
        if run.status != "completed":
            return Response(403, {}, {"message": "This workflow is already running"})
        newer = [other for other in self.branches[run.repo, run.branch] if other.id > run.id]
        if any(other.jobs and other.jobs[0].queued_at < self.world.now - 5 for other in newer):
            self.world.violated("killed", f"the re-run of run {run.id} cancelled a newer commit's")
        failed = [job for job in run.jobs if job.conclusion != "success"]
        run.jobs = [job for job in run.jobs if job.conclusion == "success"]
        run.attempt, run.cancelled = run.attempt + 1, False
        self.world.seen["rerun"] += 1
        for job in failed:
            label = job.label.replace(f"-{job.attempt}/leg=", f"-{run.attempt}/leg=")
            self.queue(run, label, job.seconds, doomed=job.doomed, survives_cancel=job.survives_cancel)
        return Response(201, {}, {})

    def _cancel(self, run, force):
        if run.status == "completed":
            return Response(409, {})
        for job in run.jobs:
            if job.status != "completed" and job.healthy and not job.explanation:
                self.world.violated("killed", f"job {job.id} was cancelled with its run")
        self.cancel(run, force)
        return Response(202, {}, {})


class _Gone:
    """In place of a machine that has powered off."""

    def __bool__(self):
        return False

    def job_ended(self):
        pass


def _page(items, query):
    start = (int(query.rpartition("page=")[2]) - 1) * 100
    return items[start : start + 100]


def _stamp(moment):
    return datetime.fromtimestamp(int(moment), UTC).isoformat()


def _run_json(run):
    return {
        "id": run.id,
        "name": "pr-gpu",
        "event": run.event,
        "status": run.status,
        "conclusion": _conclusion(run) if run.status == "completed" else None,
        "run_attempt": run.attempt,
        "workflow_id": 1,
        "head_branch": run.branch,
        "head_sha": f"{run.id:040}",
        "repository": {"id": 1, "full_name": run.repo},
        "head_repository": {"same": {"id": 1}, "fork": {"id": 2}, "deleted": None}[run.head],
    }


def _conclusion(run):
    if run.cancelled:
        return "cancelled"
    return "success" if all(job.conclusion == "success" for job in run.jobs) else "failure"


def _review_json(login, environment, state):
    return {"state": state, "user": {"login": login}, "environments": [{"name": environment}]}
