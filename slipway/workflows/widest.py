"""Workflows have room for every leg that a repo may have. Under `grants`, sample legs stand for those."""

from itertools import product
from typing import Any, get_args

from slipway.spec import Leg, Repo
from slipway.spec.hooks import Step
from slipway.spec.legs import Trigger
from slipway.spec.pipelines import Quality


def widest(repo: Repo, in_ecr: list[str]) -> Repo:
    """Return the repo with one leg of each kind that its grants allow, or as it is if the stack holds its legs."""
    repo = repo.with_ecr(in_ecr)
    if not (grants := repo.grants):
        return repo
    places: list[dict[str, Any]] = [
        {"runner": ("ubuntu-latest",)},
        *({"pool": pool} for pool in grants.pools if "pools" not in repo.lost),
    ]
    places += [{"runner": ("self-hosted",)}] if grants.runners else []
    images = ["outside:image", *in_ecr[:1], *(["own"] if repo.images else [])]
    kinds: list[dict[str, Any]] = [{}, {"required": False, "label": "any"}]
    every: dict[str, Any] = {"when": get_args(Trigger), "before": (Step(run="true"),)}
    legs = (
        Leg.model_construct(run="", image=image, secrets=grants.secrets, **every, **place, **kind)
        for place, image, kind in product(places, images, kinds)
    )
    tests = {f"sample-{number}": leg for number, leg in enumerate(legs)}
    quality = Quality(when=("pr", "push", "release"))
    return repo.model_copy(update={"tests": tests, "quality": quality, "skip_drafts": True})
