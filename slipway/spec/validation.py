"""Turns plain data into a Stack, finding every problem in one go."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from . import image_checks, leg_checks, package_checks, preview_checks, repo_checks, runner_checks
from .matrix import MatrixSection
from .problems import KeyPath, Problem, suggest
from .stack import Stack, StackFile

RULES = (
    *repo_checks.RULES,
    *leg_checks.RULES,
    *image_checks.RULES,
    *package_checks.RULES,
    *runner_checks.RULES,
    *preview_checks.RULES,
)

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
UNKNOWN_OWNER = "OWNER--UNKNOWN"
"""Stands in while the rest is checked. GitHub allows no such name."""


def validate(name: str, data: dict[str, Any]) -> tuple[Stack, list[Problem]]:
    """Return the problems, and the stack that is left once the invalid keys are taken out of `data`.

    The cross-checks run on that remainder, so a typo in one place does not hide a problem in another.
    A repo that fails one is left out too: the remainder is asked what it needs, and workflows assume that all hold.
    """
    problems: list[Problem] = []
    removed: list[KeyPath] = []
    while errors := _errors(data):
        problems += [_explain(error) for error in errors if not _caused_by(removed, error)]
        removed += [path for error in errors for path in _remove(data, error)]
        data.setdefault("github", {"owner": UNKNOWN_OWNER, "deploy_app": 1})
    stack = Stack(name=name, **data)
    found = [problem for rule in RULES for problem in rule(stack)]
    for problem in found:
        if not any(_overlap(gone, path) for gone in removed for path in (problem.path, *problem.relies_on)):
            problems.append(problem)
    unsound = {problem.path[:2] for problem in found}
    sound = {key: repo for key, repo in stack.repos.items() if ("repos", key) not in unsound}
    return stack.model_copy(update={"repos": sound}), problems


def explain_nulls(nulls: Iterable[tuple[KeyPath, list[str]]]) -> Iterator[Problem]:
    """A null that removes nothing is a slip, unless it only says that one of a section's own keys is not set."""
    for path, beside in nulls:
        if get_origin(_kind_at(path[:-1])) is dict:
            hint = suggest(str(path[-1]), beside) or " Give it a value, or drop it"
            yield Problem(path, f"is null, but there is no such entry to remove.{hint}")
        elif (known := _keys_at(path[:-1])) and path[-1] not in known:
            yield _unknown_key(path)


def _errors(data: dict[str, Any]) -> list[ErrorDetails]:
    try:
        StackFile.model_validate(data)
    except ValidationError as error:
        return error.errors()
    return []


def _path(error: ErrorDetails) -> KeyPath:
    """Pydantic marks a fault in a map's key, as against its value, with a last part of "[key]"."""
    path = error["loc"]
    return path[:-1] if path[-2:] == (error["input"], "[key]") and error["type"] != "extra_forbidden" else path


def _overlap(one: KeyPath, other: KeyPath) -> bool:
    return all(mine == theirs for mine, theirs in zip(one, other, strict=False))


def _caused_by(removed: list[KeyPath], error: ErrorDetails) -> bool:
    return any(_overlap(gone, _path(error)) for gone in removed)


def _remove(data: dict[str, Any], error: ErrorDetails) -> Iterator[KeyPath]:
    """Take out the key at fault: a whole list for one item, and the section for a key that it lacks."""
    path = _path(error)
    keys = [part for part in path if isinstance(part, str)]
    if error["type"] == "missing" and len(keys) > 1:
        keys.pop()
    for depth, key in enumerate(keys):
        kind = _kind_at(tuple(keys[:depth]))
        # The rest of a section makes no sense without its matrix.
        if key == "matrix" and isinstance(kind, type) and issubclass(kind, MatrixSection):
            del keys[depth:]
    section: Any = data
    for key in keys[:-1]:
        section = section.get(key) if isinstance(section, dict) else None
    if isinstance(section, dict):
        section.pop(keys[-1], None)
    yield tuple(keys)
    if error["type"] == "extra_forbidden" and (meant := suggest(keys[-1], _keys_at(path[:-1]))):
        yield (*keys[:-1], meant.split('"')[1])


def _explain(error: ErrorDetails) -> Problem:
    path, given = _path(error), error["input"]
    if error["type"] == "extra_forbidden":
        return _unknown_key(path)
    kinds: dict[type, str] = {dict: "a map", list: "a list", type(None): "null"}
    shown = kinds.get(type(given)) or (f'"{given}"' if given else "nothing")
    template = _MESSAGES.get(error["type"])
    return Problem(path, template.format(given=shown, **error.get("ctx", {})) if template else error["msg"])


def _unknown_key(path: KeyPath) -> Problem:
    known = _keys_at(path[:-1])
    return Problem(path, "unknown key." + (suggest(str(path[-1]), known) or f" Expected {', '.join(known)}"))


def _keys_at(path: KeyPath) -> list[str]:
    """Return the keys that the section at `path` may have, or none if it is not a section."""
    return [*getattr(_kind_at(path), "model_fields", ()), *(() if path else ("extends",))]


def _kind_at(path: KeyPath) -> Any:
    """Return the type of the value at `path`, or None if the format has no such key."""
    kind: Any = StackFile
    for part in path:
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
            kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
        elif field := getattr(kind, "model_fields", {}).get(part):
            options = get_args(field.annotation)
            kind = options[0] if type(None) in options else field.annotation
            kind = get_args(options[1])[0] if options[:1] == (bool,) and type(None) not in options else kind  # `wheels`
        else:
            return None
    return kind
