"""What the installed Pulumi SDK calls each property, and whether it is a list there.

Terraform's schema cannot say: the official plugins make some names plural, rename others, and unwrap some lists.
"""

import importlib
import json
import keyword
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

from pulumi import _types

from .cache import cached
from .shape import Shape


class Property(TypedDict):
    is_list: bool
    properties: dict[str, "Property"]


def split(token: str) -> tuple[str, str, str]:
    """`aws:ec2/vpc:Vpc` is package `aws`, module `ec2` and member `Vpc`."""
    package, module, member = token.split(":")
    return package, module.partition("/")[0], member


def properties_of(token: str, sdk_version: str) -> dict[str, Property]:
    """Return the outputs of a resource or a function. They are kept on disk, since importing an SDK takes seconds."""
    key = "-".join([*split(token), sdk_version])
    found: dict[str, Property] = json.loads(cached(f"{key}.json", lambda: json.dumps(_inspect(token)).encode()))
    return found


def _inspect(token: str) -> dict[str, Property]:
    package, module, member = split(token)
    suffix = "" if module == "index" else f".{module}_" if keyword.iskeyword(module) else f".{module}"
    members = importlib.import_module(f"pulumi_{package}{suffix}")
    if member.startswith("get"):
        return _describe(getattr(members, f"G{member[1:]}Result"))["properties"]
    return {name: _describe(hint) for name, hint in _types.resource_types(getattr(members, member)).items()}


def _describe(hint: Any) -> Property:
    origin = typing.get_origin(hint)
    if origin in (Sequence, Mapping):
        return {"is_list": origin is Sequence, "properties": _describe(typing.get_args(hint)[-1])["properties"]}
    hints = _types.output_type_types(hint) if _types.is_output_type(hint) else {}
    return {"is_list": False, "properties": {name: _describe(inner) for name, inner in hints.items()}}


def named(shape: Shape, properties: Mapping[str, Property], renames: Mapping[str, str] | None = None) -> Shape:
    """Return `shape`, with the SDK's name and form on each field. A field that the SDK lacks is named in camel case."""
    if shape.element:
        return replace(shape, element=named(shape.element, properties))
    taken = {_camel(name) for name in shape.fields}
    fields = {}
    for name, inner in shape.fields.items():
        own = (renames or {}).get(name) or _camel(name)
        plurals = [plural for plural in plurals_of(own) if inner.is_sequence and plural not in taken]
        if found := next((candidate for candidate in (own, *plurals) if candidate in properties), None):
            single = inner.is_sequence and not properties[found]["is_list"]
            fields[name] = replace(named(inner, properties[found]["properties"]), name=found, single=single)
        else:
            fields[name] = replace(named(inner, {}), name=own)
    return replace(shape, fields=fields)


def plurals_of(name: str) -> list[str]:
    return [f"{name}s", f"{name}es", f"{name[:-1]}ies"]


def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)
