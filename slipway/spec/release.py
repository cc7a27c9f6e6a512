"""A repo's `release` section."""

from typing import Literal

from .fields import (
    Section,
)


class Release(Section):
    """What a `v*` tag publishes."""

    pypi: Literal["token", "trusted"] | None = None
    """Publish the package to PyPI, with an API token or by trusted publishing."""
    images: bool = False
    """Promote the tested images to the image config's `TAGS`, on the registries that `images.registries` allows."""
    dockerhub: bool = False
    """The same as `images`, except that `images.registries` is Docker Hub alone by default."""

    @property
    def promotes_images(self) -> bool:
        return self.images or self.dockerhub
