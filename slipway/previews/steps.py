"""One step of `pulumi preview --json`, and the properties that it changes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from slipway import names
from slipway.observe.state import TOOLS

from .result import Detail

Json = dict[str, Any]

SECRET = "[secret]"
_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


@dataclass(frozen=True)
class Step:
    raw: Json
    refreshed: bool

    @property
    def kind(self) -> str:
        """The last part of the type, such as RepositoryRuleset."""
        return self.type.rpartition(":")[2]

    @property
    def type(self) -> str:
        return names.types_in(self.raw["urn"])[-1]

    @property
    def name(self) -> str:
        return names.name_in(self.raw["urn"])

    @property
    def repo(self) -> str:
        """For the platform's resources, the key in the stack file, since a preview may not know a new repo's name."""
        name = (self.new or self.old).get("repository", _UNKNOWN)
        is_ours = names.types_in(self.raw["urn"])[0] in (names.Types.LIBRARY, names.Types.PREVIEWS)
        return names.repo_key_in(self.name) if is_ours or name == _UNKNOWN else str(name)

    @property
    def state(self) -> Json:
        return self.raw.get("newState") or self.raw.get("oldState") or {}

    @property
    def paths(self) -> list[str]:
        """The properties that the provider says differ. A dynamic provider has no way to say."""
        if self.type == TOOLS and self.raw["op"] == "update":
            old, live = self.part("oldState", "inputs"), self.part("oldState", "outputs")
            return sorted(key for key in {*old, *self.new} if live.get(key) != self.new.get(key))
        return sorted(self.raw.get("detailedDiff") or self.raw.get("diffReasons") or ())

    @property
    def new(self) -> Json:
        return {} if self.raw["op"] == "delete" else self.part("newState", "inputs")

    @property
    def old(self) -> Json:
        """After a refresh, only the outputs are sure to hold what is live."""
        if self.raw["op"] == "create":
            return {}
        inputs, outputs = self.part("oldState", "inputs"), self.part("oldState", "outputs")
        return inputs | {key: outputs.get(key) for key in map(root, self.paths) if self.refreshed}

    def details(self) -> Iterator[Detail]:
        old, new = dict(_leaves(self.old)), dict(_leaves(self.new))
        # A provider may read back in the clear what it was given as a secret.
        given = (*_leaves(self.part("oldState", "inputs")), *new.items())
        secret = [path for path, value in given if value == SECRET]
        differing = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
        shown = [path for path in differing if not any(_related(path, other) for other in secret)]
        for reported in self.paths:
            found = [path for path in shown if _within(path, reported)]
            yield from (Detail(path=path, old=_text(old.get(path)), new=_text(new.get(path))) for path in found)
            if not found:
                yield Detail(path=reported)

    def part(self, state: str, part: str) -> Json:
        return (self.raw.get(state) or {}).get(part) or {}


def root(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def _within(path: str, outer: str) -> bool:
    return path == outer or path.startswith((f"{outer}.", f"{outer}["))


def _related(one: str, other: str) -> bool:
    return _within(one, other) or _within(other, one)


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value that is not empty with its path, also from inside text that is JSON, such as an IAM policy."""
    if isinstance(value, str) and value.startswith('{"'):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        for key, item in value.items():
            if key != "__defaults":
                yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and any(isinstance(item, dict) or item == SECRET for item in value):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]")
    elif value not in (None, "", []):
        yield path, value


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.replace(_UNKNOWN, "(known after the update)")
