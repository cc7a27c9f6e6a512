"""Release versions, as the repo's v* tags name them.

Run as a script, it outputs `version`: the tag's, or on a branch the highest stable release. With --required, it fails
if there is none.
"""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from .job import StepError, output, read, setting, start

_NUMBER = r"(?:0|[1-9]\d*)"
PATTERN = rf"({_NUMBER}(?:\.{_NUMBER})+)((?:a|b|rc){_NUMBER})?(?:\.post({_NUMBER}))?(\.dev{_NUMBER})?"


@dataclass(frozen=True)
class Version:
    text: str
    numbers: tuple[int, ...]
    post: int
    stable: bool

    @property
    def rank(self) -> tuple[tuple[int, ...], int]:
        """The key by which stable versions are sorted."""
        return (*self.numbers, 0, 0, 0)[: max(4, len(self.numbers))], self.post


def parse(tag: str) -> Version | None:
    if not (found := re.fullmatch(f"v{PATTERN}", tag, re.ASCII)):
        return None
    numbers, pre, post, dev = found.groups()
    return Version(tag[1:], tuple(map(int, numbers.split("."))), int(post or -1), not pre and not dev)


def released() -> list[Version]:
    return [version for tag in read("git", "tag", "--list", "v*").split() if (version := parse(tag))]


def of_this_tag() -> Version:
    if not (version := parse(tag := setting("GITHUB_REF_NAME"))):
        raise StepError(f'The tag "{tag}" is not a version such as v1.2.3, v1.2.3rc1 or v1.2.3.post1.')
    return version


def hide_other_tags() -> None:
    """Delete this checkout's other version tags on the commit, since `git describe` prefers an annotated one."""
    for tag in other_tags():
        if re.match(r"v?\d", tag):
            read("git", "tag", "--delete", tag)


def other_tags() -> list[str]:
    """Return the tags that share the commit with this release's."""
    ours = os.environ.get("GITHUB_REF", "").removeprefix("refs/tags/")
    if not parse(ours) or not Path(".git").exists():
        return []
    return [tag for tag in read("git", "tag", "--points-at", "HEAD").split() if tag != ours]


def on_a_tag() -> bool:
    return os.environ.get("GITHUB_REF", "").startswith("refs/tags/")


def is_highest(version: Version, among: list[Version]) -> bool:
    """Return whether the version is stable, and no stable version is higher."""
    return version.stable and all(other.rank <= version.rank for other in among if other.stable)


def main() -> None:
    if on_a_tag():
        output("version", of_this_tag().text)
        return
    highest = max((version for version in released() if version.stable), key=lambda v: v.rank, default=None)
    if not highest and "--required" in sys.argv:
        raise StepError("The stack's images.release_args names {version}, and the repo has no stable release yet.")
    output("version", highest.text if highest else "")


if __name__ == "__main__":
    start(main)
