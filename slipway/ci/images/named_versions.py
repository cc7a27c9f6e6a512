"""Tells which versions of the library an entry of the image config names.

A tag with {version} says so itself. For other tags and for build arguments, these rules go by names.
"""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import placeholders
from slipway.spec.image_names import label_of, repository_of

from ..settings import Settings

ON_PURPOSE = "PINNED_VERSION"

_NUMBER = r"(?:0|[1-9]\d*)"
RELEASE = rf"{_NUMBER}(?:\.{_NUMBER})+(?:(?:a|b|rc){_NUMBER})?(?:\.post{_NUMBER})?(?:\.dev{_NUMBER})?"
"""Finds a release's version in a longer text."""

_VERSION = re.compile(rf"(?<![A-Za-z0-9.])v?({RELEASE})(?!\.?\d)")
_SEPARATED_SUFFIX = re.compile(r"(?<=\d)[-_.]?(alpha|beta|a|b|rc|post|dev)[-_.]?(?=\d)")
_NORMAL_SUFFIX = {"alpha": "a", "beta": "b", "post": ".post", "dev": ".dev"}
_PIN = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*===?\s*([\w.!+]+)")
_GENERIC = {"app", "lib", "library", "package", "pkg", "project", "release"}


def library_names(settings: Settings) -> set[str]:
    """PACKAGE can give more, with spaces between."""
    names = [settings.library, *os.environ.get("PACKAGE", "").split()]
    if (pyproject := Path("pyproject.toml")).is_file():
        names.append(tomllib.loads(pyproject.read_text("utf-8-sig")).get("project", {}).get("name", ""))
    return {canonicalize_name(name) for name in names if name}


def says_latest(tag: str) -> bool:
    return bool(re.search(r"(?<![a-z])(latest|stable)(?![a-z])", label_of(tag)))


def named_versions(tag: str) -> list[str]:
    """Return 1.2.3 for acme/app:v1.2.3-cpu. A number that follows a word, as in python3.10, is something else's."""
    return [found[1] for found in _VERSION.finditer(label_of(tag))]


def names_version(tag: str, version: str) -> bool:
    """Return whether the tag can be read as this version. 1.0.0-rc.1 can be read as both 1.0.0 and 1.0.0rc1."""
    joined = _SEPARATED_SUFFIX.sub(lambda found: _NORMAL_SUFFIX.get(found[1], found[1]), tag)
    return version in named_versions(tag) + named_versions(joined)


def own_versions(image: Image, tag: str, names: set[str]) -> list[str]:
    """Leave out the numbers that an argument such as PYTORCH_VERSION accounts for."""
    others = {
        value.removeprefix("v")
        for key, value in image.args.items()
        if (owner := re.fullmatch("(.+)-version", canonicalize_name(key))) and owner[1] not in names | _GENERIC
    }
    return [found for found in named_versions(tag) if found not in others]


def stale_parts(image: Image, version: str, names: set[str], released: set[str]) -> Iterator[str]:
    """Yield each argument and tag of the entry that is for another version of the library."""
    meant = {version, image.args.get(ON_PURPOSE, "").removeprefix("v")}
    for key, value in image.args.items():
        pins = [pinned for name, pinned in _PIN.findall(value) if canonicalize_name(name) in names]
        if value and canonicalize_name(key) in {f"{name}-version" for name in names}:
            pins.append(value.removeprefix("==").removeprefix("v"))
        if set(pins) - meant:
            yield f"{key} is {value}"
    for tag in image.tags:
        if placeholders(tag) or names_version(tag, version):
            continue
        for found in own_versions(image, tag, names):
            of_a_release = found in released and not version.startswith(f"{found}.") and not says_latest(tag)
            if of_a_release or _looks_like_ours(tag, found, version, names):
                yield f"TAGS has {tag}"


def _looks_like_ours(tag: str, found: str, version: str, names: set[str]) -> bool:
    """Return whether an x.y.z is the whole tag, or leads it and has this release's x.y, in the library's repository."""
    label = label_of(tag).removeprefix("v")
    same_line = found.split(".")[:2] == version.split(".")[:2]
    ours = canonicalize_name(repository_of(tag).rpartition("/")[2]) in names
    return ours and found.count(".") >= 2 and (label == found or (label.startswith(found) and same_line))
