"""Publishes the images of a push or a daily run, under tags that no release has. With `check`, it only checks them.

TEMPLATES       the tags to set, one a line, in each repository that an image's TAGS name
DATE            for {date}. `check` outputs it, so that a re-run on another day sets the same tags
DEFAULT_BRANCH  the one branch that sets the tags which name neither a branch nor a commit
"""

import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from posixpath import normpath

import images
import versions
from image_config import ConfigError, Image, full_reference, label_of, parse, placeholders, repository_of
from image_copies import Copy, copy_all, destination, tested
from image_tags import cannot_be_pushed, tags_for
from job import StepError, output, setting, start

_STARTS_LIKE_A_RELEASE = re.compile(r"v?\d|(latest|stable)(?![a-z])", re.IGNORECASE)


def _planned(config: Iterable[Image], date: str) -> list[tuple[Image, str]]:
    branch = re.sub(r"[^\w.-]", "-", setting("GITHUB_REF_NAME"), flags=re.ASCII)
    values = {"branch": branch, "commit": setting("GITHUB_SHA"), "date": date}
    templates = setting("TEMPLATES").split()
    if setting("GITHUB_REF_NAME") != setting("DEFAULT_BRANCH"):
        templates = [each for each in templates if placeholders(each) & {"branch", "commit"}]
    return [
        (image, f"{repository}:{label}")
        for image in config
        for repository in dict.fromkeys(map(repository_of, image.tags))
        for label in dict.fromkeys(each.format(name=image.name, **values) for each in templates)
    ]


def _released_tags() -> dict[str, str]:
    """Return the version of each tag that the image config had at a release. A merge cannot change those."""
    found: dict[str, str] = {}
    for release in versions.released():
        file = f"refs/tags/v{release.text}:{normpath(images.config_file())}"
        try:
            config = parse(subprocess.run(["git", "show", file], capture_output=True).stdout, file)
        except ConfigError:
            continue  # That release had no image config which could have been released.
        found |= {tag: release.text for image in config.values() for tag in tags_for(image, release.text)}
    return found


def _pattern(tag: str) -> str:
    """Return a regular expression for all that this one of TAGS can become."""
    pattern = re.escape(full_reference(tag))
    for name in placeholders(tag):
        pattern = pattern.replace(re.escape(f"{{{name}}}"), versions.PATTERN if name == "version" else r"\d+")
    return pattern


def _of_a_release(config: Iterable[Image], planned: list[tuple[Image, str]]) -> Iterator[str]:
    released, patterns = _released_tags(), [re.compile(_pattern(tag)) for image in config for tag in image.tags]
    for image, tag in planned:
        subject = f"{image.place}: {image.name} would be published as {tag}"
        if tag in released:
            yield f"{subject}, which belongs to the release {released[tag]}."
        elif any(pattern.fullmatch(tag) for pattern in patterns):
            yield f"{subject}, which is in TAGS. Only a release sets those."
        elif _STARTS_LIKE_A_RELEASE.match(label_of(tag)):
            yield f"{subject}, and only a release sets a tag that starts with a number, `latest` or `stable`."


def main() -> None:
    checking = sys.argv[1:] == ["check"]
    if versions.on_a_tag():
        raise StepError("Images are published only from a branch.")
    date = f"{datetime.now(UTC):%Y%m%d}" if checking else setting("DATE")
    config = images.load().values()
    planned = _planned(config, date)
    if not any(image.tags for image in config):
        raise StepError(f"No image in {images.config_file()} has TAGS, so there is no repository to publish to.")
    if mistakes := [*cannot_be_pushed(planned), *_of_a_release(config, planned)]:
        advice = "Nothing is published. Change the image config, or the stack's images.publish."
        raise StepError("\n".join([*mistakes, advice]))
    if checking:
        output("date", date)
        return
    sources = {image.name: tested(image) for image in config if image.tags}
    copy_all([Copy(sources[image.name], destination(tag, "publish"), "advance") for image, tag in planned])


if __name__ == "__main__":
    start(main)
