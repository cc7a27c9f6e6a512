"""The reference page for the stack format, generated from the models."""

import json
from collections.abc import Iterator
from typing import Any

from .descriptions import WithDescriptions
from .legs import Leg
from .repo import LibraryFile
from .stack import StackFile

Schema = dict[str, Any]

_INTRO = """\
# Stack reference

<!-- Generated from slipway/spec by `make generated`. -->

Every key of a [stack file](stacks.md). One value can stand for a list, and a flag is false unless it says otherwise.
Under `grants`, a repo's `quality`, `tests`, `skip_drafts` and `coverage` stand at the top level of
[its own file](library.md).
"""
_TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "flag"}
_AS_FOR_A_LEG = Leg.model_fields.keys() - {"run", "env", "downloads", "timeout_minutes", "finally_"} | {"finally"}


def reference_page() -> str:
    schema = StackFile.model_json_schema(schema_generator=WithDescriptions)
    keys, wheels = schema["$defs"]["Repo"]["properties"], schema["$defs"]["Wheels"]
    for key in LibraryFile.model_fields:
        keys[key] = keys.pop(key)  # They come last.
    same = [key for key in wheels["properties"] if key in _AS_FOR_A_LEG]
    wheels["description"] += f" It also takes a leg's {', '.join(f'`{key}`' for key in same)}."
    wheels["properties"] = {key: field for key, field in wheels["properties"].items() if key not in same}
    return _INTRO + "".join(_sections("", schema, schema["$defs"]))


def _sections(path: str, section: Schema, definitions: Schema) -> Iterator[str]:
    """Each definition is described once, where it first stands."""
    yield f"\n## {f'`{path}`' if path else 'Top level'}\n\n{_prose(section)}\n\n"
    yield "| Key | Value | Meaning |\n|---|---|---|\n"
    below = []
    for key, field in section["properties"].items():
        value = _first_choice(field)
        default = ", required" if key in section.get("required", ()) else _default(field, value)
        yield f"| `{key}` | {_kind(value)}{default} | {_prose(field)} |\n"
        inner = value.get("additionalProperties") or value.get("items") or value
        if definition := definitions.pop(inner.get("$ref", "").rpartition("/")[2], None):
            below.append((f"{path}.{key}".lstrip(".") + ".<name>" * ("additionalProperties" in value), definition))
    for name, inner in below:
        yield from _sections(name, inner, definitions)


def _first_choice(field: Schema) -> Schema:
    return _first_choice(field["anyOf"][0]) if "anyOf" in field else field


def _kind(value: Schema) -> str:
    if "$ref" in value:
        return "section"
    if choices := value.get("enum") or ([value["const"]] if "const" in value else None):
        return ", ".join(f"`{choice}`" for choice in choices)
    for key, whole in (("items", "list"), ("additionalProperties", "map")):
        if key in value:
            part = _kind(_first_choice(value[key]))
            return f"{whole} of {part}" if part.startswith("`") else whole
    bounds = f", {value['minimum']:g} to {value['maximum']:g}" if {"minimum", "maximum"} <= set(value) else ""
    return _TYPES[value["type"]] + bounds


def _default(field: Schema, value: Schema) -> str:
    default = field.get("default")
    if default is None or default is False or default in ([], {}, "") or "$ref" in value:
        return ""
    shown = ", ".join(default) if isinstance(default, list) else default
    return f". Default: `{shown if isinstance(shown, str) else json.dumps(shown)}`"


def _prose(schema: Schema) -> str:
    return " ".join(schema["description"].split()).replace("|", "\\|")
