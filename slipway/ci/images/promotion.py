"""Gives a release's images their TAGS. A hotfix, a pre-release and a run on a branch each set only some of them."""

import re
from collections.abc import Iterator

from packaging.version import Version

from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import is_allowed, placeholders, tags_for, why_registry_refuses
from slipway.spec.image_names import label_of

from .. import versions
from ..job import setting
from ..release_tag import on_a_tag
from ..settings import Settings
from . import config, platforms, rolling
from .config import Config
from .copies import Copy, Rule, copy_all, destination, tested
from .named_versions import library_names, named_versions, names_version, own_versions, says_latest


def _floats(tag: str) -> bool:
    return says_latest(tag) or not re.search(r"\d", label_of(tag))


def _line_of(tag: str, typed: str, version: Version) -> int:
    """Return how many of the version's numbers the tag names: 2 for 1.4, 1 for 1, and otherwise 0."""
    major, minor = version.release[:2]
    if named := placeholders(typed):
        return 2 if "minor" in named else 1
    if f"{major}.{minor}" in named_versions(tag):
        return 2
    return 1 if re.fullmatch(rf"v?{major}([-_].*)?", label_of(tag)) else 0


def _rule_on_a_tag(tag: str, typed: str, version: Version, released: list[Version]) -> Rule:
    exact = "version" in placeholders(typed) if placeholders(typed) else names_version(tag, str(version))
    if exact or versions.is_highest(version, released):
        return "move"
    if not (length := _line_of(tag, typed, version)):
        return "leave" if _floats(tag) else "create"
    line = [other for other in released if other.release[:length] == version.release[:length]]
    return "move" if versions.is_highest(version, line) else "leave"


def _rule_on_a_branch(image: Image, tag: str, typed: str, released: list[Version], settings: Settings) -> Rule:
    named = own_versions(image, tag, library_names(settings))
    if placeholders(typed) or any(str(release) in named for release in released):
        return "create"
    if setting("GITHUB_REF_NAME") == settings.default_branch:
        return "move"
    return "leave" if _floats(tag) else "create"


def _rules(images: Config, settings: Settings) -> Iterator[tuple[str, str, Rule]]:
    """Yield each reference that an image could get, after the image's name and with when it does."""
    released, version = versions.released(), versions.current()
    for image in images.values():
        for tag, typed in tags_for(image, str(version or "")).items():
            if label_of(tag) in rolling.spelled_out(settings):
                yield image.name, tag, "leave"
            elif version and on_a_tag():
                yield image.name, tag, _rule_on_a_tag(tag, typed, version, released)
            else:
                yield image.name, tag, _rule_on_a_branch(image, tag, typed, released, settings)


def check_platforms() -> None:
    """Refuse before the packages are out what `main` would refuse after. This runs where the images will be built."""
    section = config.section(settings := Settings.load())
    moving = [tag for _, tag, rule in _rules(config.load(section.config), settings) if rule == "move"]
    # The check of the tags says what is wrong with the others.
    valid = [tag for tag in moving if is_allowed(tag, section.allowed) and not why_registry_refuses(tag)]
    platforms.refuse_a_loss(dict.fromkeys(valid, platforms.of_this_machine()))


def main() -> None:
    settings = Settings.load()
    images = config.load(config.section(settings).config)
    sources = {name: tested(image) for name, image in images.items()}
    rules = _rules(images, settings)
    copies = [Copy(sources[name], destination(tag, "release", settings), rule) for name, tag, rule in rules]
    # If a push fails midway, `latest` has not moved yet.
    copy_all(sorted(copies, key=lambda copy: _floats(copy.tag)))
