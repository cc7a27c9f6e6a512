"""Actions policies, of a repo and of its organization."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from flask import Blueprint, Response, jsonify, request

from .. import access
from ..errors import invalid
from ..model import Json, Repo
from ..protection import targets_repo
from ..web import NO_CONTENT, Empty, R, actor, body, current_org, current_repo, lookup, paginate, world

blueprint = Blueprint("policies", __name__)

_PATH = f"{R}/actions/policies"
_FIELDS = ("name", "enforcement", "conditions", "rules")


def _repo() -> Repo:
    """Even to read them takes write access."""
    repo = current_repo("administration")
    access.require(actor(), repo, "administration", "write")
    return repo


def _all(repo: Repo) -> dict[int, Json]:
    return repo.policies | {number: each for number, each in repo.owner.policies.items() if targets_repo(each, repo)}


def _save(policies: dict[int, Json], current: Json) -> Json:
    policy = current | {key: value for key, value in body().items() if key in _FIELDS}
    if any(other["name"] == policy["name"] and other["id"] != policy["id"] for other in policies.values()):
        raise invalid("Name must be unique", "name")
    policies[policy["id"]] = policy
    return policy


def _new(source_type: str, source: str) -> Json:
    body("name", "enforcement")
    about = {"id": world().next_id(), "target": "actions", "source_type": source_type, "source": source}
    return about | {"conditions": {}, "rules": []}


@blueprint.post("/orgs/<login>/actions/policies")
def create_for_org(login: str) -> tuple[Json, int]:
    org = current_org(login)
    access.require_in_org(actor(), org, "organization_administration", "write")
    return _save(org.policies, _new("Organization", org.login)), 201


@blueprint.post(_PATH)
def create() -> tuple[Json, int]:
    repo = current_repo("administration", "write")
    return _save(repo.policies, _new("Repository", repo.full_name)), 201


@blueprint.get(_PATH)
def list_policies() -> Response:
    """List only summaries, as GitHub does. Each one's rules take another request."""
    repo = _repo()
    policies = repo.policies if request.args.get("has_parents") == "false" else _all(repo)
    summaries = ({key: each[key] for key in each.keys() - {"conditions", "rules"}} for each in policies.values())
    return paginate(summaries, "policies")


@blueprint.get(f"{_PATH}/<int:number>")
def get(number: int) -> Json:
    return lookup(_all(_repo()), number)


@blueprint.put(f"{_PATH}/<int:number>")
def update(number: int) -> Json:
    policies = current_repo("administration", "write").policies
    return _save(policies, lookup(policies, number))


@blueprint.delete(f"{_PATH}/<int:number>")
def delete(number: int) -> Empty:
    policies = current_repo("administration", "write").policies
    del policies[lookup(policies, number)["id"]]
    return NO_CONTENT


@blueprint.get("/_control/repos/<org>/<repo>/allows")
def allows(org: str, repo: str) -> Response:
    """Return whether a workflow may start on an event. GitHub has no such route."""
    found, event = world().find_repo(f"{org}/{repo}"), request.args["event"]
    assert found
    lists = list(_allow_lists(found, request.args["workflow"]))
    is_blocked_by_default = event == "pull_request_target" and not found.private
    return jsonify(all(event in events for events in lists) if lists else not is_blocked_by_default)


def _allow_lists(repo: Repo, workflow: str) -> Iterator[list[str]]:
    for policy in _all(repo).values():
        paths = policy["conditions"].get("workflow_path", {})
        include, exclude = paths.get("include") or ["~ALL"], paths.get("exclude", ())
        included, excluded = (any(p == "~ALL" or fnmatchcase(workflow, p) for p in each) for each in (include, exclude))
        if policy["enforcement"] == "active" and included and not excluded:
            rules = (rule for rule in policy["rules"] if rule["type"] == "restrict_action_events")
            yield from (rule["parameters"]["allowed_events"] for rule in rules)
