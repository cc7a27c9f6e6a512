"""Release versions, as the repo's v* tags name them."""

from packaging.version import InvalidVersion, Version

from .job import StepError, output, read, setting
from .release_tag import on_a_tag


def parse(tag: str) -> Version | None:
    """A release's tag spells its version as the files' names and the images' tags will."""
    try:
        version = Version(tag)
    except InvalidVersion:
        return None
    return version if tag == f"v{version.public}" and len(version.release) > 1 and not version.epoch else None


def released() -> list[Version]:
    return [version for tag in read("git", "tag", "--list", "v*").split() if (version := parse(tag))]


def of_this_tag() -> Version:
    if not (version := parse(tag := setting("GITHUB_REF_NAME"))):
        raise StepError(f'The tag "{tag}" is not a version such as v1.2.3, v1.2.3rc1 or v1.2.3.post1.')
    return version


def latest_release(apart_from: str = "") -> Version | None:
    """Return the highest stable release. `apart_from` is a ref whose release does not count."""
    return max((v for v in released() if not v.is_prerelease and f"refs/tags/v{v}" != apart_from), default=None)


def current() -> Version | None:
    """Return the tag's version, or on a branch the highest stable release."""
    return of_this_tag() if on_a_tag() else latest_release()


def is_highest(version: Version, among: list[Version]) -> bool:
    """Return whether the version is stable, and no stable version is higher."""
    return not version.is_prerelease and all(other <= version for other in among if not other.is_prerelease)


def main() -> None:
    output("version", str(current() or ""))
