"""Reads a live repo's image config, with the reader that its workflows use."""

from posixpath import normpath

from slipway.spec.image_config.entries import parse_images
from slipway.spec.image_config.image import Image

from .live import LiveRepo


def read_image_config(live: LiveRepo, branch: str, path: str) -> dict[str, Image] | None:
    """Return the images by name, or None if the branch lacks the file. A bad file raises SpecError."""
    data = live.content(branch, normpath(path))
    return None if data is None else parse_images(data, path, {})
