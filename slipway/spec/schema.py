"""The JSON Schema of one stack file, for editors."""

from typing import Any

from .matrix import MatrixSection
from .stack import StackFile

_PLACEHOLDER = {"type": "string", "pattern": r"\{[\w-]+\}"}
"""In a section with a matrix, this can stand for a number, a flag or a choice."""


def json_schema() -> dict[str, Any]:
    """One file may be part of a stack, so no key is required, and null, which removes a key, is allowed anywhere."""
    schema = StackFile.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        section.pop("required", None)
        section["properties"] = {key: _lenient(value) for key, value in section["properties"].items()}
    for section in MatrixSection.__subclasses__():
        for value in schema["$defs"][section.__name__]["properties"].values():
            if not any("string" in choice.get("type", ()) and "enum" not in choice for choice in value["anyOf"]):
                value["anyOf"].append(_PLACEHOLDER)
    extends = {"type": "string", "description": "The file in stacks/ that this one builds on."}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Slipway stack file",
        "properties": {"extends": extends, **schema["properties"]},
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
