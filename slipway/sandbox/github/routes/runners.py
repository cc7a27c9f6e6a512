"""Just-in-time self-hosted runners."""

import secrets
from dataclasses import dataclass, field

from flask import Blueprint, Response

from .. import access, views
from ..errors import Refusal, invalid
from ..model import Json, Repo, timestamp
from ..web import NO_CONTENT, Empty, R, actor, body, current_org, current_repo, lookup, paginate, world
from .runs import controlled_repo, jobs_of

blueprint = Blueprint("runners", __name__)

_SETTING = "/orgs/<login>/actions/permissions/self-hosted-runners"
_VERSION = "2.330.0"
_CONFIG_BYTES = 3300
"""Encoded, this passes the 4 KB of a standard SSM parameter, as a real config can."""


@dataclass
class Runners:
    by_id: dict[int, Json] = field(default_factory=dict)
    configs: dict[str, int] = field(default_factory=dict)


@dataclass
class RunnerSetting:
    """Which of an organization's repos may have runners of their own."""

    enabled: str = "all"
    selected: set[int] = field(default_factory=set)


def _setting(login: str, level: str) -> RunnerSetting:
    org = current_org(login)
    access.require_in_org(actor(), org, "organization_administration", level)
    return org.part(RunnerSetting)


@blueprint.get(_SETTING)
def get_setting(login: str) -> Json:
    return {"enabled_repositories": _setting(login, "read").enabled}


@blueprint.put(_SETTING)
def change_setting(login: str) -> Empty:
    _setting(login, "write").enabled = body("enabled_repositories")["enabled_repositories"]
    return NO_CONTENT


@blueprint.get(f"{_SETTING}/repositories")
def list_selected(login: str) -> Response:
    selected = _setting(login, "read").selected
    return paginate((views.repository(repo) for repo in world().repos.values() if repo.id in selected), "repositories")


@blueprint.put(f"{_SETTING}/repositories/<int:number>")
def select(login: str, number: int) -> Empty:
    _setting(login, "write").selected.add(number)
    return NO_CONTENT


def _registered(repo: Repo) -> dict[int, Json]:
    """A just-in-time runner goes once its job has ended."""
    runners = repo.part(Runners).by_id
    for job in jobs_of(repo):
        if job["status"] == "completed":
            runners.pop(job["runner_id"], None)
    return runners


@blueprint.get(f"{R}/actions/runners")
def list_runners() -> Response:
    return paginate(_registered(current_repo("administration")).values(), "runners")


@blueprint.get(f"{R}/actions/runners/downloads")
def downloads() -> list[Json]:
    current_repo("administration")
    names = {
        (system, machine): f"actions-runner-{system}-{machine}-{_VERSION}.tar.gz"
        for system in ("osx", "linux")
        for machine in ("arm64", "x64")
    }
    return [
        {"os": system, "architecture": machine, "filename": name, "download_url": f"{world().url}/downloads/{name}"}
        for (system, machine), name in names.items()
    ]


@blueprint.post(f"{R}/actions/runners/generate-jitconfig")
def register() -> tuple[Json, int]:
    repo, given = current_repo("administration", "write"), body("name", "runner_group_id", "labels")
    setting = repo.owner.part(RunnerSetting)
    if setting.enabled == "none" or (setting.enabled == "selected" and repo.id not in setting.selected):
        raise Refusal(403, "Forbidden")
    if len(given["name"]) > 64 or not 1 <= len(given["labels"]) <= 100:
        raise invalid("A runner needs a name of at most 64 characters, and 1 to 100 labels")
    if any(runner["name"] == given["name"] for runner in _registered(repo).values()):
        raise Refusal(409, f"Already exists - A runner with the name {given['name']} already exists.")
    runner = {
        "id": world().next_id(),
        "name": given["name"],
        "os": "unknown",
        "status": "offline",
        "busy": False,
        "labels": [{"name": label} for label in given["labels"]],
    }
    config = secrets.token_urlsafe(_CONFIG_BYTES)
    repo.part(Runners).by_id[runner["id"]], repo.part(Runners).configs[config] = runner, runner["id"]
    return {"runner": runner, "encoded_jit_config": config}, 201


@blueprint.delete(f"{R}/actions/runners/<int:number>")
def remove(number: int) -> Empty:
    runners = _registered(current_repo("administration", "write"))
    if lookup(runners, number)["busy"]:
        raise Refusal(422, f'Bad request - Runner "{runners[number]["name"]}" is still running a job')
    del runners[number]
    return NO_CONTENT


@blueprint.post(f"/_control{R}/runners/connect")
def connect() -> Json:
    """Does what `run.sh --jitconfig` would: comes online, and takes the first queued job that its labels cover."""
    repo = controlled_repo()
    runner = lookup(_registered(repo), repo.part(Runners).configs.get(body("config")["config"], 0), "No such runner")
    runner["status"] = "online"
    labels = {label["name"].lower() for label in runner["labels"]}
    for job in jobs_of(repo):
        if job["status"] == "queued" and labels.issuperset(map(str.lower, job["labels"])):
            runner["busy"] = True
            job |= {"status": "in_progress", "started_at": timestamp()}
            job |= {"runner_id": runner["id"], "runner_name": runner["name"]}
            return {"job": job["id"]}
    return {"job": None}
