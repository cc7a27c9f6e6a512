"""Hands BuildKit the secrets that an image's BUILD names. It mounts them for one RUN, and stores them nowhere.

BUILD_SECRETS has one NAME=<JSON string> a line. In a fork's run the strings are empty.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from slipway.spec.image_config.image import Image

from ..job import StepError, tell


def _given() -> dict[str, str]:
    pairs = (line.partition("=") for line in os.environ.get("BUILD_SECRETS", "").split("\n") if line)
    return {name.upper(): json.loads(encoded or "null") or "" for name, _, encoded in pairs}


@contextmanager
def secret_options(image: Image, allowed: list[str]) -> Iterator[list[str]]:
    """Yield the options for `docker build`. Their files lie outside the context, and last as long as the build."""
    given, options = _given(), []
    for line in filter(str.strip, "\n".join(given.values()).splitlines()):
        tell("add-mask", line)
    with tempfile.TemporaryDirectory() as folder:
        for name in image.build.secrets:
            if name.upper() not in map(str.upper, allowed):
                raise StepError(f"{image.place}: {image.name} needs the secret {name}. Add it to images.secrets.")
            if value := given.get(name.upper()):
                Path(folder, name).write_bytes(value.encode())
                options += ["--secret", f"id={name},src={Path(folder, name)}"]
            else:
                tell("warning", f"{image.name} is built without {name}. A fork's or Dependabot's run gets no secrets.")
        yield options
