"""Reads a workflow with the types that GitHub gives its values, and holds what is said of each job."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from slipway.spec.evaluation import text

Map = dict[str, Any]

_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"(?a)[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|0x[0-9a-fA-F]+|0o[0-7]+")


class LeftOutError(Exception):
    """No leg can do this. Each argument is a reason, as a whole sentence."""


@dataclass
class Notes:
    """Whole sentences."""

    missing: list[str] = field(default_factory=list)
    """What the job does and its legs do not, so that they test less."""
    changed: list[str] = field(default_factory=list)
    """Guesses, and differences that cost no test."""

    def add(self, other: "Notes") -> None:
        self.missing = list(dict.fromkeys(self.missing + other.missing))
        self.changed = list(dict.fromkeys(self.changed + other.changed))


class _AsTyped(str):
    """A number that GitHub would write differently, such as 3.10."""


class _Loader(yaml.CBaseLoader):
    """GitHub reads YAML 1.2, in which `on` and `yes` are text. Only PyYAML's C parser takes a tab for a space."""

    def construct_scalar(self, node: Any) -> Any:
        typed = node.value
        if node.style:
            return typed
        if typed.lower() in _WORDS:
            return _WORDS[typed.lower()]
        if not _NUMBER.fullmatch(typed):
            return typed
        return float(typed) if not {*typed} & {*"xo"} and text(float(typed)) == typed else _AsTyped(typed)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return {text(key): value for key, value in super().construct_mapping(node, deep).items()}


def read(source: str) -> Map:
    try:
        return as_map(yaml.load(source, _Loader), "The file")
    except (yaml.YAMLError, RecursionError):
        raise LeftOutError("It is not valid YAML.") from None


def as_map(value: object, what: str) -> Map:
    if not isinstance(value, dict | None):
        raise LeftOutError(f"{what} is not written out as a map.")
    return value or {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def refuse_other_keys(given: Map, known: Container[str], what: str) -> None:
    if others := [f"`{key}`" for key in given if key not in known]:
        raise LeftOutError(f"{what} has {', '.join(others)}, which a leg has no key for.")


def numbers_kept_as_typed(value: object) -> Iterator[str]:
    if isinstance(value, _AsTyped):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_kept_as_typed(item)
