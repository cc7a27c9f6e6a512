"""Reads one YAML file into a tree that remembers lines and keeps every scalar as it was typed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn

import yaml

from .problems import KeyPath, LocatedProblem, Place, SpecError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 250_000

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_FAST_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = {"null", "Null", "NULL", "~"}


class Blank(str):
    """The value of a key with nothing after its colon: an empty section, list or text, as the field requires."""


@dataclass(frozen=True, slots=True)
class Node:
    """A value, and where it was written. An entry of a map is placed at its key."""

    value: "dict[str, Node] | list[Node] | str | None"
    place: Place
    overrides: bool = False
    """Whether a base file or a `<<` gives this key too."""

    def plain(self) -> object:
        """Return ordinary Python data, without the keys that are null."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items() if node.value is not None}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def idle_nulls(self, path: KeyPath = ()) -> Iterator[tuple[KeyPath, list[str]]]:
        """Yield each null that removes nothing, with the keys beside it."""
        if isinstance(self.value, dict):
            for key, node in self.value.items():
                if node.value is None and not node.overrides:
                    yield (*path, key), [other for other in self.value if other != key]
                elif isinstance(node.value, dict):
                    yield from node.idle_nulls((*path, key))

    def locate(self, path: KeyPath) -> Place:
        """Return the place of `path`, or of the nearest key above it that was written."""
        if path and isinstance(self.value, dict) and path[0] in self.value:
            return self.value[str(path[0])].locate(path[1:])
        if path and isinstance(self.value, list) and isinstance(path[0], int) and path[0] < len(self.value):
            return self.value[path[0]].locate(path[1:])
        return self.place


def read(path: Path, shown: str, problems: list[LocatedProblem]) -> Node:
    return parse(contents(path, shown), shown, problems)


def contents(path: Path, shown: str) -> bytes:
    """Return the file, or enough of it to tell that it is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        _refuse(Place(shown, 1), f"cannot be read: {error.strerror}")


def parse(data: bytes, shown: str, problems: list[LocatedProblem]) -> Node:
    """Return the top-level map. A problem that reading can go past joins `problems`, and any other is raised."""
    root = document(data, shown, problems)
    if not isinstance(root.value, dict):
        _refuse(root.place, "expected keys such as github and repos at the top level")
    return root


def document(data: bytes, shown: str, problems: list[LocatedProblem], *, foreign: bool = False) -> Node:
    """Return the top-level value, or an empty map.

    A `foreign` file is one that other programs write too. Its YAML tags are ignored, and PyYAML's own parser reads it,
    because libyaml refuses the way in which JSON escapes an emoji.
    """
    text = _text(data, shown)
    try:
        events = yaml.parse(text, yaml.BaseLoader if foreign else _FAST_LOADER)
        return _Builder(events, shown, problems, ignores_tags=foreign).document()
    except yaml.MarkedYAMLError as error:
        raise SpecError([_syntax_problem(error, text, shown)]) from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        _refuse(Place(shown, line), f"the control character U+{error.character:04X} is not allowed. Remove it")


def encoding_of(data: bytes) -> str:
    return json.detect_encoding(data)  # YAML allows the encodings that JSON does.


def _refuse(place: Place, message: str) -> NoReturn:
    raise SpecError([place.say(message)])


def _text(data: bytes, shown: str) -> str:
    if len(data) > MAX_BYTES:
        _refuse(Place(shown, 1), f"is larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        _refuse(Place(shown, line), f"byte 0x{error.object[error.start]:02X} is not Unicode. Save the file as UTF-8")


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, shown: str) -> LocatedProblem:
    lines = text.splitlines() or [""]
    index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    place = Place(shown, index + 1)
    if lines[index].lstrip(" ").startswith("\t"):
        return place.say("a tab indents this line. YAML allows only spaces there")
    if "'\\t'" in str(error.problem):
        return place.say("a tab stands where YAML needs a space")
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and can reach its own limit before ours
        return place.say(_TOO_DEEP)
    # The parser takes one for text, and may only stumble on the next line.
    for number in (index, max(index - 1, 0)):
        if re.search(r"(^ *|[:,-])\xa0", lines[number]):
            return Place(shown, number + 1).say("a no-break space (U+00A0) stands where YAML needs a plain one")
    context = f" {error.context} that starts on line {error.context_mark.line + 1}" if error.context_mark else ""
    return place.say(
        f"not valid YAML: {error.problem}{context}. Check the indentation, and quote text with : * [ or {{"
    )


@dataclass
class _Builder:
    """Builds from parser events, so that a limit stops the work as soon as it is passed."""

    events: Iterator[yaml.Event]
    shown: str
    problems: list[LocatedProblem]
    ignores_tags: bool
    anchors: dict[str | None, tuple[Node, int, int]] = field(default_factory=dict)
    values: int = 0
    deepest: int = 0

    def document(self) -> Node:
        found = [self.node(event, ()) for event in self.events if isinstance(event, yaml.NodeEvent)]
        root, *others = [node for node in found if node.value] or [Node({}, Place(self.shown, 1))]
        if others:
            _refuse(others[0].place, "a second YAML document starts here. Remove the --- above it")
        return root

    def node(self, event: yaml.NodeEvent, path: KeyPath) -> Node:
        place = Place(self.shown, event.start_mark.line + 1 if event.start_mark else 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                _refuse(
                    place, f"no finished anchor &{event.anchor} comes before *{event.anchor}. If it is text, quote it"
                )
            target, values, height = self.anchors[event.anchor]
            self.count(place, values, len(path) + height)
            return Node(target.value, place)
        if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str") and not self.ignores_tags:
            self.problems.append(place.say(f'the YAML tag "{tag}" means nothing here. If it is text, quote it', path))
        values, deepest, self.deepest = self.values, self.deepest, 0
        self.count(place, 1 + len(getattr(event, "value", "")) // 1000, len(path))  # Aliases can multiply a long text.
        node = Node(self.content(event, path), place)
        if event.anchor:
            self.anchors[event.anchor] = (node, self.values - values, self.deepest - len(path))
        self.deepest = max(self.deepest, deepest)
        return node

    def count(self, place: Place, values: int, depth: int) -> None:
        self.values += values
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            _refuse(place, _TOO_DEEP)
        if self.values > MAX_VALUES:
            _refuse(place, f"more than the limit of {MAX_VALUES:,} values, with aliases expanded")

    def content(self, event: yaml.NodeEvent, path: KeyPath) -> dict[str, Node] | list[Node] | str | None:
        if isinstance(event, yaml.ScalarEvent):
            if event.style or event.tag:
                return event.value
            return None if event.value in _NULLS else event.value or Blank()
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.node(item, (*path, index)) for index, item in enumerate(self.children())]
        return self.entries(path)

    def children(self) -> Iterator[yaml.NodeEvent]:
        while isinstance(event := next(self.events), yaml.NodeEvent):
            yield event

    def entries(self, path: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        children = self.children()
        for event in children:
            key = self.node(event, path)
            name = event.value if isinstance(event, yaml.ScalarEvent) else key.value
            if not isinstance(name, str):
                _refuse(key.place, "a key must be text. If a value holds {{ or [, quote it")
            value = self.node(next(children), (*path, name)).value
            if first := entries.get(name):
                self.problems.append(key.place.say(f"already given on line {first.place.line}", (*path, name)))
            entries[name] = Node(value, key.place)
        if "<<" not in entries:
            return entries
        merged = self.merged(entries.pop("<<"), path)
        return merged | {key: replace(node, overrides=key in merged) for key, node in entries.items()}

    def merged(self, source: Node, path: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for item in source.value if isinstance(source.value, list) else [source]:
            if isinstance(item.value, dict):
                entries = {**item.value, **entries}
            else:
                self.problems.append(item.place.say("<< takes a map, or a list of maps", path))
        return entries
