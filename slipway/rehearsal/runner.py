"""Gives a job what GitHub would give it, runs it, and answers its calls to the stand-ins."""

import json
import platform
import re
import socketserver
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from slipway.controller import label
from slipway.names import AwsNames
from slipway.spec.evaluation import evaluate, text
from slipway.spec.runs_on import system_of

from . import act, actions, composite, docker, machine, registries, rewriting, unmade
from .engine import NO_ENGINE, Engine
from .graph import Task
from .job import CannotRehearseError, Running, StandIn, Step, StepError
from .repo import SandboxRepo
from .results import Job, Run
from .workflow import listed

_ARM = r"(?i)(?<![a-z])(arm(64)?|aarch64|graviton)(?![a-z])"
_PROCESSORS = {"an Arm processor": _ARM, "a POWER processor": "(?i)ppc64", "an IBM Z processor": "(?i)s390x"}


@dataclass(frozen=True)
class Runner:
    repo: SandboxRepo
    engine: Engine | None
    stand_ins: Mapping[str, StandIn]
    env: Mapping[str, str]
    online: bool

    def execute(self, run: Run, task: Task) -> Job:
        environment = evaluate(task.job.get("environment"), {**task.contexts, "steps": {}, "env": {}})
        environment = text(environment["name"] if isinstance(environment, dict) else environment) or None
        if environment and (held := self._held_by(environment, run)):
            return held
        started = time.monotonic()
        secrets = self._secrets(run, task, environment)
        token = {"GITHUB_TOKEN": self.repo.token(task.permissions, read_only=run.event.untrusted)}
        # A container may leave files that only root can delete.
        with tempfile.TemporaryDirectory(prefix="slipway-job-", ignore_cleanup_errors=True) as folder:
            job = Running(self.repo, run, task, Path(folder), environment, secrets | token, self.online, self.stand_ins)
            try:
                composite.fetch(job, task.job["steps"])
                _require_its_machine(task)
                done = self._run(job, self._take_machine(job))
            except CannotRehearseError as error:
                done = Job("not run", str(error))
            except StepError as error:
                return Job("failure", str(error))
            if done.result == "not run":
                run.unmade |= unmade.artifacts_of(job)
        return replace(done, secrets=self.repo.secrets_within(secrets.values()), seconds=time.monotonic() - started)

    def _held_by(self, environment: str, run: Run) -> Job | None:
        if not self.repo.admits(environment, run.event.ref):
            return Job("failure", f"the environment {environment} does not admit {run.event.ref}")
        if self.repo.needs_review(environment):
            if not run.event.approved:
                return Job("waiting", f"for a review of {environment}")
            run.approved.add(environment)
        return None

    def _secrets(self, run: Run, task: Task, environment: str | None) -> dict[str, str]:
        own = self.repo.secrets(environment) if environment and not run.event.untrusted else {}
        passed = task.scope.passed
        return {**task.scope.secrets, **{name: own[name] for name in own if passed is None or name in passed}}

    def _take_machine(self, job: Running) -> str:
        """For a pool, do what the controller and the node would do first. Return a note for the report."""
        if not (
            wanted := next((each for each in _runner_names(job.task) if each.lower().startswith("slipway/")), None)
        ):
            return ""
        stack, request = self.repo.stack, label.parse(wanted)
        if not (request and stack.aws and request.pool in stack.pools and request.run == job.run.id):
            raise StepError(f"no pool serves {wanted}")
        if job.run.event.fork and label.APPROVAL_ENVIRONMENT not in job.run.approved:
            raise StepError(f"a fork gets no machine without a review of {label.APPROVAL_ENVIRONMENT}")
        role = self.repo.role(AwsNames(stack.name).node_role(request.pool))
        if role and role.allows("ecr:GetAuthorizationToken"):
            registries.log_in_to_ecr(job, registries.ecr_host(stack.aws.account, stack.aws.region), role)
        return "no GPU devices" + (f", {request.nodes} local ranks" if request.nodes > 1 else "")

    def _run(self, job: Running, note: str) -> Job:
        config, socket = job.folder / "docker", job.folder / "socket"
        # With no engine, act would look for one in the usual places.
        engine = self.engine.env(config) if self.engine else {"DOCKER_HOST": f"unix://{job.folder}/no-engine"}
        try:
            with self._answering(job, socket):
                log, failure = act.run(job, machine.prepare(job, socket) | engine | dict(self.env))
        finally:
            if self.engine:
                self.engine.clean_up(job, config)
        if job.obstacle:
            return Job("not run", job.obstacle, log.text)
        if job.lacks and failure is not None:
            more = f" and {len(job.lacks) - 1} more" if len(job.lacks) > 1 else ""
            return Job("not run", f"it needs files of jobs that were not run: {min(job.lacks)}{more}", log.text)
        dropped = log.masker.dropped(job.outputs)
        outputs = {name: value for name, value in job.outputs.items() if name not in dropped}
        notes = [note, *(f"the output {name} was dropped, since it may hold a secret" for name in dropped)]
        done = Job("success", ", ".join(filter(None, notes)), log.text, log.summary, outputs, log.annotations)
        return done if failure is None else replace(done, result="failure", note=failure)

    @contextmanager
    def _answering(self, job: Running, socket: Path) -> Iterator[None]:
        """Stand-ins run in this process, which has their libraries loaded and knows the job's logins."""
        answer = self._answer

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                self.wfile.write(json.dumps(answer(job, **json.loads(self.rfile.readline()))).encode())

        with socketserver.ThreadingUnixStreamServer(str(socket), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield
            finally:
                server.shutdown()

    def _answer(self, job: Running, argv: list[str], env: dict[str, str], cwd: str, stdin: str) -> dict[str, Any]:
        name, *words = argv
        reply: dict[str, Any] = {"status": 0, "message": "", "commands": []}
        try:
            if name == "docker":
                if not self.engine:
                    raise CannotRehearseError(NO_ENGINE)
                return reply | {"commands": docker.translate(job, self.engine, words, Path(cwd), stdin)}
            inputs = {word: env.get(f"{rewriting.WITH}{index}", "") for index, word in enumerate(words)}
            if name == rewriting.OUTPUTS:
                job.outputs = inputs
            elif name == rewriting.READ_ACTION:
                rewriting.copy_action(Step(job, inputs, env))
            else:
                reply["message"] = actions.perform(name, self.stand_ins[name], Step(job, inputs, env))
            return reply
        except (StepError, CannotRehearseError) as error:
            if isinstance(error, CannotRehearseError) and not (job.obstacle or job.has_failed):
                job.obstacle = str(error)
            return reply | {"status": 1, "message": f"Error: {error}"}
        except Exception:  # The job's log is where the user looks, and nothing would catch it in this thread.
            return reply | {"status": 1, "message": traceback.format_exc()}


def _runner_names(task: Task) -> list[str]:
    """Return the labels that the job asks for, and the name of any group."""
    wanted = evaluate(task.job["runs-on"], task.contexts)
    parts = wanted.values() if isinstance(wanted, dict) else [wanted]
    return [text(name) for part in parts for name in listed(part)]


def _require_its_machine(task: Task) -> None:
    """A job for Linux on x86-64 runs on any machine that the sandbox does. A pool's label tells nothing of that."""
    names = tuple(name for name in _runner_names(task) if not name.lower().startswith("slipway/"))
    if (system := system_of(names)) not in ("Linux", platform.system().replace("Darwin", "macOS")):
        raise CannotRehearseError(f"it needs {system}")
    for processor, word in _PROCESSORS.items():
        if re.search(word, " ".join(names)) and not re.search(word, platform.machine()):
            raise CannotRehearseError(f"it needs {processor}")
    if missing := [key for key in ("container", "services") if key in task.job]:
        raise CannotRehearseError(f"no stand-in for {missing[0]}")
