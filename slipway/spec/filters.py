"""GitHub's filter patterns, as in `on.push.paths`. This module needs only the standard library."""

import re
from collections.abc import Iterable, Sequence
from posixpath import normpath

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}


def matches(patterns: Sequence[str], paths: Iterable[str]) -> bool:
    """Return whether the filter selects any of the paths. For each path, the last pattern that matches it decides."""
    rules = [(_regex(pattern.removeprefix("!")), not pattern.startswith("!")) for pattern in reversed(patterns)]
    return any(next((wanted for regex, wanted in rules if regex.fullmatch(path)), False) for path in paths)


def for_path(path: str) -> list[str]:
    """Return the patterns that select this file, or all that is in this folder. No character of it is special."""
    name = re.sub(r"[*?+\[\\]|^!", r"\\\g<0>", normpath(path).lstrip("/"))
    return ["**"] if name in ("", ".") else [name, f"{name}/**"]


def without_repeats(patterns: Sequence[str]) -> tuple[str, ...]:
    """Keep the last of each pattern, since that is the one that decides."""
    return tuple(reversed(dict.fromkeys(reversed(patterns))))


def _regex(pattern: str) -> re.Pattern[str]:
    def translate(part: str) -> str:
        if part in _WILDCARDS:
            return _WILDCARDS[part]
        return part if part[0] in "[?+" else re.escape(part[-1])

    parts = re.findall(r"(?<![^/])\*\*/|\*\*|\[[^]]+\]|\\?.", pattern, re.DOTALL)
    return re.compile("".join(map(translate, parts)), re.DOTALL)
