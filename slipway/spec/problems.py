"""A problem in a stack, before and after it is traced to a line."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from slipway.errors import UserError

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """Something that is wrong with a stack, and the key at which it is wrong."""

    path: KeyPath
    message: str
    relies_on: tuple[KeyPath, ...] = ()
    """Other keys that the rule read. If one of them is itself invalid, only that is reported."""

    @property
    def with_its_key(self) -> str:
        """The message for a reader who has no stack file, and so no line to look at."""
        return f"{'.'.join(map(str, self.path))}: {self.message}"


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int

    def say(self, message: str, path: KeyPath = ()) -> "LocatedProblem":
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
        text = f"{key}: {message}" if key else message
        # A no-break space or a line break in what the user typed would be invisible, or split the line.
        return LocatedProblem(self, "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text))

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, order=True)
class LocatedProblem:
    """A problem as the user reads it: the file, the line, the key and the message."""

    place: Place
    text: str

    def __str__(self) -> str:
        return f"{self.place}: {self.text}"


class SpecError(UserError):
    """Every problem that was found, one a line, in the order of the files."""

    def __init__(self, problems: Iterable[LocatedProblem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest choice, or nothing if none is close."""
    by_folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_folded, n=1)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
