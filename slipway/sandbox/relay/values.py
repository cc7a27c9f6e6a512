"""Values, between Pulumi's form and Terraform's."""

import json
from typing import Any

from google.protobuf.struct_pb2 import Struct, Value

from slipway.errors import UserError

from .assets import SIGNATURE, Assets
from .sdk import plurals_of
from .shape import UNKNOWN, Shape, number

PULUMI_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_SECRET = "1b47061264138c4ac30d75fd1eb44270"


def from_struct(struct: Struct) -> dict[str, Any]:
    return {key: _from_value(value) for key, value in struct.fields.items()}


def _from_value(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case "struct_value":
            return from_struct(value.struct_value)
        case "list_value":
            return [_from_value(item) for item in value.list_value.values]
        case "null_value" | None:
            return None
        case kind:
            return getattr(value, kind)


def to_struct(properties: dict[str, Any]) -> Struct:
    struct = Struct()
    struct.update(properties)
    return struct


def secret(value: Any) -> dict[str, Any]:
    return {SIGNATURE: _SECRET, "value": value}


def reveal(value: Any) -> Any:
    """Return `value` with every secret in it unwrapped."""
    if isinstance(value, list):
        return [reveal(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get(SIGNATURE) == _SECRET:
        return reveal(value["value"])
    return {key: reveal(item) for key, item in value.items()}


def conceal(shape: Shape, value: Any) -> Any:
    """Return a Pulumi value, with what the provider calls sensitive wrapped as secrets."""
    if value is None:
        return None
    if shape.sensitive:
        return secret(value)
    if shape.is_sequence:
        if isinstance(value, list):
            return [conceal(shape.item, item) for item in value]
        return conceal(shape.item, value)
    if shape.kind != "object" or not isinstance(value, dict):
        return value
    fields = {field.name: field for field in shape.fields.values()}
    return {key: conceal(fields[key], item) if key in fields else item for key, item in value.items()}


def to_terraform(shape: Shape, value: Any, assets: Assets, path: str = "") -> Any:
    """Return a Pulumi value in Terraform's form. A property that has no place there is an error."""
    if value is None:
        return [] if shape.block and shape.is_sequence else None
    if value == PULUMI_UNKNOWN:
        return UNKNOWN
    if shape.is_sequence:
        items = value if isinstance(value, list) else [value]
        return [to_terraform(shape.item, item, assets, path) for item in items]
    if shape.kind not in ("map", "object"):
        return _scalar(shape.kind, assets.path_of(value) or value, path)
    if not isinstance(value, dict):
        raise UserError(f"{path}: expected a map.")
    if shape.kind == "map":
        return {key: to_terraform(shape.item, item, assets, f"{path}.{key}") for key, item in value.items()}
    given = _by_terraform_name(shape, value, path)
    return {
        name: to_terraform(field, given.get(name), assets, f"{path}.{field.name}" if path else field.name)
        for name, field in shape.fields.items()
    }


def _by_terraform_name(shape: Shape, properties: dict[str, Any], path: str) -> dict[str, Any]:
    names = {field.name: name for name, field in shape.fields.items()}
    given = {}
    for key, value in properties.items():
        if value is None or key.startswith("__"):
            continue
        name = names.get(key) or field_spelt(shape, key)
        if name is None:
            raise UserError(f'The sandbox\'s provider has no property "{f"{path}.{key}".lstrip(".")}".')
        given[name] = value
    return given


def field_spelt(shape: Shape, key: str) -> str | None:
    """Provider settings given as plain dicts keep the spelling that the program used: any case, singular or plural."""
    wanted = key.replace("_", "").lower()
    squashed = {name.replace("_", ""): name for name in shape.fields}
    plurals = (name for word, name in squashed.items() if shape.fields[name].is_sequence and wanted in plurals_of(word))
    return squashed.get(wanted) or next(plurals, None)


def _scalar(kind: str, value: Any, path: str) -> Any:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if kind == "string":
        return value if isinstance(value, str) else json.dumps(value)
    if kind == "bool" and value in (True, False, "true", "false"):
        return value in (True, "true")
    if kind == "number":
        try:
            return _scalar(kind, float(value), path) if isinstance(value, str) else +value
        except (TypeError, ValueError):
            pass
    raise UserError(f"{path}: expected a {kind}.")


def to_pulumi(shape: Shape, value: Any, assets: Assets) -> Any:
    """Return a Terraform value in the SDK's form.

    `to_terraform` undoes it, so outputs are all the state that is kept.
    """
    if value is None:
        return None
    if value == UNKNOWN:
        return PULUMI_UNKNOWN
    if shape.is_sequence:
        items = [to_pulumi(shape.item, item, assets) for item in value]
        return next(iter(items), None) if shape.single else items
    if shape.kind == "map":
        return {key: to_pulumi(shape.item, item, assets) for key, item in value.items()}
    if shape.kind == "object":
        properties = {field.name: to_pulumi(field, value.get(name), assets) for name, field in shape.fields.items()}
        return {key: item for key, item in properties.items() if item is not None}
    return number(value) if shape.kind == "number" else assets.at(value) or value
