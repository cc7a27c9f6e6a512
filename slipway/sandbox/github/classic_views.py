"""The JSON of a branch's classic protection, which its routes and the snapshots both show."""

from . import views
from .errors import invalid
from .model import Json, Repo
from .web import world

SWITCHES = (
    "enforce_admins",
    "required_linear_history",
    "allow_force_pushes",
    "allow_deletions",
    "block_creations",
    "required_conversation_resolution",
    "lock_branch",
    "allow_fork_syncing",
)
_ALLOWANCES = ("bypass_pull_request_allowances", "dismissal_restrictions")


def _people(repo: Repo, allowed: Json) -> Json:
    apps = {app.slug: app for app in world().apps.values()}
    if {*allowed.get("teams", ())} - repo.owner.teams.keys() or {*allowed.get("apps", ())} - apps.keys():
        raise invalid("A team or an App does not exist")
    return {
        "users": [views.user(login) for login in allowed.get("users", ())],
        "teams": [views.team(repo.owner, repo.owner.teams[slug]) for slug in allowed.get("teams", ())],
        "apps": [views.app(apps[slug]) for slug in allowed.get("apps", ())],
    }


def classic_view(repo: Repo, branch: str, rules: Json) -> Json:
    url = views.repo_url(repo, f"/branches/{branch}/protection")
    reply: Json = {"url": url, **{name: {"enabled": rules[name]} for name in SWITCHES}}
    reply["enforce_admins"]["url"] = f"{url}/enforce_admins"
    if checks := rules["required_status_checks"]:
        links = {"url": f"{url}/required_status_checks", "contexts_url": f"{url}/required_status_checks/contexts"}
        reply["required_status_checks"] = {**links, **checks, "contexts": [c["context"] for c in checks["checks"]]}
    if (reviews := rules["required_pull_request_reviews"]) is not None:
        reply["required_pull_request_reviews"] = {
            "url": f"{url}/required_pull_request_reviews",
            "dismiss_stale_reviews": False,
            "require_code_owner_reviews": False,
            "required_approving_review_count": 1,
            **reviews,
            **{key: _people(repo, reviews[key]) for key in _ALLOWANCES if key in reviews},
        }
    if rules["restrictions"] is not None:
        links = {"url": f"{url}/restrictions", **views.links(f"{url}/restrictions", "users teams apps")}
        reply["restrictions"] = _people(repo, rules["restrictions"]) | links
    return reply
