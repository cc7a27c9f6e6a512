"""Which image gets each tag of `images.publish`. This module needs only the standard library.

A tag that the stack spells out, such as `main-latest`, may stand in an image's TAGS. That picks the image, where
several share a repository, and a release leaves such a tag alone.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import placeholders
from slipway.spec.image_names import label_of, repository_of

from ..settings import Settings

LATEST = re.compile(r"latest(?![a-z])", re.IGNORECASE)


def in_a_tag(branch: str) -> str:
    return re.sub(r"[^\w.-]", "-", branch, flags=re.ASCII)


def _templates_in(publish: Mapping[str, Sequence[str]], branch: str) -> list[str]:
    """Return the tags of every pipeline, as that branch sets them."""
    return [each.replace("{branch}", in_a_tag(branch)) for templates in publish.values() for each in templates]


def labels_in(publish: Mapping[str, Sequence[str]], branch: str, *, are_released: bool) -> set[str]:
    """Return the tags that TAGS may list. Where releases set TAGS, a `latest` there is theirs."""
    labels = {each for each in _templates_in(publish, branch) if not placeholders(each)}
    return {label for label in labels if not (are_released and LATEST.match(label))}


def spelled_out(settings: Settings) -> set[str]:
    assert settings.images
    return labels_in(settings.images.publish, settings.default_branch, are_released=settings.images.are_released)


def places(template: str, images: Collection[Image], settings: Settings) -> Iterator[tuple[Image, str]]:
    """Yield each image that gets the tag, with the repository. Two in one repository are the caller's to refuse."""
    labels, label = spelled_out(settings), template.replace("{branch}", in_a_tag(settings.default_branch))
    listed = [(image, repository_of(tag), label_of(tag)) for image in images for tag in image.tags]
    if exact := [(image, repository) for image, repository, each in listed if each == label and label in labels]:
        yield from exact
        return
    # A tag such as main-{date} goes with the one that picks an image.
    picked = {(image.name, repository) for image, repository, each in listed if each in labels}
    for image in images:
        for repository in dict.fromkeys(map(repository_of, image.tags)):
            is_shared = any(other is not image and there == repository for other, there, _ in listed)
            if "{name}" in template or not (is_shared and picked) or (image.name, repository) in picked:
                yield image, repository


def following(images: Collection[Image], settings: Settings) -> dict[str, list[str]]:
    """Return the references that follow the default branch, by their image's name."""
    assert settings.images
    owners: dict[str, set[str]] = {}
    for template in _templates_in(settings.images.publish, settings.default_branch):
        for image, repository in places(template, images, settings) if placeholders(template) <= {"name"} else ():
            owners.setdefault(f"{repository}:{template.format(name=image.name)}", set()).add(image.name)
    return {image.name: [tag for tag, names in owners.items() if names == {image.name}] for image in images}
