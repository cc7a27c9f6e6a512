"""The rate limit that each request is held against, and the route that tells what is left of it."""

from flask import Blueprint, g, request

from ..limits import Limits
from ..model import Json
from ..web import NO_CONTENT, Empty, actor, body, visit, world

blueprint = Blueprint("rate_limits", __name__)


@blueprint.before_app_request
def refuse_past_the_limit() -> None:
    # An App that signs in, and git itself, do not draw on the installation's limit.
    is_exempt = g.actor.is_jwt or request.blueprint in ("control", "rate_limits", "smart_http")
    if not is_exempt:
        world().part(Limits).check(actor().login, visit().write)
        visit().counts = True


@blueprint.get("/rate_limit")
def rate_limit() -> Json:
    core = world().part(Limits).status(actor().login)
    return {"resources": {"core": core, "search": core | {"limit": 30, "used": 0, "remaining": 30}}}


@blueprint.put("/_control/limits")
def set_limits() -> Empty:
    world().parts[Limits] = Limits(**body())
    return NO_CONTENT
