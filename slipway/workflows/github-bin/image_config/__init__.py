"""The one reader of image configs. The workflows' scripts use it, and so does Slipway itself.

An image config is a YAML list of maps. IMAGE_NAME names an image, TAGS lists its production references, TARGET is its
Dockerfile stage, a BUILD map says how to build it, and every other key is a build argument. Values stay as typed, so
3.10 is not 3.1.
"""

from .destinations import is_allowed, why_registry_refuses
from .document import ConfigError
from .entries import Image, find, load, parse
from .references import for_version, full_reference, label_of, placeholders, registry_of, repository_of

__all__ = [
    "ConfigError",
    "Image",
    "find",
    "for_version",
    "full_reference",
    "is_allowed",
    "label_of",
    "load",
    "parse",
    "placeholders",
    "registry_of",
    "repository_of",
    "why_registry_refuses",
]
