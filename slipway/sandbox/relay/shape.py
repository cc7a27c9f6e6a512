"""The type of a Terraform value, with the name and form that it has in the Pulumi SDK."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgpack  # type: ignore[import-untyped]

UNKNOWN = msgpack.ExtType(0, b"\0")

_NESTING = {1: "object", 2: "list", 3: "set", 4: "map", 5: "object"}


@dataclass(frozen=True)
class Shape:
    kind: str  # string, number, bool, dynamic, list, set, map or object
    element: "Shape | None" = None
    fields: dict[str, "Shape"] = field(default_factory=dict)  # by Terraform's names

    name: str = ""  # in the SDK
    single: bool = False  # a list in Terraform, and its only item in the SDK

    block: bool = False  # empty when left out, where an attribute is null
    required: bool = False
    settable: bool = True
    computed: bool = False
    sensitive: bool = False
    deprecated: bool = False
    default: Any = None  # known only for the resources that the relay implements itself

    @property
    def item(self) -> "Shape":
        assert self.element, f"a {self.kind} has no items"
        return self.element

    @property
    def is_sequence(self) -> bool:
        return self.kind in ("list", "set")

    def with_fields(self, **fields: "Shape") -> Self:
        return replace(self, fields=self.fields | fields)


def number(value: Any) -> Any:
    """A provider sends a number as text if no float holds it exactly, such as 2.65."""
    return float(value) if isinstance(value, str) else value


def of_block(block: Any) -> Shape:
    """Return the shape of a `Schema.Block` of Terraform's plugin protocol."""
    fields = {attribute.name: _of_attribute(attribute) for attribute in block.attributes}
    for nested in block.block_types:
        shape = _nest(nested.nesting, of_block(nested.block))
        single = shape.is_sequence and nested.max_items == 1
        fields[nested.type_name] = replace(shape, block=True, single=single, deprecated=nested.block.deprecated)
    return Shape("object", fields=fields)


def _of_attribute(attribute: Any) -> Shape:
    if attribute.type:
        shape = _of_type(json.loads(attribute.type))
    else:
        fields = {inner.name: _of_attribute(inner) for inner in attribute.nested_type.attributes}
        shape = _nest(attribute.nested_type.nesting, Shape("object", fields=fields))
    return replace(
        shape,
        required=attribute.required,
        settable=attribute.required or attribute.optional,
        computed=attribute.computed,
        sensitive=attribute.sensitive,
        deprecated=attribute.deprecated,
    )


def _of_type(spec: Any) -> Shape:
    if isinstance(spec, str):
        return Shape(spec)
    if spec[0] == "object":
        return Shape("object", fields={name: _of_type(inner) for name, inner in spec[1].items()})
    return Shape(spec[0], _of_type(spec[1]))


def _nest(nesting: int, inner: Shape) -> Shape:
    kind = _NESTING[nesting]
    return inner if kind == "object" else Shape(kind, inner)
