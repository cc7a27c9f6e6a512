"""Gives a release's images their TAGS. A hotfix, a pre-release and a run on a branch each set only some of them.

DEFAULT_BRANCH  the one branch from which a manual run moves tags
"""

import re

import images
import versions
from image_config import Image, label_of, placeholders
from image_copies import Copy, Rule, copy_all, destination, tested
from image_tags import tags_for
from image_versions import library_names, named_versions, names_version, own_versions, says_latest
from job import setting, start
from versions import Version


def _floats(tag: str) -> bool:
    return says_latest(tag) or not re.search(r"\d", label_of(tag))


def _line_of(tag: str, typed: str, version: Version) -> int:
    """Return how many of the version's numbers the tag names: 2 for 1.4, 1 for 1, and otherwise 0."""
    major, minor = version.numbers[:2]
    if named := placeholders(typed):
        return 2 if "minor" in named else 1
    if f"{major}.{minor}" in named_versions(tag):
        return 2
    return 1 if re.fullmatch(rf"v?{major}([-_].*)?", label_of(tag)) else 0


def _rule_on_a_tag(tag: str, typed: str, version: Version, released: list[Version]) -> Rule:
    exact = "version" in placeholders(typed) if placeholders(typed) else names_version(tag, version.text)
    if exact or versions.is_highest(version, released):
        return "move"
    if not (length := _line_of(tag, typed, version)):
        return "leave" if _floats(tag) else "create"
    line = [other for other in released if other.numbers[:length] == version.numbers[:length]]
    return "move" if versions.is_highest(version, line) else "leave"


def _rule_on_a_branch(image: Image, tag: str, typed: str, released: list[Version]) -> Rule:
    named = own_versions(image, tag, library_names())
    if placeholders(typed) or any(release.text in named for release in released):
        return "create"
    if setting("GITHUB_REF_NAME") == setting("DEFAULT_BRANCH"):
        return "move"
    return "leave" if _floats(tag) else "create"


def main() -> None:
    released, on_a_tag = versions.released(), versions.on_a_tag()
    version = versions.of_this_tag() if on_a_tag else images.latest_release()
    copies = []
    for image in images.load().values():
        source = tested(image)
        for tag, typed in tags_for(image, version.text if version else "").items():
            if version and on_a_tag:
                rule = _rule_on_a_tag(tag, typed, version, released)
            else:
                rule = _rule_on_a_branch(image, tag, typed, released)
            copies.append(Copy(source, destination(tag, "release"), rule))
    # If a push fails midway, `latest` has not moved yet.
    copy_all(sorted(copies, key=lambda copy: _floats(copy.tag)))


if __name__ == "__main__":
    start(main)
