"""Runs one job's steps on this machine, with act."""

import contextlib
import json
import subprocess
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from shutil import which

import psutil

from slipway.errors import UserError
from slipway.spec.evaluation import evaluate, text

from . import rewriting
from .act_log import ActLog
from .job import Running

_DEFAULT_MINUTES = 360


def run(job: Running, env: Mapping[str, str]) -> tuple[ActLog, str | None]:
    """Return the job's log, and the reason if the job failed."""
    github, folder = job.task.contexts["github"], job.folder / "act"
    files = {
        "workflow.yaml": rewriting.workflow(job),
        "event.json": github["event"],
        "secrets.yaml": dict(job.secrets),
        "env.yaml": {f"GITHUB_{name.upper()}": text(value) for name, value in github.items() if name != "event"}
        | {"SHA_REF": github["sha"]},
    }
    places = {rewriting.reference(job, uses): f"action-{number}" for number, uses in enumerate(job.actions)}
    for place, action in zip(places.values(), job.actions.values(), strict=True):
        files[f"{place}/action.yml"] = rewriting.composite(job, action)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
    # ActLog does the masking, because act does it otherwise than GitHub's runner.
    argv = [
        *(_program(), github["event_name"], "--json", "--insecure-secrets", "--actor", github["actor"]),
        *("--workflows", "workflow.yaml", "--eventpath", "event.json"),
        *("--secret-file", "secrets.yaml", "--env-file", "env.yaml"),
        *("--platform", "rehearsal=-self-hosted", "--container-daemon-socket", "-"),
        *("--action-offline-mode", "--action-cache-path", str(job.folder / "work"), "--no-cache-server"),
        *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
        *(f"--local-repository={reference}={folder / place}" for reference, place in places.items()),
    ]
    minutes = float(evaluate(job.task.job.get("timeout-minutes", _DEFAULT_MINUTES), job.task.contexts))
    status = _wait(argv, folder, {**env, "ACT_DISABLE_VERSION_CHECK": "1"}, minutes)
    # GitHub does not say which of a run's secrets a job's runner is sent, so all of the repo's are taken to be.
    secrets = [*job.secrets.values(), *(() if job.run.event.untrusted else job.repo.secrets().values())]
    log = ActLog(job.log.read_text(encoding="utf-8", errors="replace"), secrets)
    if status is None:
        return log, f"it took over {minutes:g} minutes"
    return log, None if status == 0 and log.passed else log.cause


def _program() -> str:
    if not (path := which("act", path=sysconfig.get_path("scripts"))):
        raise UserError("act is not installed beside Slipway. Install Slipway with its sandbox extra.")
    return path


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
