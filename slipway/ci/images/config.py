"""The image config, as a run sees it.

A job that has a plan takes the config from there. What needs a library is imported only where the file is read.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from slipway.errors import UserError
from slipway.spec.image_config import image as entry
from slipway.spec.image_config.image import Build, Image
from slipway.spec.image_config.tags import for_version, placeholders
from slipway.spec.image_names import full_reference, label_of, registry_of

from ..index_address import index_url
from ..job import StepError, setting
from ..release_tag import on_a_tag
from ..settings import ImageSettings, Settings
from . import rolling

Config = dict[str, Image]


@contextmanager
def _failing_the_step() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise StepError(str(error)) from None


def section(settings: Settings) -> ImageSettings:
    if not settings.images:
        raise StepError(f"The stack gives {settings.library} no `images`, so it has none of its own to build or use.")
    return settings.images


def load(file: str, build_args: Mapping[str, str] | None = None) -> Config:
    from slipway.spec.image_config.entries import load_images

    with _failing_the_step():
        return load_images(file, build_args or {})


def parse(data: bytes, file: str, build_args: Mapping[str, str] | None = None) -> Config:
    from slipway.spec.image_config.entries import parse_images

    with _failing_the_step():
        return parse_images(data, file, build_args or {})


def arguments(lines: str) -> dict[str, str]:
    """Return the build arguments in KEY=VALUE lines."""
    from slipway.spec.image_config import entries

    with _failing_the_step():
        return entries.arguments(filter(None, lines.split("\n")))


def find(config: Config, name: str, asker: str, file: str) -> Image:
    with _failing_the_step():
        return entry.find(config, name, asker, file)


def bases(image: Image, config: Config) -> dict[str, Image]:
    """Return, for each build argument that holds one of another entry's tags, that entry."""
    owners = {full_reference(tag): other for other in config.values() if other is not image for tag in other.tags}
    return {key: owners[full_reference(value)] for key, value in image.args.items() if full_reference(value) in owners}


def as_data(config: Config, settings: Settings, changed: Collection[str]) -> list[dict[str, Any]]:
    """Return the config for a plan, with what a leg needs to choose between pulling an image and building it.

    `changed` names the images that this run's pull request changes.
    """
    from .. import versions

    # A release's own tag has no images yet.
    release = str(versions.latest_release(settings, apart_from=os.environ.get("GITHUB_REF", "")) or "")
    following = rolling.following(config.values(), settings)
    return [
        asdict(image) | {"published": _published(image, settings, release, following[name]), "changed": name in changed}
        for name, image in config.items()
    ]


def _published(image: Image, settings: Settings, release: str, following: list[str]) -> str:
    """Where releases publish images, a tag that no admin reviews is used only if TAGS lists it, and by no release."""
    images, is_a_release = section(settings), on_a_tag() or os.environ.get("PIPELINE") == "release"
    tags = [for_version(tag, release) if release else tag for tag in image.tags]
    if images.are_released:
        listed = [tag for tag in tags if label_of(tag) in rolling.spelled_out(settings)]
        tags = [tag for tag in tags if tag not in listed] if is_a_release else [*listed, *tags]
    else:
        tags = following or tags
    distrusted = images.open_registry if is_a_release else None
    return next((tag for tag in tags if not placeholders(tag) and registry_of(tag) != distrusted), "")


def from_data(data: Iterable[dict[str, Any]]) -> Config:
    def image(row: dict[str, Any]) -> Image:
        build = Build(**row["build"] | {"secrets": tuple(row["build"]["secrets"])})
        return Image(row["name"], tuple(row["tags"]), row["target"], row["args"], row["place"], build)

    return {row["name"]: image(row) for row in data}


def commit_args(settings: Settings, commit: str) -> dict[str, str]:
    return _filled(section(settings).commit_args, settings, commit=commit)


def release_args(settings: Settings) -> dict[str, str]:
    from .. import versions

    templates, version = section(settings).release_args, versions.current()
    if not version and any("{version}" in value for value in templates.values()):
        raise StepError("The stack's images.release_args names {version}, and the repo has no stable release yet.")
    return _filled(templates, settings, commit=setting("GITHUB_SHA"), version=str(version), index=index_url(settings))


def _filled(templates: dict[str, str], settings: Settings, **values: str) -> dict[str, str]:
    values["repo"] = os.environ.get("GITHUB_REPOSITORY") or f"{settings.owner}/{settings.library}"
    placeholder = re.compile(rf"(?<!\$)\{{({'|'.join(values)})\}}")
    return {key: placeholder.sub(lambda found: values[found[1]], text) for key, text in templates.items()}
