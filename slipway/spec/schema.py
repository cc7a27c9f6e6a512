"""The JSON Schemas of a stack file and of a library's file, for editors."""

from typing import Any

from .descriptions import WithDescriptions
from .fields import Section
from .matrix import MatrixSection
from .repo import LibraryFile
from .stack import StackFile

_PLACEHOLDER = {"type": "string", "pattern": r"\{[\w-]+\}"}
"""In a section with a matrix, this can stand for a number, a flag or a choice."""


def json_schema() -> dict[str, Any]:
    """Return the schema of a stack file. One file may be part of a stack, so no key is required."""
    schema = _for_editors(StackFile, "Slipway stack file")
    for section in (schema, *schema["$defs"].values()):
        section.pop("required", None)
    extends = {"type": "string", "description": "The file in stacks/ that this one builds on."}
    return schema | {"properties": {"extends": extends, **schema["properties"]}}


def library_schema() -> dict[str, Any]:
    """Return the schema of a library's .github/slipway.yaml, which may be empty."""
    return _for_editors(LibraryFile, "Slipway library file") | {"type": ["object", "null"]}


def _for_editors(root: type[Section], title: str) -> dict[str, Any]:
    """Null, which removes a key, is allowed anywhere."""
    schema = root.model_json_schema(schema_generator=WithDescriptions)
    for section in (schema, *schema["$defs"].values()):
        section["properties"] = {key: _lenient(value) for key, value in section["properties"].items()}
    for name in {section.__name__ for section in MatrixSection.__subclasses__()} & schema["$defs"].keys():
        for value in schema["$defs"][name]["properties"].values():
            if not any("string" in choice.get("type", ()) and "enum" not in choice for choice in value["anyOf"]):
                value["anyOf"].append(_PLACEHOLDER)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": title,
        "patternProperties": {"^x-": {"description": "Ignored. A place for YAML anchors."}},
    }


def _lenient(schema: dict[str, Any]) -> dict[str, Any]:
    notes = {key: schema[key] for key in ("description", "default") if schema.get(key) is not None}
    bare = {key: value for key, value in schema.items() if key not in ("description", "default", "title")}
    return {**notes, "anyOf": [*_choices(bare), {"type": "null"}]}


def _choices(schema: dict[str, Any]) -> list[dict[str, Any]]:
    if "anyOf" in schema:
        return [choice for option in schema["anyOf"] if option != {"type": "null"} for choice in _choices(option)]
    if "items" in schema:
        return [{**schema, "items": {"anyOf": _choices(schema["items"])}}]
    if "additionalProperties" in schema:
        return [{**schema, "additionalProperties": _lenient(schema["additionalProperties"])}]
    if schema.get("type") == "string" and "enum" not in schema:
        # An editor reads an unquoted 3.10 or true by YAML's rules. Slipway keeps the text.
        return [{**schema, "type": ["string", "number", "boolean"]}]
    return [schema]
