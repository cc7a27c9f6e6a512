"""What the relay needs of a type of resource, in Terraform's terms."""

from dataclasses import dataclass
from typing import Any, Protocol

from slipway.errors import UserError

from .shape import Shape

Values = dict[str, Any]


@dataclass(frozen=True)
class State:
    values: Values
    private: bytes = b""  # the provider's own notes, which it wants back with the next call
    identity: bytes = b""


@dataclass(frozen=True)
class PlannedChange:
    prior: State | None
    config: Values
    planned: State
    replaces: frozenset[str] = frozenset()  # the attributes whose change needs a new resource
    legacy: bool = True  # by Terraform's older plugin SDK, for which the official plugins have rules of their own


class HalfDoneError(UserError):
    """A write failed, but left a resource that the engine must record."""

    def __init__(self, message: str, state: State) -> None:
        super().__init__(message)
        self.state = state


class Resource(Protocol):
    shape: Shape

    def validate(self, config: Values) -> None: ...

    def plan(self, prior: State | None, config: Values) -> PlannedChange: ...

    def apply(self, plan: PlannedChange) -> State: ...

    def read(self, state: State) -> State | None:
        """Return the resource as it is now, or None if it is gone."""

    def find(self, import_id: str) -> State | None: ...

    def delete(self, state: State) -> None: ...
