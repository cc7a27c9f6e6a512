"""Evaluates GitHub's `${{ }}` expressions."""

import json
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from .expressions import EMBEDDED, STRING

Contexts = Mapping[str, Any]
"""Contexts by name. In a condition, the status functions are here too."""

_TOKEN = re.compile(rf"{STRING}|-?\d+(?:\.\d+)?|[A-Za-z_][\w-]*|[=!<>]=|&&|\|\||\S")
_STATUS = {"success", "failure", "cancelled", "always"}
_CONTEXTS = ("github", "env", "vars", "job", "steps", "runner", "secrets", "strategy", "matrix", "needs", "inputs")
_LITERALS = ("true", "false", "null")
_PRECEDENCE = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="))
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}


class InvalidWorkflowError(Exception):
    """GitHub would refuse to run this."""


class UnknownValueError(Exception):
    """Only a run could tell this value. The message is its name, such as `github.sha`."""


class Partial(dict[str, Any]):
    """A context of which only some values are known. Reading another one, or all of it, raises UnknownValueError."""

    def __init__(self, name: str, known: Mapping[str, Any] | None = None) -> None:
        super().__init__(known or {})
        self.name = name

    def get(self, key: str, default: object = None) -> Any:
        if key not in self:
            raise UnknownValueError(f"{self.name}.{key}")
        return self[key]

    def items(self) -> NoReturn:
        raise UnknownValueError(self.name)

    def values(self) -> NoReturn:
        raise UnknownValueError(self.name)

    def __bool__(self) -> NoReturn:
        """The JSON encoder would take one with no known value for an empty map."""
        raise UnknownValueError(self.name)


def evaluate(value: Any, contexts: Contexts) -> Any:
    """Return a YAML value with its expressions filled in.

    One that is a single expression keeps that expression's type.
    """
    if isinstance(value, dict):
        return {key: evaluate(item, contexts) for key, item in value.items()}
    if isinstance(value, list):
        return [evaluate(item, contexts) for item in value]
    if not isinstance(value, str):
        return value
    if (first := EMBEDDED.match(value)) and first.end() == len(value):
        return _Parser(first[1], contexts).whole()()
    return EMBEDDED.sub(lambda found: text(_Parser(found[1], contexts).whole()()), value)


def holds(condition: object, contexts: Contexts) -> bool:
    """Return whether an `if` is met. One that calls no status function also needs `success()`."""
    source = text(condition)
    if not _STATUS & {token.lower() for token in _TOKEN.findall(source)} and not contexts["success"]():
        return False
    return _truthy(evaluate(source if "${{" in source else f"${{{{ {source} }}}}", contexts))


def mistake_in(value: str, *, is_a_condition: bool = False) -> str | None:
    """Return why GitHub could not parse the expressions in this text. Which contexts they may read is not judged."""
    if "${{" in EMBEDDED.sub("", value):
        return "has a ${{ that does not end. Close it, and any quote in it"
    known = dict.fromkeys((*_CONTEXTS, *_STATUS, "case", "hashfiles"))
    for source in [value] if is_a_condition and "${{" not in value else EMBEDDED.findall(value):
        if '"' in re.sub(STRING, "", source):
            return "an expression takes text only in single quotes"
        try:
            _Parser(source, known).whole()
        except (InvalidWorkflowError, ValueError) as error:
            return f"GitHub could not read this. {error}"
    return None


def substitute(value: Any, names: Mapping[str, str], condition: bool = False) -> Any:
    """Replaces each reference in `names`, such as `needs` or `github.actor`, inside a YAML value's expressions."""
    if isinstance(value, dict):
        return {key: substitute(item, names, key == "if") for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, names) for item in value]
    if not isinstance(value, str):
        return value
    reference = re.compile(rf"{STRING}|(?<![\w.-])({'|'.join(map(re.escape, names))})(?![\w-])")

    def replace(source: str) -> str:
        return reference.sub(lambda found: names[found[1]] if found[1] else found[0], source)

    if condition and "${{" not in value:
        return replace(value)
    return EMBEDDED.sub(lambda found: replace(found[0]), value)


def literal(value: object) -> str:
    """Return an expression that has this value, and in which no character of the value can be taken for syntax."""
    escaped = re.sub(r"['{}$]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(json.dumps(value)))
    return f"fromJSON(fromJSON('{escaped}'))"


def text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, dict | list):
        return "Object" if isinstance(value, dict) else "Array"
    return json.dumps(value).removesuffix(".0")


class _Filtered(list[Any]):
    """The result of `.*`: a property of it is that property of each item."""


_Thunk = Callable[[], Any]


class _Parser:
    """Recursive descent. Each rule returns a function, so that `&&` and `||` can leave their right side unevaluated."""

    def __init__(self, source: str, contexts: Contexts) -> None:
        self.source, self.contexts = source.strip(), contexts
        self.tokens = ["", *reversed(_TOKEN.findall(source))]

    def whole(self) -> _Thunk:
        result = self.binary()
        self.expect("")
        return result

    def binary(self, level: int = 0) -> _Thunk:
        if level == len(_PRECEDENCE):
            return self.unary()
        left = self.binary(level + 1)
        while sign := self.take(*_PRECEDENCE[level]):
            left = _operation(sign, left, self.binary(level + 1))
        return left

    def unary(self) -> _Thunk:
        if self.take("!"):
            return _call(lambda value: not _truthy(value), self.unary())
        result = self.atom()
        while opening := self.take(".", "["):
            if self.take("*"):
                result = _call(_every, result)
            else:
                result = _call(_property, result, self.binary() if opening == "[" else _constant(self.next()))
            if opening == "[":
                self.expect("]")
        return result

    def atom(self) -> _Thunk:
        token = self.next()
        if token == "(":
            inner = self.binary()
            self.expect(")")
            return inner
        if re.fullmatch(STRING, token):
            return _constant(token[1:-1].replace("''", "'"))
        if token.lstrip("-")[:1].isdigit() or token in _LITERALS:
            return _constant(json.loads(token))
        known = {**_FUNCTIONS, **self.contexts}
        if token.lower() not in known:
            raise InvalidWorkflowError(f'"{token}" is not available in: {self.source}')
        return _call(known[token.lower()], *self.arguments()) if self.take("(") else _constant(known[token.lower()])

    def arguments(self) -> Iterator[_Thunk]:
        while not self.take(")"):
            yield self.binary()
            self.take(",")

    def next(self) -> str:
        if not self.tokens[-1]:
            raise InvalidWorkflowError(f"This expression ends too soon: {self.source}")
        return self.tokens.pop()

    def take(self, *choices: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in choices else None

    def expect(self, token: str) -> None:
        if self.take(token) is None:
            raise InvalidWorkflowError(f'Unexpected "{self.next()}" in: {self.source}')


def _constant(value: object) -> _Thunk:
    return lambda: value


def _call(function: Callable[..., Any], *arguments: _Thunk) -> _Thunk:
    def result() -> Any:
        try:
            return function(*(argument() for argument in arguments))
        except (TypeError, ValueError, IndexError) as error:
            raise InvalidWorkflowError(f"An expression failed: {error}") from error

    return result


def _operation(sign: str, left: _Thunk, right: _Thunk) -> _Thunk:
    if sign in ("&&", "||"):
        return lambda: right() if _truthy(value := left()) == (sign == "&&") else value
    return lambda: _compare(sign, left(), right())


def equal(left: object, right: object) -> bool:
    """GitHub's `==` ignores case, and takes '3.9' for 3.9."""
    return _compare("==", left, right)


def _compare(sign: str, left: object, right: object) -> bool:
    if sign == "!=":
        return not equal(left, right)
    if isinstance(left, str) and isinstance(right, str):
        return bool(_ORDER[sign](left.lower(), right.lower()))
    return bool(_ORDER[sign](_number(left), _number(right)))


def _number(value: Any) -> float:
    try:
        return 0 if value in (None, "") else float(value)
    except (TypeError, ValueError):
        return math.nan


def _truthy(value: object) -> bool:
    return isinstance(value, dict | list) or bool(value)


def _every(value: object) -> _Filtered:
    return _Filtered(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())


def _property(value: object, key: object) -> Any:
    if isinstance(value, _Filtered):
        return _Filtered(found for item in value if (found := _property(item, key)) is not None)
    if isinstance(value, dict):
        return value.get(next((name for name in value if name.lower() == text(key).lower()), text(key)))
    if isinstance(value, list) and 0 <= _number(key) < len(value):
        return value[int(_number(key))]
    return None


def _contains(whole: object, part: object) -> bool:
    if isinstance(whole, list):
        return any(equal(item, part) for item in whole)
    return text(part).lower() in text(whole).lower()


def _format(template: object, *values: object) -> str:
    return re.sub(
        r"\{\{|\}\}|\{(\d+)\}", lambda found: text(values[int(found[1])]) if found[1] else found[0][0], text(template)
    )


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda whole, part: text(whole).lower().startswith(text(part).lower()),
    "endswith": lambda whole, part: text(whole).lower().endswith(text(part).lower()),
    "format": _format,
    "join": lambda items, glue=",": text(glue).join(map(text, items if isinstance(items, list) else [items])),
    "tojson": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "fromjson": lambda value: json.loads(text(value)),
}
