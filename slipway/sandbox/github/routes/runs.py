"""Workflow runs, their jobs and their approvals. Nothing runs them: they are moved along through /_control."""

from dataclasses import dataclass, field

from flask import Blueprint, Response, g, request

from .. import views
from ..errors import Refusal, not_found
from ..model import Json, Repo, timestamp
from ..web import NO_CONTENT, Empty, R, body, current_repo, lookup, paginate, world

blueprint = Blueprint("runs", __name__)


@dataclass
class Run:
    id: int
    name: str
    event: str
    sha: str
    head: Repo | None
    jobs: list[Json] = field(default_factory=list)
    approvals: list[Json] = field(default_factory=list)
    created_at: str = field(default_factory=timestamp)
    branch: str | None = None
    attempt: int = 1
    labels: dict[str, list[str]] = field(default_factory=dict)
    """Each job's labels, with "{run}" and "{attempt}" still in them."""

    @property
    def status(self) -> str:
        statuses = {job["status"] for job in self.jobs}
        if "waiting" in statuses:
            return "waiting"
        return statuses.pop() if len(statuses) == 1 else "in_progress"


@dataclass
class Runs:
    by_id: dict[int, Run] = field(default_factory=dict)


def jobs_of(repo: Repo) -> list[Json]:
    return [job for run in repo.part(Runs).by_id.values() for job in run.jobs]


def controlled_repo() -> Repo:
    if (repo := world().find_repo(f"{g.owner}/{g.name}")) is None:
        raise not_found("No such repo")
    return repo


def finish(job: Json, conclusion: str) -> None:
    job |= {"status": "completed", "conclusion": conclusion, "completed_at": timestamp()}


def _view(repo: Repo, run: Run) -> Json:
    url = views.repo_url(repo, f"/actions/runs/{run.id}")
    conclusions = {job["conclusion"] for job in run.jobs} - {"success"}
    return {
        **views.identity(run.id, url, views.html_url(repo, f"/actions/runs/{run.id}")),
        **views.links(url, "jobs logs check_suite artifacts cancel rerun workflow"),
        **dict.fromkeys(("created_at", "updated_at"), run.created_at),
        **dict.fromkeys(("run_number", "workflow_id"), 1),
        "run_attempt": run.attempt,
        **dict.fromkeys(("name", "display_title"), run.name),
        "head_branch": run.branch,
        "head_commit": None,
        "path": f".github/workflows/{run.name}.yaml",
        "head_sha": run.sha,
        "event": run.event,
        "status": run.status,
        "conclusion": min(conclusions, default="success") if run.status == "completed" else None,
        "pull_requests": [],
        "repository": views.repository(repo),
        "head_repository": views.repository(run.head) if run.head else None,
    }


@blueprint.get(f"{R}/actions/runs")
def list_runs() -> Response:
    repo, wanted = current_repo("actions"), request.args
    runs = (
        run
        for run in reversed(repo.part(Runs).by_id.values())
        if all(wanted.get(key) in (None, getattr(run, key)) for key in ("status", "branch", "event"))
    )
    return paginate((_view(repo, run) for run in runs), "workflow_runs")


@blueprint.get(f"{R}/actions/runs/<int:number>")
def get_run(number: int) -> Json:
    repo = current_repo("actions")
    return _view(repo, lookup(repo.part(Runs).by_id, number))


@blueprint.get(f"{R}/actions/runs/<int:number>/jobs")
def list_jobs(number: int) -> Response:
    return paginate(lookup(current_repo("actions").part(Runs).by_id, number).jobs, "jobs")


@blueprint.get(f"{R}/actions/runs/<int:number>/approvals")
def list_approvals(number: int) -> list[Json]:
    return lookup(current_repo("actions").part(Runs).by_id, number).approvals


@blueprint.post(f"{R}/actions/runs/<int:number>/cancel")
@blueprint.post(f"{R}/actions/runs/<int:number>/force-cancel")
def cancel(number: int) -> tuple[Json, int]:
    run = lookup(current_repo("actions", "write").part(Runs).by_id, number)
    if run.status == "completed":
        raise Refusal(409, "Cannot cancel a workflow run that is completed.")
    for job in run.jobs:
        if job["status"] != "completed":
            finish(job, "cancelled")
    return {}, 202


@blueprint.post(f"{R}/actions/runs/<int:number>/rerun-failed-jobs")
def rerun_failed_jobs(number: int) -> tuple[Json, int]:
    repo = current_repo("actions", "write")
    run = lookup(repo.part(Runs).by_id, number)
    if run.status != "completed":
        raise Refusal(403, "This workflow is already running")
    run.attempt += 1
    run.jobs = [job if job["conclusion"] == "success" else _new_job(repo, run, job["name"]) for job in run.jobs]
    return {}, 201


@blueprint.post(f"/_control{R}/runs")
def create_run() -> Json:
    """Takes {jobs: {name: [label]}, event, branch, sha, head: "same" | "fork" | "deleted"}.

    In a label, "{run}" becomes the run's id, and "{attempt}" the number of its attempt.
    """
    repo, given = controlled_repo(), body("jobs")
    head = None if given.get("head") == "deleted" else repo
    if given.get("head") == "fork":
        fork = world().find_repo(f"outsider/{repo.name}")
        head = fork or world().add_repo(world().account("outsider"), repo.name, repo.visibility, parent=repo)
    sha = given.get("sha") or repo.git.branches[repo.default_branch]
    run = Run(world().next_id(), given.get("name", "pr-gpu"), given.get("event", "pull_request"), sha, head)
    run.branch, run.labels = given.get("branch", f"branch-{run.id}"), given["jobs"]
    run.jobs = [_new_job(repo, run, name) for name in run.labels]
    repo.part(Runs).by_id[run.id] = run
    return {"id": run.id, "sha": sha, "jobs": run.jobs}


def _new_job(repo: Repo, run: Run, name: str) -> Json:
    number = world().next_id()
    return {
        **views.identity(number, views.repo_url(repo, f"/actions/jobs/{number}"), views.html_url(repo, "/actions")),
        **dict.fromkeys(("conclusion", "completed_at", "head_branch")),
        **dict.fromkeys(("runner_id", "runner_name", "runner_group_id", "runner_group_name")),
        **dict.fromkeys(("created_at", "started_at"), run.created_at),
        "run_id": run.id,
        "run_attempt": run.attempt,
        "run_url": views.repo_url(repo, f"/actions/runs/{run.id}"),
        "check_run_url": views.repo_url(repo, f"/check-runs/{number}"),
        "head_sha": run.sha,
        "workflow_name": run.name,
        "name": name,
        "status": "queued",
        "labels": [
            text.replace("{run}", str(run.id)).replace("{attempt}", str(run.attempt)) for text in run.labels[name]
        ],
    }


@blueprint.post(f"/_control{R}/runs/<int:number>/approvals")
def review(number: int) -> Empty:
    given = body("user", "environment")
    record = {
        "state": given.get("state", "approved"),
        "user": views.user(given["user"]),
        "environments": [{"name": given["environment"]}],
        "comment": "",
    }
    lookup(controlled_repo().part(Runs).by_id, number).approvals.append(record)
    return NO_CONTENT


@blueprint.post(f"/_control{R}/jobs/<int:number>/finish")
def finish_job(number: int) -> Empty:
    finish(lookup({job["id"]: job for job in jobs_of(controlled_repo())}, number), body().get("conclusion", "success"))
    return NO_CONTENT
