"""Runs one job's steps on this machine, with act."""

import contextlib
import json
import shlex
import subprocess
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from shutil import which

import psutil

from slipway.errors import UserError

from .act_log import END_OF_STEP, ActLog
from .expressions import evaluate, substitute, text
from .job import Running
from .machine import STAND_IN
from .workflow import Node

WITH = "SLIPWAY_WITH_"
"""A stand-in finds its inputs in variables that start so. act would take INPUT_ variables for the workflow's own."""

_CONTEXTS = "SLIPWAY_CONTEXTS"
_DEFAULT_MINUTES = 360
_SHELLS = {
    None: "bash -e {0}",
    "bash": "bash --noprofile --norc -eo pipefail {0}",
    "sh": "sh -e {0}",
    "python": "python {0}",
}


def run(job: Running, env: Mapping[str, str]) -> tuple[ActLog, str | None]:
    """Return the job's log, and the reason if the job failed."""
    github, folder = job.task.contexts["github"], job.folder / "act"
    files = {
        "workflow.yaml": _workflow(job),
        "event.json": github["event"],
        "secrets.yaml": dict(job.secrets),
        "vars.yaml": {_CONTEXTS: json.dumps(job.task.contexts)},
        "env.yaml": {f"GITHUB_{name.upper()}": text(value) for name, value in github.items() if name != "event"}
        | {"SHA_REF": github["sha"]},
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(_to_sandbox(job, json.dumps(content, ensure_ascii=False)), encoding="utf-8")
    # ActLog does the masking, because act does it otherwise than GitHub's runner.
    argv = [
        *(_program(), github["event_name"], "--json", "--insecure-secrets", "--actor", github["actor"]),
        *("--workflows", "workflow.yaml", "--eventpath", "event.json"),
        *("--secret-file", "secrets.yaml", "--var-file", "vars.yaml", "--env-file", "env.yaml"),
        *("--platform", "rehearsal=-self-hosted", "--container-daemon-socket", "-"),
        *("--action-offline-mode", "--action-cache-path", str(job.folder / "work"), "--no-cache-server"),
        *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
    ]
    minutes = float(evaluate(job.task.job.get("timeout-minutes", _DEFAULT_MINUTES), job.task.contexts))
    status = _wait(argv, folder, {**env, "ACT_DISABLE_VERSION_CHECK": "1"}, minutes)
    # GitHub does not say which of a run's secrets a job's runner is sent, so all of the repo's are taken to be.
    secrets = [*job.secrets.values(), *(() if job.run.event.untrusted else job.repo.secrets().values())]
    log = ActLog((folder / "log").read_text(encoding="utf-8", errors="replace"), secrets)
    if status is None:
        return log, f"it took over {minutes:g} minutes"
    return log, None if status == 0 and log.passed else log.cause


def _to_sandbox(job: Running, content: str) -> str:
    """Replace the addresses of PyPI's and Test PyPI's indexes with the sandbox's."""
    urls = job.repo.box.urls
    for real, ours in {"https://pypi.org": urls.pypi, "https://test.pypi.org": urls.testpypi}.items():
        content = content.replace(f"{real}/simple", f"{ours}/simple")
    return content


def _program() -> str:
    if not (path := which("act", path=sysconfig.get_path("scripts"))):
        raise UserError("act is not installed beside Slipway. Install Slipway with its sandbox extra.")
    return path


def _workflow(job: Running) -> Node:
    """Return a workflow of this job alone. It reads from a variable the contexts that act cannot supply."""
    workflow, original = job.task.workflow, job.task.job
    steps = [_with_stand_in(step) for step in original["steps"]]
    if outputs := original.get("outputs"):
        steps.append({"name": "Outputs", "if": "always()", **_calling("outputs", outputs, {})})
    steps = [step | {"shell": _shell(job, step)} if "run" in step else step for step in steps]
    alone = {
        **_settings(workflow),
        "jobs": {job.task.key: {**_settings(original), "runs-on": "rehearsal", "steps": steps}},
    }
    github = [f"github.{name}" for name in job.task.contexts["github"] if name != "event"]
    ours = ("needs", "inputs", "matrix", "strategy", "vars", *github)
    names = {name: f"fromJSON(vars.{_CONTEXTS}).{name}" for name in ours}
    # act cannot apply `.*` to a map that came from JSON.
    results = json.dumps([need["result"] for need in job.task.contexts["needs"].values()])
    names = {"needs.*.result": f"fromJSON('{results}')", **names}
    return {"name": job.task.contexts["github"]["workflow"], "on": job.run.event.name, **substitute(alone, names)}


def _shell(job: Running, step: Node) -> str:
    """Return the step's shell as GitHub starts it, inside step.sh."""
    places = (step, *(node.get("defaults", {}).get("run", {}) for node in (job.task.job, job.task.workflow)))
    shell = next((place["shell"] for place in places if "shell" in place), None)
    wrapper = ["sh", str(Path(__file__).with_name("step.sh")), str(job.folder / "act" / "log"), END_OF_STEP]
    return f"{shlex.join(wrapper)} {_SHELLS.get(shell, shell)}"


def _settings(node: Node) -> Node:
    return {key: node[key] for key in ("env", "defaults") if key in node}


def action_of(step: Node) -> str | None:
    """Return the third-party action that the step uses, if any."""
    uses = str(step.get("uses", "./"))
    return None if uses.startswith("./") else uses.partition("@")[0].lower()


def _with_stand_in(step: Node) -> Node:
    if not (action := action_of(step)):
        return step
    rest = {key: value for key, value in step.items() if key not in ("uses", "with")}
    return {"name": action, **rest, **_calling(action, step.get("with") or {}, step.get("env") or {})}


def _calling(name: str, inputs: Node, env: Node) -> Node:
    """Names go in the arguments and values in numbered variables, since a shell drops a variable with - in its name."""
    return {
        "run": " ".join([STAND_IN, name, *inputs]),
        "shell": "sh",
        "working-directory": ".",
        "env": env | {f"{WITH}{index}": text(value) for index, value in enumerate(inputs.values())},
    }


def _wait(argv: list[str], folder: Path, env: Mapping[str, str], minutes: float) -> int | None:
    """Run act, and return its exit status, or None after the time limit."""
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        return process.wait(minutes * 60)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            _end(psutil.Process(process.pid))
            process.wait()


def _end(act: psutil.Process) -> None:
    """Send SIGTERM before SIGKILL, so that a `docker run` can stop its container."""
    family = [act, *act.children(recursive=True)]
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                stop(process)
        _, family = psutil.wait_procs(family, timeout=10)
