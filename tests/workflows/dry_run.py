"""Walks the generated workflows for an event, as a rehearsal does, but runs only the steps that steer other jobs.

Those are the real commands, in this process, with git and GitHub's API answered from memory. The tools repo's actions
are followed step by step. It takes milliseconds a job, so it can try every event and every failure on many stacks.
"""

import contextlib
import json
import os
import re
import tempfile
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from unittest import mock

import yaml

from slipway.ci import changes, versions, web
from slipway.ci.plan import digests, planning, runs
from slipway.ci.settings import PATH as LOCK
from slipway.ci.tasks import LegDefinition, RunPlan
from slipway.rehearsal.event import Event
from slipway.rehearsal.graph import Walk
from slipway.rehearsal.masking import Masker
from slipway.rehearsal.results import Job, Run, worst
from slipway.rehearsal.workflow import Workflows, listed, starts
from slipway.spec import library
from slipway.spec.evaluation import evaluate, holds, text
from slipway.spec.grants import covering
from slipway.spec.image_registries import ecr_addresses, pulled_from_ecr
from slipway.spec.images import Images
from slipway.workflows import files_of, requirements_of
from slipway.workflows.tools import tools_files
from tests.ci.steps import step as run_step
from tests.workflows.hub import Hub
from tests.workflows.specs import MATRIX, own_workflows

OWNERS = ("tests", "grants")
DIGEST = "sha256:" + "d" * 64
"""What the plan finds for any outside image."""

_STEERING = ("plan", "stage", "gate", "wake", "read-leg", "list-images")
_COMMAND = re.compile(r'(?:exec )?(?:slipway-ci|python3 .*__main__.py") ([\w-]+).*')
_MADE_UP = {"version": "1.0.0", "package": "lib", "sha256": "<built>", "date": "20260102", "cache-changed": "true"}
_MADE_UP["elsewhere"] = "[]"


def pull(number=7, repo="acme/lib", author="ann", base="stacked", head="head", draft=False, labels=()):
    """A pull request, as the API and the events give it."""
    return {
        "number": number,
        "title": "A change",
        "state": "open",
        "user": {"login": author},
        "head": {"sha": head, "ref": "topic", "repo": repo and {"full_name": repo}},
        "base": {"sha": "base", "ref": base},
        "draft": draft,
        "labels": [{"name": label} for label in labels],
    }


def events_of(details, action="synchronize", changed=("docker/Dockerfile",)):
    """The two events of one change to a pull request."""
    source = (details["head"]["repo"] or {"full_name": "deleted"})["full_name"]
    payload, fork = {"action": action, "pull_request": details}, None if source == "acme/lib" else source
    refs = {"pull_request": f"refs/pull/{details['number']}/merge", "pull_request_target": "refs/heads/main"}
    author, base = details["user"]["login"], details["base"]["ref"]
    return [Event(name, ref, "merge", author, payload, base, changed, fork) for name, ref in refs.items()]


def pulls(action="synchronize", changed=("docker/Dockerfile",), **details):
    return events_of(pull(**details), action, changed)


_QUEUE = {"merge_group": {"base_sha": "base"}}
PULL_REQUESTS = {
    "pr": pulls(),
    "pr-without-docker": pulls(changed=("lib.py",)),
    "fork": pulls(repo="eve/lib"),
    "deleted-fork": pulls(repo=None),
    "dependabot": pulls(author="dependabot[bot]"),
    "queue": [Event("merge_group", "refs/heads/queue/7", "merge", "ann", _QUEUE, "main", ("docker/Dockerfile",))],
}
EVENTS = PULL_REQUESTS | {
    "schedule": [Event("schedule", "refs/heads/main", "tip", "ann")],
    "push": [Event("push", "refs/heads/main", "tip", "ann", {"before": "base"}, changed=("lib.py",))],
    "tag": [Event("push", "refs/tags/v1.0.0", "tip", "ann")],
    "manual": [Event("workflow_dispatch", "refs/heads/main", "tip", "ann")],
    "manual-on-tag": [Event("workflow_dispatch", "refs/tags/v1.0.0", "tip", "ann")],
}


def failing(*names, result="failure"):
    """An `ending` under which these legs, and the builds of these images, fail."""
    return lambda job: result if (job.leg.name if job.leg else job.image) in names else "success"


@dataclass
class Started:
    """A job that got a runner. Its steps are those that ran, with their expressions filled in.

    A step that uses an action of the tools repo is followed by that action's own steps.
    """

    run: Run
    file: str
    key: str
    name: str
    environment: str
    runner: str
    permissions: dict
    given: dict
    """The inputs of its workflow."""
    steps: list = field(default_factory=list)
    unseen: list = field(default_factory=list)
    """The secrets that its steps read and that were empty."""
    plan: RunPlan | None = None
    """The plan that it took its task from."""

    def inputs(self, action):
        return [step.get("with", {}) for step in self.steps if step.get("uses", "").startswith(f"{action}@")]

    def env(self, command):
        """The environment of the step that runs this command of slipway-ci, or None if none does."""
        return next((step.get("env", {}) for step in self.steps if _command(step) == command), None)

    @cached_property
    def leg(self):
        if self.plan and self.env("leg") is not None:
            return LegDefinition(**self.plan.definition("leg", self.given["name"]))
        return None

    @property
    def image(self):
        """The image that it builds, if any."""
        return self.given["image"] if self.env("build-image") is not None else None

    @property
    def identity(self):
        """What tells it from the other jobs of its run, and is the same in the next walk."""
        return self.run.file, self.name

    @property
    def secrets(self):
        return set(re.findall(r"<secret (\w+)", json.dumps(self.steps)))

    @property
    def roles(self):
        return [given["role-to-assume"] for given in self.inputs("aws-actions/configure-aws-credentials")]

    @property
    def publishes(self):
        return bool(
            (self.image and self.given["push"]) or self.inputs("pypa/gh-action-pypi-publish") or self.tags_images
        )

    @property
    def tags_images(self):
        return self.env("promote") or self.env("publish")


@dataclass
class Walked:
    runs: list
    started: list

    @property
    def checks(self):
        return {name: job.result for run in self.runs for name, job in run.jobs.items()}

    @property
    def failures(self):
        return {name: job.note for run in self.runs for name, job in run.jobs.items() if job.result == "failure"}

    def envs(self, command):
        return [env for job in self.started if (env := job.env(command)) is not None]

    @property
    def definitions(self):
        """The legs that ran, in their order."""
        return [job.leg for job in self.started if job.leg]

    @property
    def legs(self):
        return sorted(leg.name for leg in self.definitions)

    @property
    def built(self):
        return sorted(job.image for job in self.started if job.image)


def with_grants(stack):
    """The stack that grants just what this one's legs use, and the library's file that holds those legs."""
    repo = stack.repos["lib"]
    own = {key: library.LibraryFile.model_fields[key].default for key in library.LibraryFile.model_fields}
    daily = repo.daily.model_copy(update={"cron": repo.schedules})
    granting = repo.model_copy(update=own | {"grants": covering(repo.tests.values()), "daily": daily})
    if not repo.logins and (shared := [f"ecr:{name}" for name in pulled_from_ecr(stack, "lib")]):
        granting = granting.model_copy(
            update={"images": (repo.images or Images()).model_copy(update={"private": (*shared,)})}
        )
    return stack.model_copy(update={"repos": {"lib": granting}}), json.dumps(library.written(repo))


def taking_all_that_is_granted(stack):
    """The repo with the stack's grants, and a library's file that uses each of them in every pipeline."""
    repo = (stack := with_grants(stack)[0]).repos["lib"]
    image = {"image": "base-cpu" if repo.images else "a/b:1", "run": "pytest", "secrets": repo.grants.secrets}
    leg = image | {"when": ["pr", "pr-docker", "push", "daily", "release"], "timeout_minutes": 1}
    tests = {"hosted": leg, **{f"on-{pool}": leg | {"pool": pool} for pool in repo.grants.pools}}
    tests |= {"own-machine": leg | {"runner": "self-hosted"}} if repo.grants.runners else {}
    if in_ecr := [] if repo.images else ecr_addresses(stack, "lib"):
        tests["shared"] = leg | {"image": in_ecr[0], "when": "daily"}
    file = json.dumps({"quality": {}, "tests": tests})
    deployed = Deployed(stack, file=file)
    deployed.repo = library.read_library(file.encode(), deployed.settings["terms"])
    return deployed


class Deployed:
    """A stack's repo `lib`, with all that its needs declare."""

    def __init__(self, stack, secret="", config=MATRIX, owner="tests", file=None, pins=None):
        """`secret` is a value that the runner masks.

        With the `owner` "grants", the stack's legs are handed to the library. `file` is the text of the library's file,
        for a stack that has grants already. `repo` holds the legs in any case.
        """
        self.written, self.repo = stack, stack.repos["lib"]
        if owner == "grants":
            stack, file = with_grants(stack)
        self.stack, self.masker, self.config = stack, Masker([secret]), config
        self.files, self.needs = files_of(stack, "lib", pins), requirements_of(stack, "lib")
        self.file = self.files.get(library.PATH, file)
        self.old_merges = set()
        """The bases for which GitHub still checks out the merge with an earlier one."""
        self.commits = {}
        """The library's file at `head`, `fork-point` or `origin/BRANCH`, where it differs from the checkout's."""
        self.look_up = lambda url: DIGEST
        texts = {path: text.encode() for path, text in (self.files | own_workflows(self.repo)).items()}
        self.workflows = Workflows(texts, texts.get)
        self.environments = {environment.name: environment for environment in self.needs.environments}

    @cached_property
    def settings(self):
        """What slipway.lock holds."""
        return json.loads(self.files[LOCK].partition("\n")[2])

    @cached_property
    def walks(self):
        every_leg = {"legs": " ".join(self.repo.tests)}
        on_request = {"on-request": self.walk("manual", only="daily.yaml", inputs=every_leg)} if self.repo.tests else {}
        return {name: self.walk(name) for name in EVENTS} | on_request

    @property
    def started(self):
        return [job for walked in self.walks.values() for job in walked.started]

    def walk(self, occasion, *, only=None, hub=None, attempt=1, owner="acme", ending=lambda job: "success", **changes):
        """`ending` gives each started job's result, and `changes` alter the event. A `hub` remembers earlier runs."""
        walked, hub = Walked([], []), hub or Hub(self.repo.branches if self.repo.merge_queue else ())
        for event in EVENTS[occasion] if isinstance(occasion, str) else listed(occasion):
            if event.ref == "refs/tags/v1.0.0":
                event = replace(event, ref=f"refs/tags/{self.repo.release_tags.format(version='1.0.0')}")
            event = replace(event, **changes)
            if event.name == "schedule" and "schedule" not in event.payload:
                event = replace(event, payload={"schedule": self.repo.daily.default})
            if details := event.payload.get("pull_request"):
                hub.pulls[details["number"]] = details
            for run in self.new_runs(hub, event, only):
                run.attempt = attempt
                walked.runs.append(run)
                self.perform(hub, run, walked.started, ending, owner=owner)
        return walked

    def new_runs(self, hub, event, only=None):
        for file in self.workflows.files:
            if only in (None, file) and starts(self.workflows[file], event):
                run = hub.add(Run(55 + len(hub.runs), file, event)).run
                run.title = text(evaluate(self.workflows[file].get("run-name"), {"github": self.context(run)}))
                yield run

    def rerun(self, hub, run, *, everything=False, by="ann", ending=lambda job: "success"):
        """Re-run the failed jobs, or all of them."""
        walked = Walked([run], [])
        self.perform(hub, run, walked.started, ending, self.next_attempt(hub, run, everything, by))
        return walked

    def next_attempt(self, hub, run, everything, by):
        """Queue the run again, and return the jobs that it may keep."""
        before, listing = {} if everything else run.jobs, hub.runs[run.id]
        run.attempt, run.jobs, run.cancelled, run.rerun_by = run.attempt + 1, {}, False, by
        listing.status, listing.conclusion = "queued", None
        if everything:
            listing.artifacts.clear()
        return before

    def context(self, run, owner="acme"):
        repository = {
            "full_name": f"{owner}/lib",
            "id": 1,
            "owner": {"login": owner, "id": 2},
            "default_branch": "main",
        }
        return run.event.context(repository, "https://github.com") | {
            "run_id": str(run.id),
            "run_attempt": str(run.attempt),
            "triggering_actor": run.rerun_by or run.event.actor,
            "workflow_ref": f"{owner}/lib/.github/workflows/{run.file}@{run.event.ref}",
            "token": "<token>",
        }

    def perform(self, hub, run, started, ending, before=None, owner="acme", pause=lambda: None):
        """Run one attempt to its end. `pause` is called before each job starts, and while it runs."""
        trusted = not run.event.untrusted and not (run.event.name == "pull_request" and "[bot]" in run.event.actor)
        variables = {variable.name: f"<{variable.value}>" for variable in self.needs.variables}
        contexts = {"github": self.context(run, owner), "vars": {} if run.event.untrusted else variables}
        listing, before = hub.runs[run.id], before or {}

        def execute(task):
            hub.list_job(run, task.name)
            pause()
            return self._execute(hub, run, task, trusted, ending, started)

        def report(name, job):
            name = name.removeprefix(f"{run.workflow}: ")
            hub.list_job(run, name, job.result, kept=job is before.get(name))

        listing.status = "in_progress"
        Walk(run, self.workflows, contexts, execute, report, before).start(self._secrets(None) if trusted else {})
        listing.status = "completed"
        listing.conclusion = "cancelled" if run.cancelled else worst(job.result for job in run.jobs.values())

    def _secrets(self, environment):
        found = [secret for secret in self.needs.secrets if secret.environment == environment]
        return {secret.name: f"<secret {secret.name} of {environment}>" for secret in found}

    def _refusal(self, name, event):
        environment = self.environments[name]
        patterns = environment.tags if event.ref.startswith("refs/tags/") else environment.branches
        if (environment.branches or environment.tags) and not any(fnmatch(event.ref_name, p) for p in patterns):
            return f"{name} does not admit {event.ref}"
        return f"{name} was not approved" if environment.reviewers and not event.approved else None

    def _execute(self, hub, run, task, trusted, ending, started):
        if run.cancelled and "always()" not in text(task.job.get("if")):
            return Job("cancelled")
        environment = text(evaluate(task.job.get("environment"), task.contexts))
        if environment and (refusal := self._refusal(environment, run.event)):
            return Job("failure", refusal)
        own = self._secrets(environment) if environment and trusted else {}
        passed = own if task.scope.passed is None else task.scope.passed
        secrets = dict(task.scope.secrets) | {name: value for name, value in own.items() if name in passed}
        runner, given = evaluate(task.job["runs-on"], task.contexts), task.contexts["inputs"]
        job = Started(run, task.scope.file, task.key, task.name, environment, runner, task.permissions, given)
        started.append(job)
        with tempfile.TemporaryDirectory() as temp:
            contexts = task.contexts | {"secrets": secrets, "runner": {"temp": temp}, "steps": {}}
            steps = _Steps(self, hub, job, Path(temp))
            steps.follow(task.job["steps"], contexts, {})
        outputs = {name: text(value) for name, value in evaluate(task.job.get("outputs", {}), contexts).items()}
        kept = {name: value for name, value in outputs.items() if name not in self.masker.dropped(outputs)}
        result = ending(job) if steps.failure is None else "failure"
        if job.key == "plan" and result != "success" and steps.failure is None:
            kept = {}  # It is taken to have ended before it had planned.
        if job.leg:
            hub.runs[run.id].artifacts[f"results-{job.leg.name}"] = {"test-results/slipway-leg.json": "{}"}
        if job.leg and job.leg.handed_on:
            hub.runs[run.id].artifacts[f"files-{job.leg.name}"] = {f"{job.leg.name}.tar": ""}
        return Job(result, steps.failure or "", steps.log, steps.summary, kept)


def _command(step):
    found = "run" in step and _COMMAND.fullmatch(step["run"])
    return found and found[1]


def _released(*git_arguments):
    return "v0.9.0"


@lru_cache(8)
def _library(data, terms):
    return library.read_library(data, json.loads(terms))


@cache
def _action(name):
    return yaml.safe_load(tools_files()[f"{name}/action.yaml"])


@dataclass
class _Steps:
    """The steps of one job."""

    repo: Deployed
    hub: Hub
    job: Started
    temp: Path
    failure: str | None = None
    log: str = ""
    summary: str = ""

    def follow(self, steps, contexts, env):
        status = {"success": lambda: self.failure is None, "always": lambda: True, "cancelled": lambda: False}
        for step in steps:
            if holds(step.get("if", True), contexts | status):
                values = "\n".join(str(value) for key in ("env", "with") for value in step.get(key, {}).values())
                names = re.findall(r"^\$\{\{ secrets\.(\w+)", values, re.M)
                self.job.unseen += [name for name in names if not contexts["secrets"].get(name)]
                filled = evaluate({**step, "if": None}, contexts)
                self.job.steps.append(filled := filled | {"env": env | filled.get("env", {})})
                contexts["steps"][step.get("id", "")] = {"outputs": self._perform(filled, contexts)}

    def _perform(self, step, contexts):
        if ours := re.fullmatch(rf"acme/{self.repo.stack.tools_repo}/([\w-]+)@\w{{40}}", step.get("uses", "")):
            return self._composite(_action(ours[1]), step, contexts)
        if step.get("uses", "").startswith(("actions/upload-artifact", "actions/download-artifact")):
            self._move_artifacts(step["uses"], step["with"])
        elif step.get("run", "").rstrip().endswith("exit 1"):
            self.failure = step["run"]
        elif _command(step) in _STEERING:
            return self._steer(_command(step), step["env"], contexts["github"])
        return _MADE_UP

    def _composite(self, action, step, contexts):
        declared, given = action.get("inputs", {}), step.get("with", {})
        assert {name for name, each in declared.items() if each.get("required")} <= given.keys() <= declared.keys()
        inputs = {name: text(given.get(name, each.get("default"))) for name, each in declared.items()}
        inner = {name: contexts[name] for name in ("github", "runner")} | {"inputs": inputs, "steps": {}}
        self.follow(action["runs"]["steps"], inner, step["env"])
        return {name: text(evaluate(each["value"], inner)) for name, each in action.get("outputs", {}).items()}

    def _move_artifacts(self, uses, inputs):
        """Only plans are kept."""
        artifacts, folder = self.hub.runs[self.job.run.id].artifacts, self.temp / "plan"
        if "upload" in uses and inputs["name"].startswith("plan-"):
            artifacts[inputs["name"]] = {file.name: file.read_text() for file in folder.iterdir()}
        if "download" in uses and (wanted := inputs.get("name") or inputs["pattern"]).startswith("plan-"):
            folder.mkdir(exist_ok=True)
            for name, content in (
                pair for id, files in artifacts.items() if fnmatch(id, wanted) for pair in files.items()
            ):
                (folder / name).write_text(content)
                self.job.plan = RunPlan.parse(content)

    def _steer(self, command, env, github):
        event, repo = self.job.run.event, self.repo
        (payload := self.temp / "event").write_text(json.dumps({**github["event"], "inputs": event.inputs}))
        env = {f"GITHUB_{name.upper()}": value for name, value in github.items() if name != "event"} | env
        permissions = dict.fromkeys(self.job.permissions, "read") if event.untrusted else self.job.permissions
        files = {LOCK: repo.files[LOCK], library.PATH: repo.file}
        files |= {repo.repo.images.matrix: repo.config} if repo.repo.images else {}
        for path, content in files.items() if command in ("plan", "list-images") else ():
            if content is not None:
                (self.temp / path).parent.mkdir(parents=True, exist_ok=True)
                (self.temp / path).write_text(content)

        def file_at(commit, path):
            content = repo.commits.get(commit, repo.file) if path == library.PATH else files[path]
            return None if content is None else content.encode()

        git = {"differing": lambda commits: list(event.changed), "added_or_removed": lambda base: []}
        git |= {"fetch": lambda commit: None, "file_at": file_at}
        with (
            contextlib.chdir(self.temp),
            mock.patch.object(os, "environ", {"PATH": ""}),  # No process starts, and a plain dict is quicker to fill.
            mock.patch.multiple(changes, **git, fork_point=lambda head, base: "fork-point"),
            mock.patch.object(changes, "is_merged_into_another_base", repo.old_merges.__contains__),
            mock.patch.object(planning, "read_library", lambda data, terms: _library(data, json.dumps(terms))),
            mock.patch.object(versions, "read", _released),
            mock.patch.object(digests, "_digest", repo.look_up),
            mock.patch.object(web, "github_bytes", partial(self.hub.answer, permissions)),
            mock.patch.object(runs.time, "sleep", getattr(self.hub, "sleep", lambda seconds: None)),
        ):
            ran = run_step(command, **env, GITHUB_EVENT_PATH=payload, RUNNER_TEMP=self.temp)
        self.log, self.summary = self.log + ran.log, self.summary + ran.summary
        if not ran.ok:
            self.failure = "\n".join(re.findall(r"(?m)^::error[^:]*(?::[^:]+)*?::(.*)", ran.log))
        return ran.outputs
