"""Refuses an image config whose tags cannot be released, before anything is published.

VERSION     the version being released. It is empty on a branch of a repo that has no release yet
ALLOWED     globs, one a line, of the repositories that the stack allows
PRODUCTION  "true" if images go to their own TAGS, and do not stay in staging
"""

import os
from collections.abc import Iterable, Iterator

import images
import versions
from image_config import Image, for_version, full_reference, is_allowed, placeholders, why_registry_refuses
from image_versions import ON_PURPOSE, library_names, stale_parts
from job import StepError, flag, setting, start, tell


def tags_for(image: Image, version: str) -> dict[str, str]:
    """Return each of TAGS as it was typed, by its full reference. With no version, those that need one are left out."""
    return {
        full_reference(for_version(tag, version) if placeholders(tag) else tag): tag
        for tag in image.tags
        if version or not placeholders(tag)
    }


def cannot_be_pushed(planned: Iterable[tuple[Image, str]]) -> Iterator[str]:
    """Yield a message for each full reference that the stack does not allow, or that its registry will refuse."""
    allowed = setting("ALLOWED").split()
    owners: dict[str, Image] = {}
    for image, tag in planned:
        subject = f"{image.place}: {image.name} has the tag {tag}"
        if (owner := owners.setdefault(tag, image)) is not image:
            yield f"{subject}, and so has {owner.name} at {owner.place}."
        elif (reason := why_registry_refuses(tag)) and flag("PRODUCTION"):
            yield f"{subject}, but {reason}."
        elif not is_allowed(tag, allowed):
            yield f"{subject}, but the stack's images.registries allows only {', '.join(allowed)}."
        elif reason:
            tell("warning", f"{subject}, which a production stack will refuse: {reason}.")


def _stale(config: Iterable[Image], version: str) -> list[str]:
    names, released = library_names(), {release.text for release in versions.released()}
    mistakes = [
        f"{image.place}: {image.name} is not for {version}: {part}."
        for image in config
        for part in stale_parts(image, version, names, released)
    ]
    advice = (
        "A tag can say {version}, and so can the stack's images.release_args. "
        f"If an entry names another version on purpose, give it `{ON_PURPOSE}: <that version>`."
    )
    return [*mistakes, advice] if mistakes else []


def main() -> None:
    config, on_a_branch = images.load().values(), os.environ.get("GITHUB_REF", "").startswith("refs/heads/")
    version = os.environ.get("VERSION", "") if on_a_branch else setting("VERSION")
    mistakes = [] if on_a_branch else _stale(config, version)
    mistakes += cannot_be_pushed((image, tag) for image in config for tag in tags_for(image, version))
    if mistakes:
        then = "run this again" if on_a_branch else "move the tag"
        raise StepError("\n".join([*mistakes, f"Nothing is published. Update the image config, and {then}."]))


if __name__ == "__main__":
    start(main)
