"""Turns an image config into images, and checks them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from posixpath import normpath
from typing import NoReturn

from slipway.errors import UserError

from ..image_names import full_reference
from ..problems import LocatedProblem, SpecError, suggest
from ..reader import Node, contents, document
from .image import Build, Image
from .tags import why_invalid

MAX_IMAGES = 256  # GitHub's limit on the jobs of one matrix.

_RESERVED = ("IMAGE_NAME", "TAGS", "TARGET")
_BUILD_KEYS = ("dockerfile", "context", "secrets")
_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_ARGUMENT = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_PATH = re.compile(r"(?![/-])(?!(.*/)?\.\.(/|$))[\w .@+/-]+")


def arguments(texts: Iterable[str]) -> dict[str, str]:
    """Return the build arguments that are written as KEY=VALUE."""
    found = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals or not _ARGUMENT.fullmatch(key) or key.upper() in _RESERVED:
            raise UserError(f"{text!r} is not a build argument. Write KEY=VALUE, with a key other than {_RESERVED}.")
        found[key] = value
    return found


def load_images(file: str, build_args: Mapping[str, str]) -> dict[str, Image]:
    return parse_images(contents(Path(file), file), file, build_args)


def parse_images(data: bytes, file: str, build_args: Mapping[str, str]) -> dict[str, Image]:
    """Return the images by name, each with the `build_args` too, or raise a SpecError that names `file`."""
    problems: list[LocatedProblem] = []
    root = document(data, file, problems, foreign=True)
    if not isinstance(root.value, list):
        example = "- {IMAGE_NAME: cpu, TAGS: [acme/app:cpu]}"
        raise SpecError([root.place.say(f"must be a list of images, such as `{example}`.")])
    if len(root.value) > MAX_IMAGES:
        raise SpecError([root.place.say(f"has {len(root.value)} images, and GitHub runs at most {MAX_IMAGES}.")])
    images: dict[str, Image] = {}
    owners: dict[str, Image] = {}
    for number, node in enumerate(root.value, 1):
        try:
            image = _Entry(number).image(node, build_args)
        except SpecError as error:
            problems += error.problems
            continue
        images[image.name] = image
        for claim in (f"the name {image.name.lower()}", *(f"the tag {full_reference(tag)}" for tag in image.tags)):
            if first := owners.get(claim):
                problems.append(node.place.say(f"{image.name} has {claim}, and so has {first.name} at {first.place}."))
            owners.setdefault(claim, image)
    if problems:
        raise SpecError(problems)
    return images


class _Entry:
    """Reads one entry, as far as its first problem."""

    def __init__(self, number: int) -> None:
        self.label = f"entry {number}"

    def image(self, node: Node, build_args: Mapping[str, str]) -> Image:
        if not isinstance(fields := node.value, dict):
            self.refuse(node, "must be a map of keys to values")
        name = self.text(fields["IMAGE_NAME"], "IMAGE_NAME") if "IMAGE_NAME" in fields else ""
        self.label += f" ({name})" if _NAME.fullmatch(name) else ""
        self.check_keys(fields)
        if not _NAME.fullmatch(name):
            found = f"{name!r} is not" if name else "needs"
            self.refuse(node, f"{found} an IMAGE_NAME of up to 64 of A-Z, a-z, 0-9, ., - and _")
        if "TAGS" not in fields:
            self.refuse(node, "needs TAGS. Write `TAGS: []` for an image that is never released")
        for tag in (tags := self.texts(fields["TAGS"], "TAGS")):
            if reason := why_invalid(tag):
                self.refuse(fields["TAGS"], f"{tag!r} in TAGS {reason}")
        build, args = Build(), {}
        for key, value in fields.items():
            if key == "BUILD" and isinstance(value.value, dict):  # Any other BUILD is a build argument.
                build = self.build(value.value)
            elif key not in ("IMAGE_NAME", "TAGS"):
                args[key] = self.text(value, key)
        target = args.pop("TARGET", "")
        return Image(name, tags, target, {**args, **build_args}, str(node.place), build)

    def check_keys(self, fields: dict[str, Node]) -> None:
        spellings = {key: key for key in _RESERVED} | {"TAG": "TAGS"}
        for key, value in fields.items():
            if not _ARGUMENT.fullmatch(key):
                self.refuse(value, f"{key!r} is not the name of a build argument")
            if (first := spellings.setdefault(key.upper(), key)) != key:
                self.refuse(value, f"{key} is too much like {first}, since GitHub ignores the case of a matrix's keys")

    def build(self, fields: dict[str, Node]) -> Build:
        paths = {}
        for key, value in fields.items():
            if key not in _BUILD_KEYS:
                hint = suggest(key, _BUILD_KEYS) or f" It can hold: {', '.join(_BUILD_KEYS)}."
                raise SpecError([value.place.say(f'{self.label}: BUILD has no key "{key}".{hint}')])
            if key != "secrets" and (path := self.text(value, f"BUILD.{key}")):
                if not _PATH.fullmatch(path):
                    self.refuse(value, f"BUILD.{key} must be a path from the repo's root, such as docker/gpu")
                paths[key] = normpath(path)
        secrets = self.texts(fields["secrets"], "BUILD.secrets") if "secrets" in fields else ()
        # The message leaves out what was typed, which may be the secret itself.
        if not all(name.isascii() and name.isidentifier() for name in secrets):
            self.refuse(fields["secrets"], "BUILD.secrets must list names, such as [HF_TOKEN]")
        return Build(**paths, secrets=tuple(dict.fromkeys(secrets)))

    def text(self, node: Node, key: str) -> str:
        if isinstance(node.value, dict | list):
            self.refuse(node, f"{key} must be one value. Put it in quotes if it has [ or {{")
        return node.value or ""

    def texts(self, node: Node, key: str) -> tuple[str, ...]:
        """Return a list's values, without the empty ones. One value stands for a list of one."""
        items = node.value if isinstance(node.value, list) else [node]
        return tuple(text for item in items if (text := self.text(item, f"each of {key}")))

    def refuse(self, node: Node, message: str) -> NoReturn:
        raise SpecError([node.place.say(f"{self.label}: {message}.")])
