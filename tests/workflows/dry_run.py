"""Walks the generated workflows for an event, as a rehearsal does, but runs only the steps that steer other jobs.

It takes milliseconds, so it can try every event and every failure on many stacks.
"""

import json
import re
import tempfile
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cache, cached_property
from pathlib import Path
from unittest import mock

from slipway.rehearsal.event import Event
from slipway.rehearsal.expressions import evaluate, holds, text
from slipway.rehearsal.graph import Walk
from slipway.rehearsal.masking import Masker
from slipway.rehearsal.results import Job, Run
from slipway.rehearsal.workflow import Workflows, listed, starts
from slipway.workflows import files_of, requirements_of
from tests.workflows.scripts import module, script
from tests.workflows.specs import MATRIX, own_workflows


def _pull(name, repo="acme/lib", author="ann", changed=("docker/Dockerfile",), base="stacked", **more):
    """`more` can hold `draft`, `labels`, `action`, and the `label` that was just added or the field just `edited`."""
    head = {"sha": "head", "ref": "topic", "repo": repo and {"full_name": repo}}
    pull = {"number": 7, "user": {"login": author}, "head": head, "base": {"sha": "base", "ref": base}}
    pull |= {"draft": more.get("draft", False), "labels": [{"name": label} for label in more.get("labels", ())]}
    payload = {"action": more.get("action", "synchronize"), "pull_request": pull}
    if "label" in more:
        payload |= {"action": "labeled", "label": {"name": more["label"]}}
    if "edited" in more:
        payload |= {"action": "edited", "changes": {more["edited"]: {"from": "before"}}}
    ref = "refs/pull/7/merge" if name == "pull_request" else "refs/heads/main"
    fork = None if repo == "acme/lib" else repo or "deleted"
    return Event(name, ref, "merge", author, payload, base, changed, fork)


def pulls(**details):
    """The two events of one pull request."""
    return [_pull("pull_request", **details), _pull("pull_request_target", **details)]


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


def failing(*legs):
    """An `ending` under which these legs fail."""
    return lambda job: "failure" if (job.env("run_leg") or {}).get("LEG") in legs else "success"


@dataclass
class Started:
    """A job that got a runner. Its steps are those that ran, with their expressions filled in."""

    run: Run
    file: str
    key: str
    environment: str
    runner: str
    permissions: dict
    steps: list
    unseen: list
    """The secrets that its steps read and that were empty."""

    def inputs(self, action):
        return [step.get("with", {}) for step in self.steps if step.get("uses", "").startswith(f"{action}@")]

    def env(self, name):
        """The environment of the step that runs this script."""
        return next((step.get("env", {}) for step in self.steps if f"/{name}.py" in step.get("run", "")), None)

    @property
    def secrets(self):
        return set(re.findall(r"<secret (\w+)", json.dumps(self.steps)))

    @property
    def roles(self):
        return [given["role-to-assume"] for given in self.inputs("aws-actions/configure-aws-credentials")]

    @property
    def publishes(self):
        pushes = (self.env("build_image") or {}).get("PUSH") is True
        return bool(pushes or self.inputs("pypa/gh-action-pypi-publish") or self.tags_images)

    @property
    def tags_images(self):
        return self.key in ("promote", "publish") and (self.env("promote_images") or self.env("publish_images"))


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

    def envs(self, name):
        return [env for job in self.started if (env := job.env(name)) is not None]

    @property
    def legs(self):
        return sorted(env["LEG"] for env in self.envs("run_leg"))


class Deployed:
    """A stack's repo `lib`, with all that its needs declare."""

    def __init__(self, stack, secret="", earlier=None, config=MATRIX):
        """`secret` is a value that the runner masks, and `earlier` holds GitHub's answers by the end of their path."""
        self.stack, self.repo = stack, stack.repos["lib"]
        self.masker, self.earlier, self.config = Masker([secret]), earlier or {}, config
        self.files, self.needs = files_of(stack, "lib"), requirements_of(stack, "lib")
        self.workflows = Workflows(
            {path: text.encode() for path, text in (self.files | own_workflows(self.repo)).items()}
        )
        self.environments = {environment.name: environment for environment in self.needs.environments}

    @cached_property
    def walks(self):
        return {name: self.walk(name) for name in EVENTS}

    @property
    def started(self):
        return [job for walked in self.walks.values() for job in walked.started]

    def walk(self, occasion, *, only=None, owner="acme", attempt=1, ending=lambda job: "success", **changes):
        """`ending` gives each started job's result, and `changes` alter the event."""
        walked = Walked([], [])
        for event in EVENTS[occasion] if isinstance(occasion, str) else listed(occasion):
            event = replace(event, **changes)
            if event.name == "schedule" and "schedule" not in event.payload:
                event = replace(event, payload={"schedule": self.repo.daily.default})
            for file in self.workflows.files:
                if only in (None, file) and starts(self.workflows[file], event):
                    walked.runs.append(run := Run(55, file, event))
                    self._walk(run, owner, attempt, ending, walked)
        return walked

    def _walk(self, run, owner, attempt, ending, walked):
        repository = {
            "full_name": f"{owner}/lib",
            "id": 1,
            "owner": {"login": owner, "id": 2},
            "default_branch": "main",
        }
        github = run.event.context(repository, "https://github.com") | {"run_id": "55", "run_attempt": str(attempt)}
        trusted = not run.event.untrusted and not (run.event.name == "pull_request" and "[bot]" in run.event.actor)
        variables = {variable.name: f"<{variable.value}>" for variable in self.needs.variables}
        contexts = {"github": github | {"token": "<token>"}, "vars": {} if run.event.untrusted else variables}

        def execute(task):
            return self._execute(run, task, trusted, ending, walked)

        Walk(run, self.workflows, contexts, execute, lambda *_: None, {}).start(self._secrets(None) if trusted else {})

    def _secrets(self, environment):
        found = [secret for secret in self.needs.secrets if secret.environment == environment]
        return {secret.name: f"<secret {secret.name} of {environment}>" for secret in found}

    def _refusal(self, name, event):
        environment = self.environments[name]
        patterns = environment.tags if event.ref.startswith("refs/tags/") else environment.branches
        if (environment.branches or environment.tags) and not any(fnmatch(event.ref_name, p) for p in patterns):
            return f"{name} does not admit {event.ref}"
        return f"{name} was not approved" if environment.reviewers and not event.approved else None

    def _execute(self, run, task, trusted, ending, walked):
        environment = text(evaluate(task.job.get("environment"), task.contexts))
        if environment and (refusal := self._refusal(environment, run.event)):
            return Job("failure", refusal)
        own = self._secrets(environment) if environment and trusted else {}
        passed = own if task.scope.passed is None else task.scope.passed
        secrets = dict(task.scope.secrets) | {name: value for name, value in own.items() if name in passed}
        contexts = task.contexts | {"secrets": secrets, "runner": {"temp": "/temp"}, "steps": {}}
        runner = evaluate(task.job["runs-on"], contexts)
        job = Started(run, task.scope.file, task.key, environment, runner, task.permissions, [], [])
        walked.started.append(job)
        failure = None
        for step in task.job["steps"]:
            if holds(step.get("if", True), contexts | {"success": lambda: True, "always": lambda: True}):
                job.unseen += [
                    n for n in re.findall(r"^\$\{\{ secrets\.(\w+)", _values(step), re.M) if not secrets.get(n)
                ]
                job.steps.append(filled := evaluate({**step, "if": None}, contexts))
                outputs = _steer(filled, run.event, contexts["github"], self)
                contexts["steps"][step.get("id", "")] = {"outputs": outputs}
                if (failure := outputs.get("failure")) is not None:
                    break
        outputs = {name: text(value) for name, value in evaluate(task.job.get("outputs", {}), contexts).items()}
        kept = {name: value for name, value in outputs.items() if name not in self.masker.dropped(outputs)}
        summary = "".join(step["outputs"].get("summary", "") for step in contexts["steps"].values())
        return Job(ending(job) if failure is None else "failure", failure or "", outputs=kept, summary=summary)


def _values(step):
    return "\n".join(str(value) for key in ("env", "with") for value in step.get(key, {}).values())


@cache
def _names(config, only):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_text(config)
        return dict([script("gen_docker_matrix", file.name, "--names", "--only", only).log.strip().split("=")])


def _steer(step, event, github, repo):
    """The step's outputs. If it failed, `failure` says why."""
    command, env = step.get("run", ""), {key: text(value) for key, value in step.get("env", {}).items()}
    if command.rstrip().endswith("exit 1"):
        return {"failure": command}
    if not (steering := re.search(r"/(gate|plan|plan_images|gen_docker_matrix)\.py", command)):
        return {"version": "1.0.0", "package": "lib", "sha256": "<built>", "date": "20260102"}

    if steering[1] == "gen_docker_matrix":
        return _names(repo.config, env["ONLY"])

    def get(method, path):
        return next((reply for end, reply in repo.earlier.items() if path.partition("?")[0].endswith(end)), None)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(module("changes"), "differing", return_value=list(event.changed)),
        mock.patch.object(module("changes"), "fetch"),
        mock.patch.object(module("web"), "github", get),
    ):
        (matrix := Path(folder, "matrix")).write_text(repo.config)
        (payload := Path(folder, "event")).write_text(json.dumps({**github["event"], "inputs": event.inputs}))
        env |= {"GITHUB_EVENT_NAME": event.name, "GITHUB_EVENT_PATH": payload}
        ran = script(steering[1], **env | {"IMAGE_CONFIG": matrix, "GITHUB_RUN_ATTEMPT": github["run_attempt"]})
    return ran.outputs | {"summary": ran.summary} | ({} if ran.ok else {"failure": ran.log})
