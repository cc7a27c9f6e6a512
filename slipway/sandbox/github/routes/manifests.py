"""The web pages that create an App from a manifest and install it, and the request that gives its key once."""

import json
import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from flask import Blueprint, redirect, request
from werkzeug import Response

from .. import views
from ..app_keys import new_app_key
from ..errors import Refusal, not_found
from ..model import App, Json
from ..web import current_org, lookup, world

blueprint = Blueprint("manifests", __name__)

_NOT_INSTALLED = 0


@dataclass
class Codes:
    unused: dict[str, tuple[App, datetime]] = field(default_factory=dict)


@blueprint.post("/organizations/<org>/settings/apps/new")
def register(org: str) -> Response:
    """GitHub first shows a page on which the owner confirms the name."""
    manifest = json.loads(request.form["manifest"])
    slug = re.sub(r"[^a-z0-9]+", "-", manifest["name"].lower())
    if not manifest.get("url") or len(manifest["name"]) > 34:
        raise Refusal(422, "Invalid GitHub App configuration")
    if any(app.slug == slug for app in world().apps.values()):
        raise Refusal(422, "Name is already taken")
    number, code = world().next_id(), secrets.token_hex(20)
    app = App(number, slug, current_org(org), _NOT_INSTALLED, manifest["default_permissions"])
    world().apps[number] = app
    world().part(Codes).unused[code] = app, datetime.now(UTC) + timedelta(hours=1)
    return redirect(f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': request.args['state']})}")


@blueprint.post("/app-manifests/<code>/conversions")
def convert(code: str) -> tuple[Json, int]:
    app, expires = lookup(world().part(Codes).unused, code)
    del world().part(Codes).unused[code]
    if expires < datetime.now(UTC):
        raise not_found()
    app.public_key, private_key = new_app_key()
    client = {"client_id": f"Iv1.{app.id}", "client_secret": secrets.token_hex(20), "webhook_secret": None}
    return {**views.app(app), **client, "pem": private_key}, 201


@blueprint.route("/apps/<slug>/installations/new/permissions", methods=["GET", "POST"])
def install(slug: str) -> str:
    app = lookup({app.slug: app for app in world().apps.values()}, slug)
    if request.method == "POST":
        app.installation_id = app.installation_id or world().next_id()
    return "Installed." if app.installation_id else '<form method="post"><button>Install</button></form>'
