"""Organizations and users."""

from flask import Blueprint, Response

from .. import access, views
from ..errors import Refusal
from ..model import Json
from ..web import actor, body, current_org, lookup, paginate, world

blueprint = Blueprint("accounts", __name__)


def _profile(login: str) -> Json:
    account = lookup(world().accounts, login.lower())
    return {
        **views.user(login),
        **dict.fromkeys(("name", "company", "blog", "location", "email", "hireable", "bio")),
        **dict.fromkeys(("public_repos", "public_gists", "followers", "following"), 0),
        **dict.fromkeys(("created_at", "updated_at"), account.created_at),
    }


@blueprint.get("/user")
def get_caller() -> Json:
    if actor().app:
        raise Refusal(403, "Resource not accessible by integration")
    if not actor().login:
        raise Refusal(401, "Requires authentication")
    return _profile(actor().login)


@blueprint.get("/users/<login>")
def get_user(login: str) -> Json:
    return _profile(login)


@blueprint.get("/orgs/<login>")
def get_org(login: str) -> Json:
    org = current_org(login)
    reply = views.organization(org)
    if access.may_in_org(actor(), org, "organization_plan", "read"):
        reply["plan"] = {"name": org.plan, "space": 976562499, "private_repos": 999999}
    return reply


@blueprint.get("/orgs/<login>/repos")
def list_repos(login: str) -> Response:
    org = current_org(login)
    repos = [repo for repo in world().repos.values() if repo.owner is org]
    return paginate(views.repository(repo) for repo in repos if access.may(actor(), repo, "metadata", "read"))


@blueprint.post("/graphql")
def graphql() -> Json:
    """Answer only two queries: who the caller is, and the provider's list of an organization's members."""
    given = body("query")
    if not actor().login:
        raise Refusal(401, "This endpoint requires you to be authenticated.")
    if "".join(given["query"].split()).removeprefix("query") == "{viewer{login}}":
        return {"data": {"viewer": {"login": actor().login}}}
    if "membersWithRole" not in given["query"]:
        return {"errors": [{"message": "The sandbox's GitHub does not answer this query."}]}
    org = current_org(given["variables"]["login"])
    visible = sorted(org.members) if access.may_in_org(actor(), org, "members", "read") else []
    edges = [
        {
            "role": "ADMIN" if login in org.owners else "MEMBER",
            "node": {"id": views.user(login)["node_id"], "login": login, "email": ""},
        }
        for login in visible
    ]
    members = {"edges": edges, "pageInfo": {"endCursor": "", "hasNextPage": False}}
    return {"data": {"organization": {"membersWithRole": members}}}
