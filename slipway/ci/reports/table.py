"""Writes one table of this run's legs to the job summary, and then the failing tests."""

import re
from collections.abc import Container
from dataclasses import dataclass, field

from ..job import summary
from .records import Record, read_records

_OUTCOMES = {"failed": "❌ failed", "stopped": "⏹️ stopped", "passed": "✅ passed"}
# An issue holds 65,536 characters, and shares this list with other text.
_LONGEST_LIST = 25_000
_WITH_MESSAGES = 10


@dataclass
class Failure:
    message: str
    legs: list[str] = field(default_factory=list)


def failures_of(legs: list[Record]) -> dict[str, Failure]:
    """Return the failing tests by name. A test that fails in several legs is listed once."""
    failures: dict[str, Failure] = {}
    for leg in (leg for leg in legs if leg.outcome != "passed"):
        for name, message in leg.failures.items():
            failures.setdefault(name, Failure(message)).legs.append(leg.title)
    return failures


def list_failures(failures: dict[str, Failure], new: Container[str] = ()) -> str:
    """Return Markdown with the new ones first."""
    items: list[str] = []
    for name, failure in sorted(failures.items(), key=lambda item: item[0] not in new):
        more = f" and {len(failure.legs) - 4} more legs" if failure.legs[4:] else ""
        item = f"- {'**New:** ' if name in new else ''}{code(name)} in {', '.join(map(code, failure.legs[:4]))}{more}\n"
        if failure.message and len(items) < _WITH_MESSAGES:
            item += _block(failure.message)
        if sum(map(len, items)) + len(item) > _LONGEST_LIST:
            return "".join(items) + f"- and {len(failures) - len(items)} more, which the legs' logs name.\n"
        items.append(item)
    return "".join(items)


def code(text: str) -> str:
    """Return the text as a code span, in which GitHub finds no markup, link or mention."""
    text = " ".join(text.splitlines())
    fence, gap = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def _block(text: str) -> str:
    fence = _fence(text, 3)
    return "".join(f"  {line}\n" for line in (f"{fence}text", *text.splitlines(), fence))


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def _table(legs: list[Record]) -> str:
    rows = [["Leg", "Result", "Passed", "Failed", "Skipped", "Time"], ["---", "---", "--:", "--:", "--:", "--:"]]
    for leg in legs:
        outcome = _OUTCOMES[leg.outcome] + ("" if leg.required else ", not required")
        counts = [str(count) if any(leg.counts) else "" for count in leg.counts]
        rows.append([code(leg.title), outcome, *counts, f"{leg.seconds // 60}:{leg.seconds % 60:02}"])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    if not (legs := read_records()):
        return
    summary(f"## Legs\n\n{_table(legs)}")
    if failures := failures_of(legs):
        summary(f"### Failing tests\n\n{list_failures(failures)}", logged=False)
    if others := [leg for leg in legs if leg.outcome != "passed" and not leg.failures]:
        causes = (
            f"- {code(leg.title)}: {code(leg.cause) if leg.cause else 'cancelled, or timed out'}" for leg in others
        )
        summary("\n".join(["### Other failures\n", *causes]), logged=False)
