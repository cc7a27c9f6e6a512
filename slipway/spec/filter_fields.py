"""The fields that hold path filters, and what they refuse."""

import re
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Annotated

from pydantic import AfterValidator

from .fields import Line, Steps

_RANGE = "|".join(f"{low}-[{low}-{row[-1]}]" for row in (ascii_lowercase, ascii_uppercase, digits) for low in row)
CHARACTER_CLASS = rf"\[(?:{_RANGE}|[A-Za-z0-9_.])+\]"
_PATTERN = re.compile(rf"(?:\*|(?:\\.|{CHARACTER_CLASS}|[^*?+\[\\])[?+]?)+")


def _check_pattern(written: str) -> str:
    pattern = written.removeprefix("!")
    if pattern.startswith(("/", "./")):
        raise ValueError(f'"{written}" would match nothing. Paths start at the top of the repo, with no / or ./ first')
    if pattern.endswith("/"):
        raise ValueError(f'"{written}" would match no file. For all that is in the folder, write "{written}**"')
    if re.search(r"(?<!\\)\{.*,.*\}", pattern):
        raise ValueError(f'"{written}" has braces, which GitHub\'s filters do not expand. List each pattern by itself')
    if not _PATTERN.fullmatch(pattern):
        raise ValueError(
            f'"{written}" is not a path filter. A ? or + must follow a character, and [] holds letters, digits and '
            "ranges such as a-z. Put \\ before one that is part of the name"
        )
    return written


def _check_order(patterns: tuple[str, ...]) -> tuple[str, ...]:
    if patterns and all(pattern.startswith("!") for pattern in patterns):
        raise ValueError('only leaves paths out, so nothing would match. Put "**" first')
    return patterns


PathFilter = Annotated[Steps[Annotated[Line, AfterValidator(_check_pattern)]], AfterValidator(_check_order)]
