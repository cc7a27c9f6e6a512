"""Comparing what there is with what is wanted. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

from .shape import UNKNOWN, Shape, number


@dataclass(frozen=True)
class Change:
    attribute: str  # at the top level, by Terraform's name
    path: str  # in the SDK's names
    kind: Literal["ADD", "DELETE", "UPDATE"]


def propose(shape: Shape, prior: Any, config: Any) -> Any:
    """Guess the new state as Terraform does: a computed attribute that the config leaves out keeps its value."""
    if config is None:
        return prior if shape.computed else None
    if not prior or config == UNKNOWN:
        return config
    if shape.kind == "object":
        return {name: propose(field, prior.get(name), config[name]) for name, field in shape.fields.items()}
    if shape.kind == "list":
        return [propose(shape.item, old, new) for old, new in zip_longest(prior[: len(config)], config)]
    if shape.kind == "set":
        return [
            next((old for old in prior if same(shape.item, old, propose(shape.item, old, new))), new) for new in config
        ]
    return config


def same(shape: Shape, old: Any, new: Any) -> bool:
    return old == new or next(_differences(shape, old, new, ""), None) is None


def changes(shape: Shape, old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    """Return each place where two states of a resource differ."""
    return [
        Change(name, path, kind)
        for name, field in shape.fields.items()
        for path, kind in _differences(field, old.get(name), new.get(name), field.name)
    ]


_Differences = Iterator[tuple[str, Literal["ADD", "DELETE", "UPDATE"]]]


def _differences(shape: Shape, old: Any, new: Any, path: str) -> _Differences:
    if shape.single:
        shape, old, new = shape.item, _only(old), _only(new)
    if old == new or (shape.kind == "number" and number(old) == number(new)):
        return
    if old is None or new is None:
        yield path, "ADD" if old is None else "DELETE"
    elif UNKNOWN in (old, new) or not (shape.element or shape.fields):
        yield path, "UPDATE"
    elif shape.kind != "set":
        for part in _parts(shape, old, new, path):
            yield from _differences(*part)
    elif not (_covers(shape.item, old, new) and _covers(shape.item, new, old)):
        yield path, "UPDATE"


def _parts(shape: Shape, old: Any, new: Any, path: str) -> list[tuple[Shape, Any, Any, str]]:
    if shape.kind == "list":
        return [(shape.item, *pair, f"{path}[{index}]") for index, pair in enumerate(zip_longest(old, new))]
    if shape.kind == "map":
        return [(shape.item, old.get(key), new.get(key), path + _subscript(key)) for key in sorted({*old, *new})]
    return [(field, old.get(name), new.get(name), f"{path}.{field.name}") for name, field in shape.fields.items()]


def _only(items: Any) -> Any:
    return next(iter(items), None) if isinstance(items, list) else items


def _covers(shape: Shape, these: list[Any], those: list[Any]) -> bool:
    return all(any(same(shape, this, that) for this in these) for that in those)


def _subscript(key: str) -> str:
    return f".{key}" if re.fullmatch(r"[A-Za-z_]\w*", key) else '["{}"]'.format(key.replace('"', '\\"'))
