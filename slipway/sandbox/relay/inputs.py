"""Inputs that come from a resource's outputs, by the official plugins' rules. Pure, on Pulumi's form of values."""

import re
from collections.abc import Iterable
from typing import Any

from .shape import Shape

_STEP = re.compile(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+|\*)\]|([^.\[]+)')


def imported(shape: Shape, outputs: Any) -> Any:
    """Return the inputs that would declare a resource as it was found."""
    if shape.is_sequence:
        if isinstance(outputs, list):
            return [imported(shape.item, item) for item in outputs]
        return imported(shape.item, outputs)
    if shape.kind != "object" or not isinstance(outputs, dict):
        return outputs
    return {
        field.name: imported(field, outputs[field.name])
        for field in shape.fields.values()
        if field.settable and not field.deprecated and field.name in outputs
        if field.required or outputs[field.name] not in ("", [], {})
    }


def refreshed(shape: Shape, inputs: Any, outputs: Any) -> Any:
    """Return the live value of each input that was given. Nothing is added."""
    if shape.is_sequence and isinstance(inputs, list) and isinstance(outputs, list):
        if shape.kind == "set" and len(inputs) == len(outputs) and _all_still_there(shape.item, inputs, outputs):
            return inputs
        return [refreshed(shape.item, old, live) for old, live in zip(inputs, outputs, strict=False)]
    if shape.is_sequence:
        return refreshed(shape.item, inputs, outputs)
    if not (isinstance(inputs, dict) and isinstance(outputs, dict) and (shape.element or shape.fields)):
        return outputs
    fields = {field.name: field for field in shape.fields.values()}
    return {
        key: refreshed(shape.element or fields[key], old, outputs[key]) for key, old in inputs.items() if key in outputs
    }


def _all_still_there(shape: Shape, inputs: list[Any], outputs: list[Any]) -> bool:
    return all(any(refreshed(shape, old, live) == old for live in outputs) for old in inputs)


def ignoring(paths: Iterable[str], outputs: dict[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
    """Return `inputs`, with the resource's present value at each path of `ignore_changes`."""
    for path in paths:
        steps = [quoted.replace('\\"', '"') or index or key for quoted, index, key in _STEP.findall(path)]
        inputs = _keep(steps, outputs, inputs)
    return inputs


def _keep(steps: list[str], old: Any, new: Any) -> Any:
    if not steps:
        return old
    step, *rest = steps
    if isinstance(old, dict) and isinstance(new, dict):
        keys = {*old, *new} if step == "*" else {step}
        merged = new | {key: _keep(rest, old.get(key), new.get(key)) for key in keys}
        return {key: value for key, value in merged.items() if value is not None}
    if isinstance(old, list) and isinstance(new, list):
        return [
            _keep(rest, old[index], item) if step in ("*", str(index)) and index < len(old) else item
            for index, item in enumerate(new)
        ]
    return new
