"""The building blocks of the stack format.

The reader hands every scalar over as the text that was typed, and each field's type says what it means.
So `3.10` stays "3.10", an account id keeps its leading zero, and `yes` is true only where a flag is expected.
"""

import re
from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from .reader import Blank

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)
K = TypeVar("K")


class Section(BaseModel):
    """A map with a fixed set of keys. Each attribute's docstring is its description in the JSON Schema."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )

    other_keys: ClassVar[tuple[str, ...]] = ()
    """Keys that are dealt with before the model sees them, and that a misspelt key may have meant."""
    in_place_of: ClassVar[dict[str, str]] = {}
    """What to do about each key that a workflow would have here."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_empty(cls, value: object) -> object:
        return _as_map(value)


def matching(pattern: str, expected: str) -> AfterValidator:
    """Accept only text that matches `pattern` whole; `expected` finishes the sentence "... is not"."""
    compiled = re.compile(pattern)

    def check(value: str) -> str:
        if not compiled.fullmatch(value):
            raise ValueError(f'"{value}" is not {expected}')
        return value

    return AfterValidator(check)


def _as_map(value: object) -> object:
    return {} if isinstance(value, Blank) else value


def _as_list(value: object) -> object:
    if isinstance(value, Blank):
        return []
    return [value] if isinstance(value, str) else value


def _distinct(items: tuple[H, ...]) -> tuple[H, ...]:
    for index, item in enumerate(items):
        if item in items[:index]:
            raise ValueError(f'"{item}" is listed twice')
    return items


def _printable(value: str) -> str:
    if found := re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]", value):
        raise ValueError(f"holds the control character U+{ord(found[0]):04X}. Remove it")
    return value


def _filled(value: str) -> str:
    if not value.strip():
        raise ValueError("needs a value")
    return value


class _OneOrMany:
    """Tells editors what `_as_list` accepts."""

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        many: dict[str, Any] = handler(schema)
        return {"anyOf": [many, many["items"]]}


Several = Annotated[tuple[H, ...], BeforeValidator(_as_list), AfterValidator(_distinct), _OneOrMany()]
"""A list without repeats. One value stands for a list of one."""

Steps = Annotated[tuple[T, ...], BeforeValidator(_as_list), _OneOrMany()]
"""A list in which order matters and repeats are allowed."""

Named = Annotated[dict[K, T], BeforeValidator(_as_map)]
"""A map whose keys the user chooses."""

Text = Annotated[str, AfterValidator(_printable)]
Command = Annotated[Text, AfterValidator(_filled)]
Line = Annotated[Command, matching(r"[^\n\t]*", "a single line")]
Count = Annotated[int, Field(ge=1)]
Minutes = Annotated[int, Field(ge=1, le=1440)]

SLUG = r"[a-z0-9]([a-z0-9-]{0,22}[a-z0-9])?"
Slug = Annotated[str, matching(SLUG, "a name of up to 24 lower-case letters, digits and -")]
TeamSlug = Annotated[
    str, matching(r"[a-z0-9_][a-z0-9_-]{0,99}", "a team's slug, as in its URL: lower-case letters, digits, - and _")
]
PythonVersion = Annotated[str, matching(r"3\.\d{1,2}(\.\d{1,2})?", "a Python version such as 3.12")]
EnvName = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable name: letters, digits and _, and no leading digit")
]
SecretName = Annotated[
    str,
    matching(
        r"(?i)(?!GITHUB_)[A-Z_][A-Z0-9_]{0,99}",
        "a name that GitHub allows for a secret: letters, digits and _, with no leading digit or GITHUB_",
    ),
]
RepoName = Annotated[
    str,
    matching(r"(?!\.\.?$)(?!.*\.(git|wiki)$)[A-Za-z0-9._-]{1,100}", "a GitHub repo name: letters, digits, ., - and _"),
]
RepoPath = Annotated[
    str,
    matching(r"(?![/-])(?!(.*/)?\.\.(/|$))[\w .@+/-]+", "a path inside the repo, such as docker/Dockerfile"),
]
