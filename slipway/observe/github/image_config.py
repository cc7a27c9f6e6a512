"""Reads a live repo's image config, with the reader that its workflows use."""

from importlib import import_module
from posixpath import normpath
from typing import TYPE_CHECKING

from .live import LiveRepo

if TYPE_CHECKING:
    import image_config
else:
    # An import statement cannot spell the folder of the shipped scripts.
    image_config = import_module("slipway.workflows.github-bin.image_config")

__all__ = ["image_config", "read_image_config"]


def read_image_config(live: LiveRepo, branch: str, path: str) -> dict[str, image_config.Image] | None:
    """Return the images by name, or None if the branch lacks the file. A bad file raises image_config.ConfigError."""
    data = live.content(branch, normpath(path))
    return None if data is None else image_config.parse(data, path)
