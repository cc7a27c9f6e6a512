"""Publishes the images of a push or a daily run, under tags that no release has."""

import json
import re
import subprocess
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from posixpath import normpath

from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import placeholders, tags_for
from slipway.spec.image_names import full_reference, label_of

from .. import versions
from ..job import StepError, output, setting
from ..release_tag import on_a_tag
from ..settings import PATH, Settings
from . import config, rolling
from .copies import Copy, copy_all, destination, tested
from .named_versions import RELEASE, names_version
from .tag_checks import cannot_be_pushed

_STARTS_LIKE_A_RELEASE = re.compile(r"v?\d|(latest|stable)(?![a-z])", re.IGNORECASE)


def _planned(images: Collection[Image], settings: Settings, pipeline: str, date: str) -> list[tuple[Image, str]]:
    values = {"branch": rolling.in_a_tag(setting("GITHUB_REF_NAME")), "commit": setting("GITHUB_SHA"), "date": date}
    templates = config.section(settings).publish[pipeline]
    if setting("GITHUB_REF_NAME") != settings.default_branch:
        templates = [each for each in templates if placeholders(each) & {"branch", "commit"}]
    planned = {
        (image.name, f"{repository}:{each.format(name=image.name, **values)}"): image
        for each in templates
        for image, repository in rolling.places(each, images, settings)
    }
    return [(image, tag) for (_, tag), image in planned.items()]


def _at(tag: str, path: str) -> bytes:
    return subprocess.run(["git", "show", f"refs/tags/{tag}:{normpath(path)}"], capture_output=True).stdout


def _left_alone_by(tag: str) -> set[str]:
    """Return the tags that belonged to `images.publish` at a release."""
    try:
        lock = json.loads(b"{" + _at(tag, PATH).partition(b"{")[2])
        images, branch = lock["images"], lock["protected"][0]
        return rolling.labels_in(images["publish"], branch, are_released=images.get("are_released", True))
    except (ValueError, LookupError, TypeError):
        return set()


def _released_tags(settings: Settings) -> dict[str, str]:
    """Return the version of each tag that a release has set, by its image config. A merge cannot change those."""
    found: dict[str, str] = {}
    section = config.section(settings)
    for name, release in versions.releases(settings).items():
        try:
            images = config.parse(_at(name, section.config), section.config)
        except StepError:
            continue  # That release had no image config which could have been released.
        left_alone = _left_alone_by(name)
        for tag, typed in (each for image in images.values() for each in tags_for(image, str(release)).items()):
            is_its_own = placeholders(typed) or names_version(tag, str(release))
            if is_its_own or (section.are_released and label_of(tag) not in left_alone):
                found[tag] = str(release)
    return found


def _pattern(tag: str) -> str:
    """Return a regular expression for all that this one of TAGS can become."""
    pattern = re.escape(full_reference(tag))
    for name in placeholders(tag):
        pattern = pattern.replace(re.escape(f"{{{name}}}"), RELEASE if name == "version" else r"\d+")
    return pattern


def _of_a_release(images: Collection[Image], settings: Settings, planned: list[tuple[Image, str]]) -> Iterator[str]:
    released, section, ours = _released_tags(settings), config.section(settings), rolling.spelled_out(settings)
    tags = [tag for image in images for tag in image.tags]
    theirs = [tag for tag in tags if placeholders(tag) or (section.are_released and label_of(tag) not in ours)]
    patterns = [re.compile(_pattern(tag)) for tag in theirs]
    # The stack can ask for `latest`, but an image's or a branch's name cannot.
    asked = any(rolling.LATEST.match(each) for templates in section.publish.values() for each in templates)
    for image, tag in planned:
        subject = f"{image.place}: {image.name} would be published as {tag}"
        if tag in released:
            yield f"{subject}, which belongs to the release {released[tag]}."
        elif any(pattern.fullmatch(tag) for pattern in patterns):
            yield f"{subject}, which is in TAGS. Only a release sets those."
        elif _STARTS_LIKE_A_RELEASE.match(label := label_of(tag)) and not (asked and rolling.LATEST.match(label)):
            yield f"{subject}, and only a release sets a tag that starts with a number, `latest` or `stable`."


def _checked(settings: Settings, pipeline: str, date: str) -> list[tuple[Image, str]]:
    """Return each tag to set, with its image."""
    if on_a_tag():
        raise StepError("Images are published only from a branch.")
    file = config.section(settings).config
    images = config.load(file).values()
    if not any(image.tags for image in images):
        raise StepError(f"No image in {file} has TAGS, so there is no repository to publish to.")
    planned = _planned(images, settings, pipeline, date)
    if mistakes := [*cannot_be_pushed(planned, settings), *_of_a_release(images, settings, planned)]:
        advice = "Nothing is published. Change the image config, or the stack's images.publish."
        if len({tag for _, tag in planned}) < len(planned):
            advice += " Where images share a repository, put {name} in the tag, or list it in the TAGS of one of them."
        raise StepError("\n".join([*mistakes, advice]))
    return planned


def check(pipeline: str) -> None:
    """Output the date for {date}, so that a re-run on another day sets the same tags."""
    date = f"{datetime.now(UTC):%Y%m%d}"
    _checked(Settings.load(), pipeline, date)
    output("date", date)


def publish(pipeline: str) -> None:
    settings = Settings.load()
    planned = _checked(settings, pipeline, setting("DATE"))
    sources = {name: tested(image) for name, image in {image.name: image for image, _ in planned}.items()}
    copy_all([Copy(sources[image.name], destination(tag, "publish", settings), "advance") for image, tag in planned])
