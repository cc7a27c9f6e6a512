"""Docker Hub's token service, which `slipway doctor` asks what a credential may do."""

import json
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from wsgiref.types import WSGIApplication

import jwt
from werkzeug import Request, Response

_SIGNING_KEY = "nothing checks this signature, since no registry is behind it"


def grant(accounts: Path, user: str, token: str, repositories: str, *, read_only: bool = False) -> None:
    """Make a token for an account that can write to the repositories that match a glob."""
    known = json.loads(accounts.read_text()) if accounts.exists() else {}
    known[f"{user}:{token}"] = {"repositories": repositories, "read_only": read_only}
    accounts.write_text(json.dumps(known))


def grant_settings(accounts: Path, values: Mapping[str, str], staging: str) -> None:
    """Make those of a stack's Docker Hub settings that are in `values` work as they should."""
    if user := values.get("DOCKERHUB_USERNAME"):
        grant(accounts, user, values.get("DOCKERHUB_TOKEN", ""), "*")
    if user := values.get("DOCKERHUB_STAGING_USERNAME"):
        grant(accounts, user, values.get("DOCKERHUB_STAGING_TOKEN", ""), staging)
    if user := values.get("DOCKERHUB_READ_USERNAME") or values.get("DOCKERHUB_STAGING_USERNAME"):
        grant(accounts, user, values.get("DOCKERHUB_READ_TOKEN", ""), "*", read_only=True)


def application(accounts: Path) -> WSGIApplication:
    def reply(status: int, **fields: str) -> Response:
        return Response(json.dumps(fields), status, mimetype="application/json")

    @Request.application
    def serve(request: Request) -> Response:
        if request.path != "/token":
            return reply(404, details="not found")
        known, sent = json.loads(accounts.read_text()) if accounts.exists() else {}, request.authorization
        account = known.get(f"{sent.username}:{sent.password}") if sent and sent.password else None
        if account is None:
            return reply(401, details="incorrect username or password")
        access = []
        for scope in request.args.getlist("scope"):
            kind, name, actions = scope.split(":")
            if account["read_only"] and "push" in actions:
                return reply(401, details="access token has insufficient scopes")
            # A repository that is out of reach is no error: the token just grants nothing on it.
            allowed = actions.split(",") if fnmatchcase(name, account["repositories"]) else []
            access.append({"type": kind, "name": name, "actions": allowed})
        return reply(200, token=jwt.encode({"access": access}, _SIGNING_KEY))

    return serve
