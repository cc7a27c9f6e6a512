"""Reads the JSON log that act writes of one job."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from typing import Any

from slipway.ci.legs.shell import HOW_TO_REPEAT

from .masking import Masker
from .results import Annotation

END_OF_STEP = "slipway-end-of-step-"
"""step.sh prints this, and it is no part of the job's own log."""

_STARTS = "\N{WHITE MEDIUM STAR} Run Main "
_FORGIVEN = "Failed but continue next step"
_ANNOTATIONS = ("error", "warning", "notice")
_COMMAND = re.compile(r"::([\w-]+)(?: (.*?))??::([^\r\n]*)")
_LONGEST_CAUSE = 200

Entry = dict[str, Any]


class ActLog:
    """All that it returns is masked."""

    def __init__(self, output: str, secrets: Iterable[str]) -> None:
        self._entries = [_entry(line) for line in output.split("\n") if line and not line.startswith("Error: Job '")]
        self.masker = Masker([*secrets, *(entry["arg"] for entry in self._commands("add-mask"))])

    @property
    def passed(self) -> bool:
        return any(entry.get("jobResult") == "success" for entry in self._entries)

    @property
    def has_failed(self) -> bool:
        return self._first_failure() is not None

    @property
    def text(self) -> str:
        return self.masker.mask(re.sub(rf"\n?{END_OF_STEP}\d+\.", "", "\n".join(self._lines())))

    @property
    def summary(self) -> str:
        return self.masker.mask("".join(entry["content"] for entry in self._commands("summary")))

    @property
    def annotations(self) -> tuple[Annotation, ...]:
        mask = self.masker.mask
        return tuple(
            Annotation(entry["command"], mask(entry["arg"]), {key: mask(it) for key, it in entry["kvPairs"].items()})
            for entry in self._commands(*_ANNOTATIONS)
        )

    @property
    def cause(self) -> str:
        """The first step that failed, with its last two errors. What it printed last stands in for a missing one."""
        if not (failed := self._first_failure()):
            return self.masker.mask(next((entry["msg"] for entry in self._entries if entry["level"] == "error"), ""))
        own = [entry for entry in self._entries if entry.get("stepID") == failed.get("stepID")]
        errors = [entry["arg"] for entry in own if entry.get("command") == "error"]
        printed = [entry["msg"].partition(END_OF_STEP)[0] for entry in own if entry.get("raw_output")]
        printed = list(takewhile(lambda line: line.strip() != HOW_TO_REPEAT, printed))
        said = [*[line for line in printed if line.strip()][-1:], *errors][-2:]
        step = f'at "{self.masker.mask(next(filter(None, map(_title, own)), failed.get("step", "")))}"'
        quoted = " | ".join(" ".join(self.masker.mask(words).split())[:_LONGEST_CAUSE] for words in said)
        return f"{step}: {quoted}" if quoted else step

    def _first_failure(self) -> Entry | None:
        """A step with `continue-on-error` does not count."""
        pairs = pairwise([{"msg": ""}, *self._entries])
        failed = (entry for last, entry in pairs if entry.get("stepResult") == "failure" and last["msg"] != _FORGIVEN)
        return next(failed, None)

    def _commands(self, *names: str) -> list[Entry]:
        return [entry for entry in self._entries if entry.get("command") in names]

    def _lines(self) -> Iterator[str]:
        for entry in self._entries:
            if entry.get("command") in _ANNOTATIONS:
                yield f"{entry['command'].capitalize()}: {entry['arg']}"
            elif entry.get("raw_output") or entry["level"] in ("error", "fatal"):
                yield entry["msg"].rstrip("\r\n")
            elif title := _title(entry):
                yield f"== {title}"


def _title(entry: Entry) -> str:
    """Return the name of the step that this entry starts, if it starts one."""
    starts = entry["msg"].startswith(_STARTS) and END_OF_STEP not in entry["msg"]
    return str(entry["msg"].removeprefix(_STARTS)) if starts else ""


def _entry(line: str) -> Entry:
    if not (line.startswith('{"') and line.endswith("}")):
        return {"msg": line, "level": "error"}
    entry: Entry = json.loads(line)
    # The runner ends a command's name and properties at the first `::`, and act at the last.
    if command := _COMMAND.match(entry.get("raw", "")):
        name, properties, text = command.groups("")
        pairs = (pair.partition("=") for pair in properties.split(",") if pair)
        entry |= {"command": name, "arg": _unescaped(text), "kvPairs": {key: _unescaped(it) for key, _, it in pairs}}
    return entry


def _unescaped(text: str) -> str:
    return re.sub("%(25|0A|0D|3A|2C)", lambda code: chr(int(code[1], 16)), text)
