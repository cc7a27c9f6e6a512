"""A type of resource that a Terraform provider implements. The relay plays the part of Terraform itself."""

from dataclasses import dataclass
from typing import Any

import msgpack  # type: ignore[import-untyped]

from slipway.errors import UserError

from .changes import propose
from .process import Process, errors_in
from .resource import HalfDoneError, PlannedChange, State, Values
from .shape import UNKNOWN, Shape


def pack(values: Values | None) -> dict[str, bytes]:
    return {"msgpack": msgpack.packb(values)}


def unpack(packed: Any) -> Any:
    return msgpack.unpackb(packed.msgpack, ext_hook=lambda *_: UNKNOWN) if packed.msgpack else None


@dataclass
class Relayed:
    process: Process
    type_name: str
    shape: Shape

    def validate(self, config: Values) -> None:
        self.process.call("ValidateResourceTypeConfig", type_name=self.type_name, config=pack(config))

    def plan(self, prior: State | None, config: Values) -> PlannedChange:
        before = prior.values if prior else None
        reply = self.process.call(
            "PlanResourceChange",
            type_name=self.type_name,
            config=pack(config),
            proposed_new_state=pack(propose(self.shape, before, config)),
            prior_state=pack(before),
            prior_private=prior and prior.private,
            prior_identity=_identity(prior),
        )
        planned = _state(reply.planned_state, reply.planned_private, getattr(reply, "planned_identity", None))
        assert planned, "a provider plans a null state only for a deletion"
        replaces = frozenset(path.steps[0].attribute_name for path in reply.requires_replace)
        return PlannedChange(prior, config, planned, replaces, reply.legacy_type_system)

    def apply(self, plan: PlannedChange) -> State:
        reply = self.process.send(
            "ApplyResourceChange",
            type_name=self.type_name,
            config=pack(plan.config),
            prior_state=pack(plan.prior.values if plan.prior else None),
            planned_state=pack(plan.planned.values),
            planned_private=plan.planned.private,
            planned_identity=_identity(plan.planned),
        )
        state = _state(reply.new_state, reply.private, getattr(reply, "new_identity", None))
        errors = errors_in(reply)
        if state is None:
            raise UserError(errors or f"The {self.type_name} was written, but could not be read back.")
        if errors:
            raise HalfDoneError(errors, state)
        return state

    def read(self, state: State) -> State | None:
        reply = self.process.call(
            "ReadResource",
            type_name=self.type_name,
            current_state=pack(state.values),
            private=state.private,
            current_identity=_identity(state),
        )
        return _state(reply.new_state, reply.private, getattr(reply, "new_identity", None))

    def find(self, import_id: str) -> State | None:
        reply = self.process.call("ImportResourceState", type_name=self.type_name, id=import_id)
        for found in reply.imported_resources:
            state = _state(found.state, found.private, getattr(found, "identity", None))
            if state and found.type_name == self.type_name:
                return self.read(state)
        return None

    def delete(self, state: State) -> None:
        self.process.call(
            "ApplyResourceChange",
            type_name=self.type_name,
            config=pack(None),
            prior_state=pack(state.values),
            planned_state=pack(None),
            planned_private=state.private,
        )


def _state(packed: Any, private: bytes, identity: Any) -> State | None:
    values = unpack(packed)
    return State(values, private, identity.identity_data.msgpack if identity else b"") if values else None


def _identity(state: State | None) -> dict[str, Any] | None:
    return {"identity_data": {"msgpack": state.identity}} if state and state.identity else None
