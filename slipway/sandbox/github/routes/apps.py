"""App authentication: a JWT finds installations and buys installation tokens."""

from datetime import UTC, datetime, timedelta

from flask import Blueprint, Response, g

from .. import access, views
from ..errors import Refusal, not_found
from ..model import Actor, App, Json, timestamp
from ..web import NO_CONTENT, Empty, R, actor, body, paginate, world

blueprint = Blueprint("apps", __name__)


def _signer() -> App:
    app = actor().app
    if app is None or not actor().is_jwt:
        raise Refusal(401, "A JSON web token could not be decoded")
    return app


def _installed() -> Actor:
    if actor().app is None or actor().is_jwt:
        raise Refusal(403, "You must authenticate with an installation access token.")
    return actor()


def _selection(*limits: set[int] | None) -> str:
    return "all" if all(limit is None for limit in limits) else "selected"


def _installation(app: App, found: bool = True) -> Json:
    if not (found and app.installation_id):
        raise not_found()
    return {
        "id": app.installation_id,
        "account": views.user(app.org.login),
        "app_id": app.id,
        "app_slug": app.slug,
        "target_id": app.org.id,
        "target_type": "Organization",
        "repository_selection": _selection(app.repo_ids),
        "permissions": app.permissions,
        "events": [],
        "access_tokens_url": views.api_url(f"/app/installations/{app.installation_id}/access_tokens"),
        "repositories_url": views.api_url("/installation/repositories"),
        "html_url": f"{world().url}/organizations/{app.org.login}/settings/installations/{app.installation_id}",
        "created_at": app.org.created_at,
        "updated_at": app.org.created_at,
        **dict.fromkeys(("single_file_name", "suspended_by", "suspended_at")),
    }


def _repo_ids(app: App) -> dict[str, int]:
    return {repo.name.lower(): repo.id for repo in world().repos.values() if access.installed_on(Actor(app=app), repo)}


@blueprint.get("/app")
def get_app() -> Json:
    return views.app(_signer())


@blueprint.get("/app/installations")
def list_installations() -> Response:
    return paginate([_installation(_signer())])


@blueprint.get("/app/installations/<int:number>")
def get_installation(number: int) -> Json:
    return _installation(_signer(), _signer().installation_id == number)


@blueprint.get("/orgs/<org>/installation")
def get_org_installation(org: str) -> Json:
    return _installation(_signer(), _signer().org.login.lower() == org.lower())


@blueprint.get(f"{R}/installation")
def get_repo_installation() -> Json:
    app, repo = _signer(), world().find_repo(f"{g.owner}/{g.name}")
    return _installation(app, repo is not None and access.installed_on(Actor(app=app), repo))


@blueprint.post("/app/installations/<int:number>/access_tokens")
def create_token(number: int) -> tuple[Json, int]:
    app, asked = _signer(), body()
    if app.installation_id != number:
        raise not_found()
    permissions = asked.get("permissions") or app.permissions
    if not all(access.covers(app.permissions.get(name), level) for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    reachable = _repo_ids(app)
    chosen = {*asked.get("repository_ids", ()), *(reachable.get(n.lower(), 0) for n in asked.get("repositories", ()))}
    if chosen - {*reachable.values()}:
        raise Refusal(
            422, "There is at least one repository that does not exist or is not accessible to the parent installation."
        )
    expires = datetime.now(UTC) + timedelta(hours=1)
    token = world().add_token(Actor(actor().login, app, permissions, repo_ids=chosen or None, expires=expires))
    selection = _selection(app.repo_ids, chosen or None)
    return {
        "token": token,
        "expires_at": timestamp(expires),
        "permissions": permissions,
        "repository_selection": selection,
    }, 201


@blueprint.delete("/installation/token")
def revoke_token() -> Empty:
    _installed().expires = datetime.now(UTC)
    return NO_CONTENT


@blueprint.get("/installation/repositories")
def list_repositories() -> Response:
    caller = _installed()
    repos = [views.repository(repo) for repo in world().repos.values() if access.installed_on(caller, repo)]
    selection = _selection(caller.repo_ids, caller.app.repo_ids if caller.app else None)
    return paginate(repos, "repositories", repository_selection=selection)


@blueprint.get("/apps/<slug>")
def get_app_by_slug(slug: str) -> Json:
    app = next((app for app in world().apps.values() if app.slug == slug), None)
    if app is None:
        raise not_found()
    return views.app(app)
