"""What GitHub's API says of a workflow's runs and their jobs. Check names prove nothing: any job can make one."""

import io
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal
from zipfile import ZipFile

from .. import web
from ..job import StepError, setting
from ..tasks import Task
from .pulls import Pull

RUN_NAME = "#{0} into {1}: {2}"
"""A run's name holds its pull request, base and title, because GitHub gives a fork's run no `pull_requests`."""
PACKAGE, PACKAGE_JOB = "package", "Package"
"""The id of the task that builds and tries the packages, and the name of its job."""
COLLECT, TRIAL_JOB = "collect", "Try on another system"
"""The id of the job that outputs where wheels have to be tried, and the name of the matrix that does so."""

_RUN_NAME = re.compile(r"#(\d+) into (\S+):")
_TASK = re.compile(r"\(\S+ ([0-9a-f]{8})\) / ")
_JOBS_A_PAGE = 30  # GitHub is reported to answer 502 for a page of 100.
_PAUSES = (2, 4, 8, 16, 30)


def title(task: Task) -> str:
    """Return what a task's matrix puts into its job's name.

    GitHub cuts a name at 100 characters, and the id must be left after the longest chain of callers, a nightly's.
    """
    return f"{task.name[:27]} {task.id}"


def own_job_id(name: str) -> str:
    """Return the id of the task for one of the repo's `jobs`, which is known by its name alone."""
    return f"job:{name}"


def patiently() -> Iterator[None]:
    """Yield a few times over a minute, as the API can lag what has happened."""
    yield
    for pause in _PAUSES:
        time.sleep(pause)
        yield


@dataclass(frozen=True)
class Result:
    """How one task ended in one attempt of one run."""

    task: str
    outcome: Literal["passed", "failed", "stopped", "running"]
    run: int
    attempt: int
    ended: str
    url: str
    has_skips: bool = False
    """What one of the repo's own jobs skipped on one event, it may run on the next. So no other run counts that."""


@dataclass(frozen=True)
class Run:
    id: int
    attempt: int
    conclusion: str = ""
    """Empty until the run has ended."""
    url: str = ""
    pull: int = 0
    base: str = ""

    @classmethod
    def this(cls) -> "Run":
        return cls(int(setting("GITHUB_RUN_ID")), int(setting("GITHUB_RUN_ATTEMPT")))

    def is_for(self, pull: Pull) -> bool:
        return (self.pull, self.base) == (pull.number, pull.base)

    def jobs(self) -> list[dict[str, Any]]:
        """Return the jobs of all attempts."""
        return list(web.github_list(f"/actions/runs/{self.id}/jobs", "filter=all", "jobs", _JOBS_A_PAGE))

    def results(self) -> list[Result]:
        by_task: dict[tuple[str, int], list[dict[str, Any]]] = defaultdict(list)
        for job in self.jobs():
            caller, is_called, _ = job["name"].partition(" / ")
            if found := _TASK.search(job["name"]):
                by_task[found[1], job["run_attempt"]].append(job)
            if job["name"] == PACKAGE_JOB:
                by_task[PACKAGE, job["run_attempt"]].append(job)
            if is_called and " " not in caller:  # Each call of ours has a space in its name.
                by_task[own_job_id(caller), job["run_attempt"]].append(job)
        return [_result(task, self.id, attempt, jobs) for (task, attempt), jobs in by_task.items()]

    def settled(self, tasks: Collection[str]) -> list[Result]:
        """Return the results once these tasks, whose jobs are known to have ended, are listed so."""
        for _ in patiently():
            results = self.results()
            if not any(result.outcome == "running" and result.task in tasks for result in results):
                break
        return results

    def artifacts(self) -> dict[str, str]:
        """Return the address of each artifact that the run still has, by its name, the oldest first."""
        listed = web.github_list(f"/actions/runs/{self.id}/artifacts", "", "artifacts")
        kept = sorted((each for each in listed if not each["expired"]), key=lambda each: int(each["id"]))
        return {each["name"]: each["archive_download_url"] for each in kept}


def _result(task: str, run: int, attempt: int, jobs: list[dict[str, Any]]) -> Result:
    # A job of the repo's own may skip itself.
    good = {"success", "skipped"} if task.startswith(own_job_id("")) else {"success"}
    bad = [job for job in jobs if job["conclusion"] not in good]
    failed = [job for job in bad if job["conclusion"] == "failure"]
    ended, url = max(job["completed_at"] or "" for job in jobs), (failed or bad or jobs)[0]["html_url"]
    if any(job["status"] != "completed" for job in jobs):
        return Result(task, "running", run, attempt, ended, url)
    has_skips = not bad and any(job["conclusion"] == "skipped" for job in jobs)
    return Result(task, "failed" if failed else "stopped" if bad else "passed", run, attempt, ended, url, has_skips)


def runs_on(commit: str, *, with_this_run: bool = True) -> list[Run]:
    """Return this workflow's runs for pull requests with this head, the oldest first.

    GitHub answers some filters from an index that can lag. A list that lacks this very run is asked for again.
    """
    file, this = setting("GITHUB_WORKFLOW_REF").partition("@")[0].rpartition("/")[2], Run.this().id
    for _ in patiently():
        listed = web.github_list(f"/actions/workflows/{file}/runs", f"head_sha={commit}", "workflow_runs")
        runs = {each["id"]: _run(each) for each in listed if each["event"] == setting("GITHUB_EVENT_NAME")}
        if this in runs or not with_this_run:
            return [runs[id] for id in sorted(runs)]
    raise StepError("GitHub's list of this commit's runs is not up to date. Re-run this job.")


def _run(details: dict[str, Any]) -> Run:
    named = _RUN_NAME.match(details["display_title"])
    pull, base = (int(named[1]), named[2]) if named else (0, "")
    conclusion = details["conclusion"] if details["status"] == "completed" else ""
    return Run(details["id"], details["run_attempt"], conclusion, details["html_url"], pull, base)


def standing(results: Iterable[Result]) -> dict[str, Result]:
    """Return the result that counts for each task on a commit: its last pass or failure, if it has either."""

    def weight(result: Result) -> tuple[bool, str, int, int]:
        return result.outcome in ("passed", "failed"), result.ended, result.attempt, result.run

    return {result.task: result for result in sorted(results, key=weight)}


def of_last_attempt(results: Iterable[Result]) -> dict[str, Result]:
    """Return each task's last result in one run. An earlier pass may have been on files that were since rebuilt."""
    return {result.task: result for result in sorted(results, key=lambda result: result.attempt)}


def download(address: str) -> ZipFile:
    return ZipFile(io.BytesIO(web.github_bytes("GET", address) or b""))
