"""The version of a nightly: above the last release, below the next, and the same whenever its commit is built."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import reduce

from packaging.version import Version

from .. import versions
from ..job import read
from ..settings import Settings
from ..tag_reading import version_in


def number() -> int:
    """Return the commit's time, as in 20260314061700. It is later than its parent's, whatever the clocks said."""
    times = map(int, read("git", "log", "--first-parent", "--reverse", "--format=%ct").split())
    seconds = reduce(lambda parent, own: max(parent + 1, own), times)
    return int(f"{datetime.fromtimestamp(seconds, UTC):%Y%m%d%H%M%S}")


def releases(settings: Settings) -> tuple[set[Version], set[Version]]:
    """Return the releases that lack this commit, and those that have it.

    Anyone who can push can make a tag of an older form, so those count only until there is one of the present form.
    """
    found = versions.releases(settings)
    found = {tag: version for tag, version in found.items() if version_in(tag, settings.release_tags)} or found
    later = {found[tag] for tag in read("git", "tag", "--contains", "HEAD").split() if tag in found}
    return {*found.values()} - later, later


def of(source: Version, released: Iterable[Version], number: int) -> Version:
    """`source` is the version that the build gave. It stands unless a release has reached it."""
    last = max((each for each in released if not each.is_devrelease), default=None)
    own = Version(f"{source.public.partition('.dev')[0]}.dev{number}")
    if not last or own > last:
        return own
    if last.pre:
        return Version(f"{last.base_version}{last.pre[0]}{last.pre[1] + 1}.dev{number}")
    *line, patch = (*last.release, 0, 0)[: max(3, len(last.release))]
    return Version(f"{last.epoch}!{'.'.join(map(str, line))}.{patch + 1}.dev{number}")
