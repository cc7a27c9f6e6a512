"""What a repo can no longer run, once `slipway eject` has taken it out of its stack. Pure."""

from collections.abc import Iterator

from slipway.spec import Leg, Repo
from slipway.spec.legs import with_their_sources
from slipway.spec.library import PATH

from ..settings import PATH as LOCK

_NO_POOL = "the pools stayed with the stack that this repo has left"
_NO_STAGING = "pr-docker went when this repo left its stack"
_FIXES = {_NO_POOL: "Replace `pool` with `runner`", _NO_STAGING: "Add another trigger to `when`"}


def why_never(leg: Leg, repo: Repo) -> str:
    if "pools" in repo.lost and any(each.pool for each in _with_its_sources(leg, repo)):
        return _NO_POOL
    return _NO_STAGING if "staging" in repo.lost and {*leg.when} == {"pr-docker"} else ""


def _with_its_sources(leg: Leg, repo: Repo) -> list[Leg]:
    legs = repo.tests | {"": leg}
    return [legs[name] for name in with_their_sources([""], legs)] if leg.downloads else [leg]


def idle_legs(repo: Repo) -> Iterator[str]:
    for reason, fix in _FIXES.items():
        if keys := dict.fromkeys(leg.key for leg in repo.tests.values() if why_never(leg, repo) == reason):
            yield f"These legs do not run, because {reason}: {', '.join(keys)}. {fix} in {PATH}, or delete them."


def obstacles_to_a_release(repo: Repo) -> Iterator[str]:
    if not (release := repo.release):
        return
    testers = {name: leg for name, leg in repo.tests.items() if release.testers & {name, leg.key}}
    for legs, need, file in ((testers, "`tested_by` names", PATH), (release.build_legs, "its wheels come from", LOCK)):
        if keys := dict.fromkeys(leg.key for leg in legs.values() if why_never(leg, repo)):
            yield f"No release can pass, since {need} {', '.join(keys)}, and {_NO_POOL}. {_FIXES[_NO_POOL]} in {file}."
