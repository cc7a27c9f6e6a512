"""The one reader of image configs. The workflows' scripts use it, and so does Slipway itself.

An image config is a YAML list of maps. IMAGE_NAME names an image, TAGS lists its production references, TARGET is its
Dockerfile stage, and every other key is a build argument. Values stay as typed, so 3.10 is not 3.1.
"""

from .document import ConfigError
from .entries import Image, find, load, parse
from .references import full_reference, registry_of, repository_of

__all__ = ["ConfigError", "Image", "find", "full_reference", "load", "parse", "registry_of", "repository_of"]
