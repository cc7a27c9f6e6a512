"""The settings that jobs read from `.github/slipway.lock`."""

import json
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from slipway.ci.settings import ImageSettings, Settings
from slipway.spec import library
from slipway.spec.packages import Package, Wheels
from slipway.spec.release import Release

from . import registries
from .pipelines.publishing import tag_index
from .renderer import Renderer


def settings_of(renderer: Renderer) -> Settings:
    stack, repo = renderer.stack, renderer.stack.repos[renderer.key]
    outside = sorted({leg.image for leg in repo.all_legs.values() if leg.outside} & {*renderer.pins})
    return Settings(
        library=renderer.key,
        owner=stack.github.owner,
        tools=renderer.tools,
        protected=list(repo.protected),
        terms=library.terms(stack, renderer.key),
        checkout=repo.checkout.model_dump(exclude_defaults=True),
        setup=list(repo.setup),
        stack=stack.name if repo.uses_pools else "",
        production=stack.production,
        release_tags=repo.release_tags,
        index_url=tag_index(renderer).url if repo.release else "",
        nightly=(repo.release and repo.release.nightly) or "",
        pins={reference: renderer.pins[reference] for reference in outside},
        resolves_tags=repo.grants is not None,
        images=_images(renderer),
        packages=_packages(repo.release) if repo.release and repo.release.has_packages else {},
        builds=_builds(repo.release) if repo.release else {},
    )


def text(settings: Settings) -> str:
    """Return JSON with one setting a line, and without those that have their defaults."""
    lines = (f'  "{name}": {json.dumps(value)}' for name, value in _given(settings).items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def pins_in(text: str) -> dict[str, str]:
    """Only `pulumi up` asks the registries. Without its digests, the managed files would seem to be out of date."""
    try:
        return dict(json.loads(text[text.index("{") :])["pins"])
    except (ValueError, LookupError, TypeError):  # There is no such file yet, it has no pins, or it was edited.
        return {}


def _given(settings: Any) -> dict[str, Any]:
    values = {}
    for field in fields(settings):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if (value := getattr(settings, field.name)) != default:
            values[field.name] = _given(value) if is_dataclass(value) else value
    return values


def _images(renderer: Renderer) -> ImageSettings | None:
    repo = renderer.repo
    if not (images := repo.images):
        return None
    publish = {"push": list(images.publish.push), "daily": list(images.publish.daily)}
    staging = registries.staging(renderer)
    return ImageSettings(
        config=images.matrix,
        changes=list(images.change_filter),
        dockerfile=images.dockerfile,
        context=images.context,
        commit_args=images.commit_args,
        release_args=images.release_args,
        secrets=list(images.secrets),
        allowed=registries.allowed_addresses(renderer),
        ecr_account=staging.account,
        trusted_cache=staging.has_trusted_cache,
        publish={trigger: tags for trigger, tags in publish.items() if tags},
        are_released=bool(repo.release and repo.release.images),
        open_registry=registries.GHCR if registries.Ghcr(renderer).is_open_to_every_workflow else "",
    )


def _packages(release: Release) -> dict[str, dict[str, Any]]:
    return {
        name: {"to": "pypi" if release.pypi else "github"}
        | package.model_dump(include={"path", "env", "sdist", "max_file_mb"}, exclude_defaults=True)
        | ({} if package.wheels is True else {"wheel": False})
        | _testers(package)
        for name, package in release.all_packages.items()
    }


def _builds(release: Release) -> dict[str, dict[str, Any]]:
    return {
        job: {"package": name, "to": wheels.to if release.pypi else "github"} | _testers(release.packages[name], wheels)
        for job, (name, wheels) in release.builds.items()
    }


def _testers(package: Package, wheels: Wheels | None = None) -> dict[str, Any]:
    return {} if (named := package.testers(wheels)) is None else {"tested_by": named}
