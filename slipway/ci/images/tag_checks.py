"""Refuses an image config whose tags cannot be released, before anything is published."""

from collections.abc import Iterable, Iterator

from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import is_allowed, tags_for, why_registry_refuses

from .. import versions
from ..job import StepError, tell
from ..release_tag import on_a_tag
from ..settings import Settings
from . import config
from .named_versions import ON_PURPOSE, library_names, stale_parts


def cannot_be_pushed(planned: Iterable[tuple[Image, str]], settings: Settings) -> Iterator[str]:
    """Yield a message for each full reference that the stack does not allow, or that its registry will refuse."""
    allowed = config.section(settings).allowed
    owners: dict[str, Image] = {}
    for image, tag in planned:
        subject = f"{image.place}: {image.name} has the tag {tag}"
        if (owner := owners.setdefault(tag, image)) is not image:
            yield f"{subject}, and so has {owner.name} at {owner.place}."
        elif (reason := why_registry_refuses(tag)) and settings.production:
            yield f"{subject}, but {reason}."
        elif not is_allowed(tag, allowed):
            yield f"{subject}, but the stack's images.registries allows only {', '.join(allowed)}."
        elif reason:
            tell("warning", f"{subject}, which a production stack will refuse: {reason}.")


def _stale(images: Iterable[Image], version: str, settings: Settings) -> list[str]:
    names, released = library_names(settings), {str(release) for release in versions.released()}
    mistakes = [
        f"{image.place}: {image.name} is not for {version}: {part}."
        for image in images
        for part in stale_parts(image, version, names, released)
    ]
    advice = (
        "A tag can say {version}, and so can the stack's images.release_args. "
        f"If an entry names another version on purpose, give it `{ON_PURPOSE}: <that version>`."
    )
    return [*mistakes, advice] if mistakes else []


def main() -> None:
    settings = Settings.load()
    version = str(versions.current() or "")
    images = config.load(config.section(settings).config, config.release_args(settings)).values()
    mistakes = _stale(images, version, settings) if on_a_tag() else []
    mistakes += cannot_be_pushed(((image, tag) for image in images for tag in tags_for(image, version)), settings)
    if mistakes:
        then = "move the tag" if on_a_tag() else "run this again"
        raise StepError("\n".join([*mistakes, f"Nothing is published. Update the image config, and {then}."]))
