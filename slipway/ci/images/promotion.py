"""Gives a release's images their TAGS. A hotfix, a pre-release and a run on a branch each set only some of them."""

import re

from packaging.version import Version

from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import placeholders, tags_for
from slipway.spec.image_names import label_of

from .. import versions
from ..job import setting
from ..release_tag import on_a_tag
from ..settings import Settings
from . import config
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


def main() -> None:
    settings, released, version = Settings.load(), versions.released(), versions.current()
    copies = []
    for image in config.load(config.section(settings).config).values():
        source = tested(image)
        for tag, typed in tags_for(image, str(version or "")).items():
            if version and on_a_tag():
                rule = _rule_on_a_tag(tag, typed, version, released)
            else:
                rule = _rule_on_a_branch(image, tag, typed, released, settings)
            copies.append(Copy(source, destination(tag, "release", settings), rule))
    # If a push fails midway, `latest` has not moved yet.
    copy_all(sorted(copies, key=lambda copy: _floats(copy.tag)))
