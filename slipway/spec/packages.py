"""One entry of a repo's `release.packages`."""

import posixpath
import re
import shlex
from typing import Annotated, Any, Literal

from packaging.utils import canonicalize_name
from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator, TypeAdapter

from .fields import (
    Command,
    EnvName,
    Line,
    Minutes,
    Named,
    PythonVersion,
    RepoPath,
    Section,
    Several,
    Slug,
    Steps,
    Text,
    matching,
)
from .hooks import Step
from .legs import WORKDIR, DockerOptions, Image, Leg, LegWord, Workdir
from .matrix import MatrixSection, expand
from .runs_on import Runner

PackageName = Annotated[
    str, matching(r"(?a)[^\W_]([\w.-]{0,58}[^\W_])?", "a package's name on PyPI: letters, digits, ., - and _")
]


def token_suffix(name: str) -> str:
    """Return what follows PYPI_TOKEN in the name of this package's own token."""
    return "_" + canonicalize_name(name).upper().replace("-", "_")


class Wheels(MatrixSection):
    """The repo's own command that builds a package's wheels, and where it runs."""

    run: Command
    """The shell command. It runs in the package's `path`, and leaves wheels in `wheelhouse/` or `dist/` there."""
    to: Literal["pypi", "github"] = "pypi"
    """`github` attaches the wheels to the GitHub release alone, which takes any platform tag and local version."""
    image: Image = ""
    """The image to build in, as for a leg."""
    python: PythonVersion | None = None
    """In place of `image`: build on the runner itself, with this version of Python. cibuildwheel needs this."""
    pool: Slug | None = None
    """The runner pool. With no `pool` and no `runner`, the build runs on a standard GitHub-hosted runner."""
    runner: Runner = ()
    """In place of `pool`, as for a leg."""
    downloads: Several[LegWord] = ()
    """The library's legs whose `artifacts` go into these wheels. A release runs them first."""
    before: Steps[Step] = ()
    """Steps to run first, as for a leg."""
    finally_: Steps[Step] = Field((), alias="finally")
    """Steps to run last, as for a leg."""
    env: Named[EnvName, Text] = {}
    """Environment variables, on top of the package's."""
    docker_options: DockerOptions = ()
    """More arguments for `docker run`, as for a leg."""
    workdir: Workdir = WORKDIR
    """Where the checkout is mounted in the container."""
    keep_entrypoint: bool = False
    """Run the command through the image's `ENTRYPOINT`."""
    timeout_minutes: Minutes = 120
    """The build fails after this long. For a pool, this is also the worst case that the budget counts."""


def _wheels(written: object) -> bool | tuple[Wheels, ...]:
    if isinstance(written, dict):
        return expand(Wheels, written)
    try:
        return TypeAdapter(bool).validate_python(written)
    except ValueError:
        raise ValueError("expected true, false, or a map with the command that builds them in `run`") from None


class Package(Section):
    """A Python package, under its name on PyPI. Its version must be the tag's."""

    path: Annotated[RepoPath, AfterValidator(posixpath.normpath)] = "."
    """The folder that has its pyproject.toml or setup.py."""
    env: Named[EnvName, Text] = {}
    """Environment variables for its builds, and for trying it."""
    wheels: Annotated[
        bool | tuple[Wheels, ...],
        PlainValidator(_wheels, json_schema_input_type=Wheels | bool),
        PlainSerializer(lambda wheels: wheels if isinstance(wheels, bool) else wheels[0].written),
    ] = True
    """`true` builds one wheel with `python -m build`, and `false` publishes the sdist alone. Or your own command."""
    sdist: bool = True
    """Whether to publish an sdist. Without one, `wheels: true` builds the wheel from the checkout."""
    tested_by: Several[Line] | None = None
    """The legs that test its wheels, and try it if it needs their GPU or torch. Takes `wheels.matrix`'s `{key}`s."""
    max_file_mb: Annotated[int, Field(ge=100, le=2048)] = 100
    """The size limit for one file, if PyPI has raised it for this project."""

    @property
    def own_builds(self) -> tuple[Wheels, ...]:
        """The builds by the repo's own command, one for each combination of the matrix."""
        return () if isinstance(self.wheels, bool) else self.wheels

    @property
    def has_wheels_for_pypi(self) -> bool:
        return self.wheels is True or any(wheels.to == "pypi" for wheels in self.own_builds)

    @property
    def has_files_for_pypi(self) -> bool:
        return self.sdist or self.has_wheels_for_pypi

    def testers(self, wheels: Wheels | None = None) -> list[str] | None:
        """Return `tested_by` for the wheels of one build."""
        if self.tested_by is None:
            return None
        values = wheels.combination if wheels else {}
        return [re.sub(r"\{([\w-]+)\}", lambda key: values.get(key[1], key[0]), name) for name in self.tested_by]

    @property
    def all_testers(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.own_builds or [None] for name in self.testers(each) or ()))

    def as_leg(self, wheels: Wheels, key: str) -> Leg:
        """Return the leg that runs one build and uploads its wheels."""
        written = {key: getattr(wheels, key) for key in wheels.model_fields_set - {"to", "matrix"}}
        folder = "" if self.path == "." else f"{self.path}/"
        derived: dict[str, Any] = {
            "run": f"cd {shlex.quote(f'./{self.path}')}\n{wheels.run}" if folder else wheels.run,
            "env": self.env | wheels.env,
            "when": ("release",),
            "allow": ("all-skipped",),  # A build may run tests, as cibuildwheel does, but it is not there to.
            "timeout_minutes": wheels.timeout_minutes,
            "stall_minutes": 0,  # pip hides a compiler's output, so a sound build can be silent for hours.
            "artifacts": (f"{folder}wheelhouse/*.whl", f"{folder}dist/*.whl"),
        }
        leg = Leg.model_construct(**written | derived)
        leg._key = key
        return leg
