"""One entry of a repo's `tests`."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from .fields import (
    Command,
    Count,
    EnvName,
    Named,
    SecretName,
    Section,
    Several,
    Slug,
    Text,
    matching,
)

Trigger = Literal["pr", "pr-docker", "daily", "release"]

_IMAGE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = (
    rf"(?:[A-Za-z0-9.-]+(?::\d+)?/)?{_COMPONENT}(?:/{_COMPONENT})*(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?"
)

LegName = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", "a name of up to 40 letters, digits, ., - and _")]
Image = Annotated[
    str,
    matching(rf"(?a){_IMAGE_NAME}|{_REFERENCE}", "an IMAGE_NAME from the matrix, or a reference such as python:3.12"),
]


class Leg(Section):
    """One test command in one image."""

    image: Image
    """An `IMAGE_NAME` from the matrix, or a full reference to an outside image, such as `python:3.12`."""
    run: Command
    """The shell command, run in the image with the checkout as its working directory."""
    pool: Slug | None = None
    """The runner pool. Without one the leg runs on a GitHub-hosted CPU runner."""
    nodes: Count = 1
    """How many machines of the pool run the command together."""
    when: Annotated[Several[Trigger], Field(min_length=1)] = get_args(Trigger)
    """The pipelines that run this leg."""
    env: Named[EnvName, Text] = {}
    """Environment variables, passed as they are written."""
    secrets: Several[SecretName] = ()
    """Secrets from the stack's Pulumi config, passed as environment variables of the same names."""
    timeout_minutes: Annotated[int, Field(ge=1, le=1440)] = 60
    """The leg fails after this long. For a pool, this is also the worst case that the budget counts."""

    @property
    def outside(self) -> bool:
        """Whether the image is a full reference, not an entry of the matrix."""
        return any(mark in self.image for mark in "/:@")
