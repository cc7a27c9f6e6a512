"""Tells the sandbox's GitHub how each run stands, so that jobs find it in the Actions API."""

import re
from collections.abc import Mapping

from .repo import SandboxRepo
from .results import Job, Run
from .workflow import Node

_UNFINISHED = {"waiting": "waiting", "not run": "queued"}


def update(repo: SandboxRepo, run: Run, before: Mapping[str, Job], starting: str = "", ended: bool = False) -> None:
    """`before` holds the jobs of the attempt before, and `starting` names the job that is about to run."""
    jobs = [_job(name, job) | {"kept": job is before.get(name)} for name, job in run.jobs.items()]
    if starting:
        jobs.append({"name": starting, "status": "in_progress", "conclusion": None, "kept": False})
    event, pull = run.event, run.event.payload.get("pull_request")
    state = {
        "file": run.file,
        "title": run.title,
        "event": event.name,
        "sha": event.checked_commit or event.sha,
        "branch": pull["head"]["ref"] if pull else event.ref_name,
        "head": event.fork or repo.name,
        "attempt": run.attempt,
        "artifacts": str(repo.artifacts(run.id)),
        "jobs": jobs,
        "ended": ended,
    }
    repo.box.github.call("PUT", f"/repos/{repo.name}/runs/{run.id}", json=state)


def requested_reruns(repo: SandboxRepo) -> list[tuple[int, bool, str, str]]:
    """Return each run that is to run again, whether with all of its jobs, who asked, and any job that they named."""
    return [tuple(each) for each in repo.box.github.call("GET", f"/repos/{repo.name}/reruns")]


def _job(name: str, job: Job) -> Node:
    status = _UNFINISHED.get(job.told, "completed")
    conclusion = job.told if status == "completed" else None
    return {"name": re.sub(r" #\d+$", "", name), "status": status, "conclusion": conclusion}
