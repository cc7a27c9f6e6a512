"""Writes a tree of maps, lists and scalars as YAML that reads as if by hand. PyYAML's dumper cannot write comments."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Noted:
    """A value with a comment at the end of its first line."""

    value: "Node"
    comment: str


@dataclass(frozen=True)
class Folded:
    """One long string, written over several lines that a reader joins with spaces."""

    lines: Sequence[str]


class Inline(dict[str, "Node"]):
    """A short map, written on one line."""


Node: TypeAlias = str | int | float | bool | Noted | Folded | Sequence["Node"] | Mapping[str, "Node"] | None
Tree: TypeAlias = dict[str, Node]

_PLAIN = re.compile(r"(?:[A-Za-z_$/]|\.[/a-z]+[/.])[ -~]*")
_NOT_TEXT = re.compile(r"(?i)y|n|yes|no|on|off|true|false|null|.*(: | #).*|.*[ :]")
_SHORT_ITEM = re.compile(r"[\w./*-]{1,24}", re.ASCII)
_SPACED = ("jobs", "steps")
_LONGEST_INLINE = 112


def expr(expression: str) -> str:
    return f"${{{{ {expression} }}}}"


def literal(text: str) -> str:
    """Escape a user's text so that GitHub finds no expression in it."""
    return text.replace("${{", "${{ '${{' }}")


def comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in text.splitlines())


def dump(tree: Mapping[str, Node], header: str = "") -> str:
    """Return the tree as YAML text, with `header` as its opening comment."""
    lines = [comment(header)] if header else []
    for key, value in tree.items():
        lines += [""] if key == "jobs" else []
        # GitHub reads YAML 1.2, where this `on` is text.
        lines += _entry(f"{key}:" if key == "on" else f"{_scalar(key)}:", _compact(key, value), key in _SPACED)
    return "\n".join(lines) + "\n"


def _compact(key: str, value: Node) -> Node:
    """Put a job's permissions on one line, with the reasons for them after it, and likewise a few short inputs."""
    if key == "permissions" and isinstance(value, Mapping):
        levels = Inline({scope: each.value if isinstance(each, Noted) else each for scope, each in value.items()})
        reasons = dict.fromkeys(each.comment for each in value.values() if isinstance(each, Noted))
        return Noted(levels, ", and ".join(reasons)) if reasons else levels
    if key in ("with", "secrets", "outputs", "concurrency") and isinstance(value, Mapping):
        is_plain = all(isinstance(item, str | int | float) and "\n" not in str(item) for item in value.values())
        return Inline(value) if is_plain and len(_inline(value)) <= _LONGEST_INLINE else value
    return value


def _entry(lead: str, value: Node, spaced: bool = False) -> Iterator[str]:
    """Yield the lines of one key or list item: `lead`, then the value beside or below it."""
    note = ""
    if isinstance(value, Noted):
        note = f" # {value.comment}"
        value = value.value
    beside, below = _layout(value, spaced)
    if lead == "-" and not beside and not note and below:
        beside, below = below[0], below[1:]
    yield f"{lead} {beside}".rstrip() + note
    yield from (f"  {line}" if line else "" for line in below)


def _layout(value: Node, spaced: bool = False) -> tuple[str, list[str]]:
    if isinstance(value, Inline):
        return _inline(value), []
    if isinstance(value, Folded):
        return ">-", list(value.lines)
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, Mapping):
        return ("", _block(value, spaced)) if value else ("{}", [])
    if isinstance(value, Sequence):
        if len(value) <= 8 and all(isinstance(item, str) and _SHORT_ITEM.fullmatch(item) for item in value):
            return f"[{', '.join(_scalar(str(item)) for item in value)}]", []
        return "", _block(value, spaced)
    return ("" if value is None else json.dumps(value)), []


def _inline(value: Node) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_scalar(key)}: {_inline(item)}' for key, item in value.items())}}}"
    if isinstance(value, str):
        return _quoted(value) if set(value) & set(",[]{}?:") else _scalar(value)
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, Sequence) else json.dumps(value)


def _block(value: Node, spaced: bool = False) -> list[str]:
    if isinstance(value, Mapping):
        entries = [_entry(f"{_scalar(key)}:", _compact(key, item), key in _SPACED) for key, item in value.items()]
    else:
        assert isinstance(value, Sequence)
        entries = [_entry("-", item) for item in value]
    lines: list[str] = []
    for entry in entries:
        if spaced and lines and (isinstance(value, Mapping) or len(entries) > 6):
            lines.append("")
        lines += entry
    return lines


def _text(value: str) -> tuple[str, list[str]]:
    lines = value.removesuffix("\n").split("\n")
    tidy = all(line.isprintable() and line == line.rstrip() for line in lines)
    if "\n" in value and tidy and lines[0][:1].strip() and lines[-1]:
        return "|" if value.endswith("\n") else "|-", lines
    return _scalar(value), []


def _scalar(value: str) -> str:
    return value if _PLAIN.fullmatch(value) and not _NOT_TEXT.fullmatch(value) else _quoted(value)


def _quoted(value: str) -> str:
    if '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
