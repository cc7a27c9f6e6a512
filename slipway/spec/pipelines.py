"""A repo's `quality`, `coverage` and `daily` sections."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from .cron import check_cron
from .fields import Command, PythonVersion, Section, Several


class Quality(Section):
    """Linting."""

    python: Annotated[Several[PythonVersion], Field(min_length=1)] = ("3.12",)
    """The Python versions to run on."""
    run: Command | None = None
    """A shell command to run in place of `pre-commit run --all-files`."""
    when: Annotated[Several[Literal["pr", "push", "release"]], Field(min_length=1)] = ("pr", "release")
    """The pipelines that run it."""


class Coverage(Section):
    """What to do with the legs' combined coverage."""

    floor: Annotated[float, Field(ge=0, le=100)] | None = None
    """Fail when combined coverage is under this percentage."""


class Daily(Section):
    """When the legs with `daily` in their `when` run."""

    cron: Annotated[Several[Annotated[str, AfterValidator(check_cron)]], Field(min_length=1)] = ("17 6 * * *",)
    """The schedules, in UTC. The first is for the legs that name none."""
    on_push: bool = False
    """Also run on every push to a protected branch."""

    @property
    def default(self) -> str:
        return self.cron[0]
