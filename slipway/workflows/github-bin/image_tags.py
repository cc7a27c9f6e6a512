"""Tells which versions of the library an image's tags name. Run as a script, it refuses a config unfit for release.

VERSION           the version being released
LIBRARY, PACKAGE  the names that the library goes by
"""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import images
import versions
from image_config import Image, full_reference
from job import StepError, setting, start

_VERSION = re.compile(rf"(?<![A-Za-z0-9.])v?({versions.PATTERN})(?!\.?\d)")
_PIN = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*===?\s*([\w.!+]+)")
_ON_PURPOSE = "PINNED_VERSION"
_GENERIC = {"app", "lib", "library", "package", "pkg", "project", "release"}


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def library_names() -> set[str]:
    names = [setting("LIBRARY"), os.environ.get("PACKAGE", "")]
    if (pyproject := Path("pyproject.toml")).is_file():
        names.append(tomllib.loads(pyproject.read_text("utf-8-sig")).get("project", {}).get("name", ""))
    return {_plain(name) for name in names if name}


def named_versions(tag: str) -> list[str]:
    """1.2.3 for acme/app:v1.2.3-cpu. A number that follows a word, as in python3.10, is something else's."""
    return [found[1] for found in _VERSION.finditer(full_reference(tag).rpartition(":")[2])]


def own_versions(image: Image, tag: str, names: set[str]) -> list[str]:
    """Leaves out the numbers that an argument such as PYTORCH_VERSION accounts for."""
    others = {
        value.removeprefix("v")
        for key, value in image.args.items()
        if (owner := re.fullmatch("(.+)-version", _plain(key))) and owner[1] not in names | _GENERIC
    }
    return [found for found in named_versions(tag) if found not in others]


def _stale(image: Image, version: str, names: set[str], earlier: set[str]) -> Iterator[str]:
    meant = {version, image.args.get(_ON_PURPOSE, "").removeprefix("v")}
    for key, value in image.args.items():
        pins = [pinned for name, pinned in _PIN.findall(value) if _plain(name) in names]
        if value and _plain(key) in {f"{name}-version" for name in names}:
            pins.append(value.removeprefix("==").removeprefix("v"))
        if set(pins) - meant:
            yield f"{key} is {value}"
    for tag in image.tags:
        if version in named_versions(tag):
            continue
        path, _, label = full_reference(tag).rpartition(":")
        ours = _plain(path.rpartition("/")[2]) in names
        for found in own_versions(image, tag, names):
            leads = ours and label.removeprefix("v").startswith(found) and found.count(".") >= 2
            if leads or (found in earlier and not version.startswith(f"{found}.")):
                yield f"TAGS has {tag}"


def main() -> None:
    version, names = setting("VERSION"), library_names()
    earlier = {release.text for release in versions.released()}
    config = images.load().values()
    mistakes = [
        f"{image.place}: {image.name} is not for {version}: {reason}."
        for image in config
        for reason in _stale(image, version, names, earlier)
    ]
    if mistakes:
        mistakes.append(f"If an entry names another version on purpose, give it `{_ON_PURPOSE}: <that version>`.")
    mistakes += [
        f"{image.place}: {image.name} has the tag {tag}, and a release can push only to Docker Hub."
        for image in config
        for tag in image.tags
        if not full_reference(tag).startswith("docker.io/")
    ]
    if mistakes:
        raise StepError("\n".join([*mistakes, "Nothing is published. Update the image config, and move the tag."]))


if __name__ == "__main__":
    start(main)
