"""What the controller needs to know to launch a pool's nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pulumi


@dataclass(frozen=True)
class Option:
    """One way to launch. The template holds everything but the instance type, the count and the tags."""

    instance_type: str
    zone: str
    template_id: pulumi.Output[str]
    template_version: pulumi.Output[int]


@dataclass(frozen=True)
class Launchable:
    role_arn: pulumi.Output[str]
    options: list[Option]
    """The controller tries these in order."""
    placement_groups: Mapping[str, Sequence[pulumi.Output[str]]]
    """The names of each zone's cluster placement groups, for jobs of several nodes."""
