"""Fails unless an admin of the repo started this run, or this attempt of it."""

from urllib.parse import quote

from ..job import StepError, setting
from ..web import github


def main() -> None:
    actor = setting("GITHUB_TRIGGERING_ACTOR")
    access = github("GET", f"/collaborators/{quote(actor)}/permission") or {}
    if access.get("permission") != "admin":
        raise StepError(f"Only an admin of the repo may start or re-run a release, and {actor} is not one.")
