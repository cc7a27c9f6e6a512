"""Classic branch protection, for one branch at a time. GitHub sets its patterns by GraphQL only."""

from flask import Blueprint

from ..classic_views import SWITCHES, classic_view
from ..errors import needs_paid_plan
from ..model import Json, Repo
from ..web import NO_CONTENT, Empty, R, body, current_repo, lookup

blueprint = Blueprint("classic", __name__)

_PATH = f"{R}/branches/<path:branch>/protection"
_SECTIONS = ("required_status_checks", "required_pull_request_reviews", "restrictions")


def _repo(branch: str, level: str) -> Repo:
    repo = current_repo("administration", level)
    if not repo.plan_allows("team"):
        raise needs_paid_plan()
    lookup(repo.git.branches, branch, "Branch not found")
    return repo


def _rules(repo: Repo, branch: str) -> Json:
    return lookup(repo.classic, branch, "Branch not protected")


def _checks(given: Json) -> Json:
    checks = given.get("checks") or [{"context": context} for context in given.get("contexts", ())]
    apps = [None if check.get("app_id") == -1 else check.get("app_id") for check in checks]
    listed = [{"context": check["context"], "app_id": app} for check, app in zip(checks, apps, strict=True)]
    return {"strict": given.get("strict", False), "checks": listed}


@blueprint.get(_PATH)
def get(branch: str) -> Json:
    repo = _repo(branch, "read")
    return classic_view(repo, branch, _rules(repo, branch))


@blueprint.put(_PATH)
def protect(branch: str) -> Json:
    repo, given = _repo(branch, "write"), body("enforce_admins", *_SECTIONS)
    rules = {**{name: given[name] for name in _SECTIONS}, **{name: bool(given.get(name)) for name in SWITCHES}}
    if rules["required_status_checks"] is not None:
        rules["required_status_checks"] = _checks(rules["required_status_checks"])
    reply = classic_view(repo, branch, rules)
    repo.classic[branch] = rules
    return reply


@blueprint.delete(_PATH)
def unprotect(branch: str) -> Empty:
    repo = _repo(branch, "write")
    _rules(repo, branch)
    del repo.classic[branch]
    return NO_CONTENT


@blueprint.get(f"{_PATH}/required_status_checks")
def get_checks(branch: str) -> Json:
    checks: Json = lookup(get(branch), "required_status_checks", "Required status checks not enabled")
    return checks


@blueprint.patch(f"{_PATH}/required_status_checks")
def set_checks(branch: str) -> Json:
    rules, given = _rules(_repo(branch, "write"), branch), body()
    current = get_checks(branch)
    kept = {"strict": current["strict"]} if given.keys() & {"checks", "contexts"} else current
    rules["required_status_checks"] = _checks(kept | given)
    return get_checks(branch)


@blueprint.delete(f"{_PATH}/<any(required_status_checks, required_pull_request_reviews, restrictions):section>")
def remove_section(branch: str, section: str) -> Empty:
    _rules(_repo(branch, "write"), branch)[section] = None
    return NO_CONTENT
