"""A repo's `release` section."""

from typing import Literal

from .fields import (
    Section,
)


class Release(Section):
    """What a `v*` tag publishes."""

    pypi: Literal["token", "trusted"] | None = None
    """Publish the package to PyPI, with an API token or by trusted publishing."""
    dockerhub: bool = False
    """Promote the tested images to the matrix's `TAGS`."""
