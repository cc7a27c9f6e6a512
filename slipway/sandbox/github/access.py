"""Who a token stands for, and what they may do."""

from datetime import UTC, datetime

import jwt

from .errors import Refusal, not_found
from .model import ROLES, Account, Actor, Repo, World

_LEVELS = {None: 0, "read": 1, "write": 2, "admin": 3}
_PUBLIC = {"metadata", "contents", "issues", "pull_requests", "actions", "checks", "statuses"}
_ADMINS_ONLY = {"administration", "environments", "repository_hooks"}


def identify(world: World, token: str | None) -> Actor:
    if token is None:
        return Actor()
    if token.count(".") == 2:
        return _identify_app(world, token)
    actor = world.tokens.get(token)
    if actor is None or (actor.expires and actor.expires < datetime.now(UTC)):
        raise Refusal(401, "Bad credentials")
    return actor


def _identify_app(world: World, token: str) -> Actor:
    try:
        issuer = jwt.decode(token, options={"verify_signature": False})["iss"]
        app = world.apps[int(issuer)]
        claims = jwt.decode(token, app.public_key, ["RS256"], options={"require": ["exp", "iat"]})
    except (jwt.PyJWTError, KeyError, ValueError):
        raise Refusal(401, "A JSON web token could not be decoded") from None
    if claims["exp"] > datetime.now(UTC).timestamp() + 600:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    return Actor(f"{app.slug}[bot]", app, is_jwt=True)


def covers(granted: str | None, wanted: str) -> bool:
    return _LEVELS[granted] >= _LEVELS.get(wanted, 4)


def role(login: str, repo: Repo) -> str | None:
    """Return a person's highest role in a repo."""
    if login in repo.owner.owners or login == repo.owner.login:
        return "admin"
    roles = [granted for slug, granted in repo.teams.items() if login in repo.owner.teams[slug].members]
    return max(roles, key=ROLES.index, default="pull" if login in repo.owner.members or not repo.private else None)


def has_role(login: str, repo: Repo, needed: str) -> bool:
    held = role(login, repo)
    return held is not None and ROLES.index(held) >= ROLES.index(needed)


def installed_on(actor: Actor, repo: Repo) -> bool:
    if actor.app is None or actor.is_jwt or actor.app.org is not repo.owner:
        return False
    return all(ids is None or repo.id in ids for ids in (actor.app.repo_ids, actor.repo_ids))


def may(actor: Actor, repo: Repo, permission: str, level: str) -> bool:
    if level == "read" and permission in _PUBLIC and not repo.private:
        return True
    if actor.app:
        return installed_on(actor, repo) and covers({"metadata": "read", **actor.permissions}.get(permission), level)
    if "repo" not in actor.scopes:
        return False
    if permission in _ADMINS_ONLY:
        return has_role(actor.login, repo, "admin")
    anyone = permission in ("issues", "pull_requests") or (level == "read" and permission in _PUBLIC)
    return has_role(actor.login, repo, "pull" if anyone else "push")


def may_write_workflows(actor: Actor) -> bool:
    return actor.permissions.get("workflows") == "write" or "workflow" in actor.scopes


def require(actor: Actor, repo: Repo, permission: str, level: str) -> None:
    if not may(actor, repo, "metadata", "read"):
        raise not_found()
    if not may(actor, repo, permission, level):
        raise _refusal(actor, permission, level)


def may_in_org(actor: Actor, org: Account, permission: str, level: str) -> bool:
    if actor.app:
        return actor.app.org is org and covers(actor.permissions.get(permission), level)
    if (permission, level) == ("members", "read"):
        return actor.login in org.members and bool({"read:org", "admin:org", "repo"} & {*actor.scopes})
    return actor.login in org.owners


def require_in_org(actor: Actor, org: Account, permission: str, level: str) -> None:
    if not may_in_org(actor, org, permission, level):
        raise _refusal(actor, permission, level)


def _refusal(actor: Actor, permission: str, level: str) -> Refusal:
    if actor.app:
        accepted = {"X-Accepted-GitHub-Permissions": f"{permission}={level}"}
        return Refusal(403, "Resource not accessible by integration", headers=accepted)
    return not_found() if actor.login else Refusal(401, "Requires authentication")
