"""The reference page for the stack format, generated from the models."""

import json
from collections.abc import Iterator
from typing import Any

from .descriptions import WithDescriptions
from .repo import LibraryFile
from .stack import StackFile

Schema = dict[str, Any]

_INTRO = """\
# Stack reference

<!-- Generated from slipway/spec by `make generated`. -->

Every key of a stack file. [Stack files](stacks.md) covers `extends`, secrets and the YAML that is accepted.

Four keys of a repo are the library's: `quality`, `tests`, `skip_drafts` and `coverage`. If the repo has `grants`,
they stand at the top level of its own `.github/slipway.yaml`, and the stack has none of them.
"""
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}


def reference_page() -> str:
    schema = StackFile.model_json_schema(schema_generator=WithDescriptions)
    keys = schema["$defs"]["Repo"]["properties"]
    for key in LibraryFile.model_fields:
        keys[key] = keys.pop(key)  # They come last.
        keys[key]["description"] += " The library's, under `grants`."
    return _INTRO + "".join(_sections("", schema, schema["$defs"]))


def _sections(path: str, section: Schema, definitions: Schema) -> Iterator[str]:
    yield f"\n## {f'`{path}`' if path else 'Top level'}\n\n{_prose(section)}\n\n"
    yield "| Key | Value | Default | Meaning |\n|---|---|---|---|\n"
    below = []
    for key, field in section["properties"].items():
        value = _first_choice(field)
        default = "required" if key in section.get("required", ()) else _default(field, value)
        yield f"| `{key}` | {_kind(value)} | {default} | {_prose(field)} |\n"
        inner = value.get("additionalProperties", value)
        if "$ref" in inner:
            name = f"{path}.{key}".lstrip(".") + (".<name>" if inner is not value else "")
            below.append((name, definitions[inner["$ref"].rpartition("/")[2]]))
    for name, inner in below:
        yield from _sections(name, inner, definitions)


def _first_choice(field: Schema) -> Schema:
    return _first_choice(field["anyOf"][0]) if "anyOf" in field else field


def _kind(value: Schema) -> str:
    if "$ref" in value:
        return "section"
    if "enum" in value:
        return ", ".join(f"`{choice}`" for choice in value["enum"])
    if "items" in value:
        return f"list of {_kind(value['items'])}"
    if "additionalProperties" in value:
        return f"map of name to {_kind(_first_choice(value['additionalProperties']))}"
    bounds = f", {value['minimum']:g} to {value['maximum']:g}" if {"minimum", "maximum"} <= set(value) else ""
    return _TYPES[value["type"]] + bounds


def _default(field: Schema, value: Schema) -> str:
    default = field.get("default")
    if "$ref" in value or default in (None, [], {}, ""):
        return ""
    return f"`{default if isinstance(default, str) else json.dumps(default)}`"


def _prose(schema: Schema) -> str:
    return " ".join(schema["description"].split()).replace("|", "\\|")
