"""Turns the entries of an image config into images, and checks them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from .build import Build, read_build
from .document import KEY, MAX_BYTES, ConfigError, Node, entries_of, fields_of, is_map, place_of, text_of, texts_of
from .references import full_reference, why_invalid

RESERVED = ("IMAGE_NAME", "TAGS", "TARGET")
_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_NOT_SETTINGS = {
    "PLATFORMS": "An image is built for the platform of the stack's images.runner.",
    "DOCKERFILE": "For another Dockerfile, write `BUILD: {dockerfile: PATH}`.",
    "CONTEXT": "For another context, write `BUILD: {context: PATH}`.",
    "SECRETS": "For build secrets, write `BUILD: {secrets: [NAME]}`.",
}


@dataclass(frozen=True)
class Image:
    name: str
    tags: tuple[str, ...]
    target: str
    args: dict[str, str]
    place: str
    """FILE:LINE, for messages."""
    build: Build

    def warnings(self, dockerfile: str = "") -> list[str]:
        """Name each argument that looks like a setting of the build, unless the Dockerfile's text declares it."""
        return [
            f"{self.place}: {key} of {self.name} is only a build argument. {_NOT_SETTINGS[key.upper()]}"
            for key in self.args
            if key.upper() in _NOT_SETTINGS and not re.search(rf"(?m)^\s*(?i:ARG)\s(.*\s)?{key}\b", dockerfile)
        ]


def load(file: str, overrides: Iterable[str] = ()) -> dict[str, Image]:
    """Read the file, and return its images by name."""
    try:
        with Path(file).open("rb") as stream:
            return parse(stream.read(MAX_BYTES + 1), file, overrides)
    except OSError as error:
        raise ConfigError(f"{file}: cannot read the image config: {error.strerror}.") from None


def parse(data: bytes, file: str, overrides: Iterable[str] = ()) -> dict[str, Image]:
    """Return the images by name. Messages name `file`, and each KEY=VALUE of `overrides` goes to every image."""
    extra = dict(map(_override, overrides))
    images, mistakes = [], []
    for number, node in enumerate(entries_of(data, file), 1):
        try:
            images.append(_image(node, number, extra))
        except ConfigError as error:
            mistakes.append(str(error))
    if mistakes := mistakes + list(_clashes(images)):
        raise ConfigError("\n".join(mistakes))
    return {image.name: image for image in images}


def find(images: dict[str, Image], name: str, asker: str, file: str) -> Image:
    if name not in images:
        close = get_close_matches(name, images, n=1)
        hint = f'Did you mean "{close[0]}"?' if close else f"It has: {', '.join(images)}."
        raise ConfigError(f'{asker} names the image "{name}", which is not in {file}. {hint}')
    return images[name]


def _override(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not KEY.fullmatch(key) or key.upper() in RESERVED:
        raise ConfigError(f"{text!r} is not a build argument. Write KEY=VALUE, with a key other than {RESERVED}.")
    return key, value


def _image(node: Node, number: int, extra: dict[str, str]) -> Image:
    label = f"entry {number}"
    fields = fields_of(node, label)
    name = text_of(fields["IMAGE_NAME"], label, "IMAGE_NAME") if "IMAGE_NAME" in fields else ""
    label += f" ({name})" if _NAME.fullmatch(name) else ""
    spellings = {key: key for key in RESERVED} | {"TAG": "TAGS"}
    for key, value in fields.items():
        # GitHub ignores the case of a matrix's keys.
        if (first := spellings.setdefault(key.upper(), key)) != key:
            raise ConfigError(f"{place_of(value)}: {label}: {key} is too much like {first}. Did you mean that?")
    if not _NAME.fullmatch(name):
        found = f"{name!r} is not" if name else "needs"
        raise ConfigError(f"{place_of(node)}: {label}: {found} an IMAGE_NAME of up to 64 of A-Z, a-z, 0-9, ., - and _.")
    if "TAGS" not in fields:
        raise ConfigError(
            f"{place_of(node)}: {label}: needs TAGS. Write `TAGS: []` for an image that is never released."
        )
    # A BUILD that is no map is a build argument like any other.
    build = read_build(fields.pop("BUILD"), label) if "BUILD" in fields and is_map(fields["BUILD"]) else Build()
    args = {key: text_of(value, label, key) for key, value in fields.items() if key not in ("IMAGE_NAME", "TAGS")}
    target = args.pop("TARGET", "")
    return Image(name, _tags(fields["TAGS"], label), target, args | extra, place_of(node), build)


def _tags(node: Node, label: str) -> tuple[str, ...]:
    tags = texts_of(node, label, "TAGS")
    for tag in tags:
        if reason := why_invalid(tag):
            raise ConfigError(f"{place_of(node)}: {label}: {tag!r} in TAGS {reason}.")
    return tags


def _clashes(images: list[Image]) -> Iterator[str]:
    owners: dict[str, Image] = {}
    for image in images:
        for claim in (f"the name {image.name.lower()}", *(f"the tag {full_reference(tag)}" for tag in image.tags)):
            if first := owners.get(claim):
                yield f"{image.place}: {image.name} has {claim}, and so has {first.name} at {first.place}."
            owners.setdefault(claim, image)
