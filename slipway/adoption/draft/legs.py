"""Folds the runs of a job into as few legs as give just those runs."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from slipway.spec import Leg
from slipway.spec.matrix import expand
from slipway.workflows.emit import Inline

from .artifacts import Upload
from .machine import DEFAULT_RUNNERS
from .occasions import Occasion
from .source import Map, Notes
from .values import HOLE


@dataclass(frozen=True)
class Run:
    occasion: Occasion
    title: str
    """The values of its entry of the matrix."""
    leg: Map
    """The keys of a leg, with holes, but for those that say when it runs."""
    holes: dict[str, str]
    uploads: tuple[Upload, ...] = ()

    @property
    def filled(self) -> Map:
        filled: Map = _fill(self.leg, self.holes)
        return filled

    def is_covered_by(self, other: "Run") -> bool:
        """Whether a push and `pull_request` would both run this for a pull request, and the other at least as often."""
        mine, theirs = self.occasion, other.occasion
        is_as_often = (
            mine.when == theirs.when == "pr" and mine.event != theirs.event and theirs.paths in ((), mine.paths)
        )
        return is_as_often and self.filled == other.filled


def legs_of(runs: list[Run], notes: Notes) -> list[Map]:
    """The runs of a call come back in the same way, but with no matrix."""
    legs: list[tuple[Map, Map]] = []
    for occasion in dict.fromkeys(run.occasion for run in runs):
        for body in _bodies([run for run in runs if run.occasion == occasion], notes):
            due = next((due for other, due in legs if other == body and _can_share(due, occasion)), None)
            if due is None:
                legs.append((body, due := {"when": []}))
            due["when"].append(occasion.when)
            due |= {"cron": occasion.cron} if occasion.cron else {"paths": list(occasion.paths)}
    for _, due in legs:
        if "pr" in due["when"]:  # That includes the merge queue.
            due["when"] = [each for each in due["when"] if each != "merge-queue"]
    return [{key: value for key, value in (due | body).items() if not _is_usual(key, value)} for body, due in legs]


def _is_usual(key: str, value: object) -> bool:
    return value == [] or (key == "runner" and value in DEFAULT_RUNNERS)


def _can_share(due: Map, occasion: Occasion) -> bool:
    if occasion.cron:
        return "cron" not in due
    return tuple(due.get("paths", occasion.paths)) == occasion.paths


def _bodies(runs: list[Run], notes: Notes) -> Iterator[Map]:
    alike: dict[str, list[Run]] = {}
    seen: dict[str, Run] = {}
    for run in runs:
        if (first := seen.setdefault(repr(run.filled), run)) is run:
            alike.setdefault(repr(run.leg), []).append(run)
        else:
            notes.missing.append(f"({run.title}) has no leg of its own, since that would equal ({first.title}).")
    for group in alike.values():
        body = _with_matrix(group)
        # The user's own text can have what a matrix takes for a placeholder, such as {python}.
        yield from [body] if _expands_to(body, group) else (run.filled for run in group)


def _with_matrix(runs: list[Run]) -> Map:
    keys: dict[tuple[str, ...], str] = {}
    fillings = {}
    for name in dict.fromkeys(HOLE.findall(repr(runs[0].leg))):
        column = tuple(run.holes[name] for run in runs)
        fillings[name] = f"{{{keys.setdefault(column, name)}}}" if len({*column}) > 1 else column[0]
    rows = list(zip(*keys, strict=True))
    axes = {key: list(dict.fromkeys(column)) for column, key in keys.items()}
    body: Map = _fill(runs[0].leg, fillings)
    if not keys:
        return body
    if math.prod(map(len, axes.values())) > len(rows) * 3 // 2:
        return {"matrix": [Inline(zip(axes, row, strict=True)) for row in rows], **body}
    excluded = [Inline(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()) if row not in rows]
    return {"matrix": axes, "exclude": excluded, **body}


def _expands_to(body: Map, runs: list[Run]) -> bool:
    try:
        return sorted(map(essence, expand(Leg, body))) == sorted(
            essence(Leg.model_validate(run.filled)) for run in runs
        )
    except ValueError:
        return False


def essence(leg: Leg) -> str:
    """Return what a leg does and where, whenever it runs."""
    runner = {"runner"} if leg.runner in [(), *zip(DEFAULT_RUNNERS)] else set()
    return leg.model_dump_json(exclude={"matrix", "exclude", "when", "paths", "cron", "after", *runner})


def _fill(value: Any, holes: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _fill(item, holes) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, holes) for item in value]
    return HOLE.sub(lambda found: holes[found[1]], value) if isinstance(value, str) else value
