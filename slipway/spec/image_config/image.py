"""One entry of an image config."""

import re
from dataclasses import dataclass

from slipway.errors import UserError

from ..problems import suggest

_NOT_SETTINGS = {
    "PLATFORMS": "An image is built for the platform of the stack's images.runner.",
    "DOCKERFILE": "For another Dockerfile, write `BUILD: {dockerfile: PATH}`.",
    "CONTEXT": "For another context, write `BUILD: {context: PATH}`.",
    "SECRETS": "For build secrets, write `BUILD: {secrets: [NAME]}`.",
}


@dataclass(frozen=True)
class Build:
    """An entry's BUILD map. An empty path stands for the one that the stack gives."""

    dockerfile: str = ""
    context: str = ""
    secrets: tuple[str, ...] = ()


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


def find(images: dict[str, Image], name: str, asker: str, file: str) -> Image:
    if name not in images:
        hint = suggest(name, images) or f" It has: {', '.join(images)}."
        raise UserError(f'{asker} names the image "{name}", which is not in {file}.{hint}')
    return images[name]
