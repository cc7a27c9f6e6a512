"""A repo's `release` section."""

import zlib
from typing import Annotated, Literal

from packaging.utils import canonicalize_name
from pydantic import AfterValidator, BeforeValidator, Field

from . import tag_form
from .fields import Line, Named, Section
from .legs import Leg
from .matrix import LONGEST_NAME, name_all
from .packages import Package, PackageName, Wheels


def _quoted(written: object) -> object:
    if isinstance(written, dict) and "version" in written:
        raise ValueError('YAML reads that as a map. Put it in quotes, as "{version}"')
    return written


class Release(Section):
    """What a release's tag publishes."""

    tags: Annotated[Line, BeforeValidator(_quoted), AfterValidator(tag_form.checked)] = tag_form.DEFAULT
    """The form of a release's tag, such as `"{version}"` or `trainer/v{version}`. Only admins can make such tags."""
    pypi: Literal["token", "trusted"] | None = None
    """Publish the packages to PyPI, with an API token or by trusted publishing."""
    nightly: Literal["pypi", "github"] | None = None
    """Once the daily run has passed, publish a dev version of its commit there, if that is new. No admin reviews it."""
    packages: Named[PackageName, Package] = {}
    """The packages, by name. With `pypi` or `nightly` and none listed, the repo's root is the one."""
    images: bool = False
    """Promote the tested images to the image config's `TAGS`, on the registries that `images.registries` allows."""
    dockerhub: bool = Field(False, exclude=True)
    """An older spelling of `images: true`, with Docker Hub alone as the default of `images.registries`."""

    @property
    def has_packages(self) -> bool:
        return bool(self.pypi or self.nightly or self.packages)

    @property
    def builds_without_a_command(self) -> bool:
        """Whether `python -m build` makes any of its files."""
        return self.has_packages and any(each.sdist or each.wheels is True for each in self.all_packages.values())

    @property
    def all_packages(self) -> dict[str, Package]:
        """Without `packages`, only the build tells the name of the one at the repo's root."""
        return self.packages or {"": Package()}

    @property
    def testers(self) -> set[str]:
        """The legs that any package's `tested_by` names."""
        return {name for package in self.packages.values() for name in package.all_testers}

    @property
    def builds(self) -> dict[str, tuple[str, Wheels]]:
        """Each build of wheels by the repo's own command, with its package's name, by the name of its job."""
        names = {_job_name(name): name for name in self.packages}
        named = name_all({job: self.packages[name].own_builds for job, name in names.items()})
        return {job: (names[key], wheels) for job, (key, wheels) in named.items()}

    @property
    def build_legs(self) -> dict[str, Leg]:
        return {job: self.packages[name].as_leg(wheels, _job_name(name)) for job, (name, wheels) in self.builds.items()}


def _job_name(package: str) -> str:
    name = f"wheels-{canonicalize_name(package)}"
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 9]}-{zlib.crc32(name.encode()):08x}"
