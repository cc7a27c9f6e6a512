"""Turns plain data into a model, explaining each invalid key and going on without it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from .fields import Section
from .matrix import MatrixSection
from .problems import KeyPath, Problem, suggest

S = TypeVar("S", bound=Section)

_MESSAGES = {
    "missing": "is required",
    "string_type": "expected one value, not {given}",
    "literal_error": "expected {expected}, not {given}",
    "bool_parsing": "expected true or false, not {given}",
    "bool_type": "expected true or false, not {given}",
    "int_parsing": "expected a whole number, not {given}",
    "int_type": "expected a whole number, not {given}",
    "float_parsing": "expected a plain number such as 1500.50, not {given}",
    "float_type": "expected a number, not {given}",
    "tuple_type": "expected a list, not {given}",
    "dict_type": "expected a map, not {given}",
    "model_type": "expected a map, not {given}",
    "too_short": "needs at least one value",
    "too_long": "is longer than the limit of {max_length} characters",
    "string_too_long": "is longer than the limit of {max_length} characters",
    "greater_than": "must be more than {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than_equal": "must be at most {le:g}",
    "value_error": "{error}",
}


@dataclass(frozen=True)
class Salvaged(Generic[S]):
    """What is left of a file without its invalid keys. Cross-checks run on this, so one typo hides no other problem."""

    rest: S
    invalid: list[Problem]
    removed: list[KeyPath]

    @property
    def given(self) -> dict[str, Any]:
        """The value of each valid key at the top of the file."""
        return {key: getattr(self.rest, key) for key in self.rest.model_fields_set}

    def problems_with(self, found: Iterable[Problem]) -> list[Problem]:
        """Return the invalid keys' problems, and those of `found` that do not come from leaving those keys out."""
        return self.invalid + [
            problem
            for problem in found
            if not any(_overlap(gone, path) for gone in self.removed for path in (problem.path, *problem.relies_on))
        ]


def salvage(root: type[S], data: dict[str, Any], **stand_ins: object) -> Salvaged[S]:
    """Take the invalid keys out of `data`. A required key at the top that has to go is replaced by its stand-in."""
    problems: list[Problem] = []
    removed: list[KeyPath] = []
    while True:
        try:
            return Salvaged(root.model_validate(data), problems, removed)
        except ValidationError as failure:
            errors = failure.errors()
        problems += [_explain(root, error) for error in errors if not _caused_by(removed, error)]
        removed += [path for error in errors for path in _remove(root, data, error)]
        data = stand_ins | data


def explain_nulls(root: type[Section], nulls: Iterable[tuple[KeyPath, list[str]]]) -> Iterator[Problem]:
    """A null that removes nothing is a slip, unless it only says that one of a section's own keys is not set."""
    for path, beside in nulls:
        if get_origin(_kind_at(root, path[:-1])) is dict:
            hint = suggest(str(path[-1]), beside) or " Give it a value, or drop it"
            yield Problem(path, f"is null, but there is no such entry to remove.{hint}")
        elif (known := _keys_at(root, path[:-1])) and path[-1] not in known:
            yield _unknown_key(root, path)


def _path(error: ErrorDetails) -> KeyPath:
    """Pydantic marks a fault in a map's key, as against its value, with a last part of "[key]"."""
    path = error["loc"]
    return path[:-1] if path[-2:] == (error["input"], "[key]") and error["type"] != "extra_forbidden" else path


def _overlap(one: KeyPath, other: KeyPath) -> bool:
    return all(mine == theirs for mine, theirs in zip(one, other, strict=False))


def _caused_by(removed: list[KeyPath], error: ErrorDetails) -> bool:
    return any(_overlap(gone, _path(error)) for gone in removed)


def _remove(root: type[Section], data: dict[str, Any], error: ErrorDetails) -> Iterator[KeyPath]:
    """Take out the key at fault: a whole list for one item, and the section for a key that it lacks."""
    path = _path(error)
    keys = [str(part) for part in takewhile(lambda part: isinstance(part, str), path)]
    if error["type"] == "missing" and len(path) == len(keys) > 1:
        keys.pop()
    for depth, key in enumerate(keys):
        kind = _kind_at(root, tuple(keys[:depth]))
        # The rest of a section makes no sense without its matrix.
        if key in ("matrix", "exclude") and isinstance(kind, type) and issubclass(kind, MatrixSection):
            del keys[depth:]
    section: Any = data
    for key in keys[:-1]:
        section = section.get(key) if isinstance(section, dict) else None
    if isinstance(section, dict):
        section.pop(keys[-1], None)
    yield tuple(keys)
    if (
        error["type"] == "extra_forbidden"
        and len(keys) == len(path)
        and (meant := suggest(keys[-1], _keys_at(root, path[:-1])))
    ):
        yield (*keys[:-1], meant.split('"')[1])


def _explain(root: type[Section], error: ErrorDetails) -> Problem:
    path, given = _path(error), error["input"]
    if error["type"] == "extra_forbidden":
        return _unknown_key(root, path)
    kinds: dict[type, str] = {dict: "a map", list: "a list", type(None): "null"}
    shown = kinds.get(type(given)) or (f'"{given}"' if given else "nothing")
    template = _MESSAGES.get(error["type"])
    return Problem(path, template.format(given=shown, **error.get("ctx", {})) if template else error["msg"])


def _unknown_key(root: type[Section], path: KeyPath) -> Problem:
    if advice := getattr(_kind_at(root, path[:-1]), "in_place_of", {}).get(path[-1]):
        return Problem(path, f"unknown key. {advice}")
    known = _keys_at(root, path[:-1])
    return Problem(path, "unknown key." + (suggest(str(path[-1]), known) or f" Expected {', '.join(known)}"))


def _keys_at(root: type[Section], path: KeyPath) -> list[str]:
    """Return the keys that the section at `path` may have, or none if it is not a section."""
    return [*map(str, _fields(_kind_at(root, path))), *(() if path else root.other_keys)]


def _fields(kind: Any) -> dict[str | int, FieldInfo]:
    return {field.alias or name: field for name, field in getattr(kind, "model_fields", {}).items()}


def _kind_at(root: type[Section], path: KeyPath) -> Any:
    """Return the type of the value at `path`, or None if the format has no such key."""
    kind: Any = root
    for part in path:
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
            kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
        elif field := _fields(kind).get(part):
            kind = _section_in(field.annotation) or field.annotation
        elif not isinstance(part, int):
            return None
    return kind


def _section_in(kind: Any) -> Any:
    """Return the section that a type holds as one of its choices, or as the items of a list."""
    if get_origin(kind) is None:
        return kind if isinstance(kind, type) and issubclass(kind, Section) else None
    return None if get_origin(kind) is dict else next(filter(None, map(_section_in, get_args(kind))), None)
