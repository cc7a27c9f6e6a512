"""Rewrites a Dockerfile, so that the engine takes its base images and packages from the sandbox."""

import re
from collections.abc import Callable, Mapping

_FROM = re.compile(r"(?i)\s*FROM\s+(?:--\S+\s+)*(?P<image>\S+)(?:\s+AS\s+(?P<stage>\S+))?\s*")
_ARG = re.compile(r"(?i)\s*ARG\s+(.*)")
_SOURCE = re.compile(r"(?i)(\s--from=|\s--mount=(?:\S+,)?from=)([^\s,]+)")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?([-+])([^}]*))?\})")
_HEREDOC = re.compile(r"(?is)\s*(?:RUN|COPY|ADD)\s.*?<<-?[\"']?(\w+)")


def redirect(text: str, arguments: Mapping[str, str], locate: Callable[[str], str], extra: Mapping[str, str]) -> str:
    """`locate` gives each image's new name, and `extra` becomes build arguments of every stage."""
    known: dict[str, str] = {}
    stages: list[str] = []
    lines = []

    def source(name: str) -> str:
        name = _expand(name, known)
        return name if name.lower() in ("", "scratch", *stages) or name.isdigit() else locate(name)

    for line in _instructions(text):
        if found := _FROM.fullmatch(line):
            lines.append(
                line[: found.start("image")] + (source(found["image"]) or found["image"]) + line[found.end("image") :]
            )
            lines += [f"ARG {name}={value}" for name, value in extra.items()]
            stages.append((found["stage"] or "").lower())
            continue
        if not stages and (found := _ARG.fullmatch(line)):
            for name, default in re.findall(r"""(\w+)(?:=("[^"]*"|'[^']*'|\S*))?""", found[1]):
                known[name] = arguments.get(name, _expand(default.strip("\"'"), known))
        flags = re.match(r"\s*\w+(\s+--\S+)*|", line)
        assert flags
        lines.append(_SOURCE.sub(lambda found: found[1] + source(found[2]), flags[0]) + line[flags.end() :])
    return "\n".join(lines) + "\n"


def _instructions(text: str) -> list[str]:
    """Return one line for each instruction. Comments go, and with them a `syntax` line, which would be pulled."""
    instructions: list[str] = []
    current, end = "", None
    for line in text.removeprefix("\ufeff").splitlines():
        if end:
            instructions[-1] += f"\n{line}"
            end = None if line.strip() == end else end
        elif line.rstrip().endswith("\\") and not line.lstrip().startswith("#"):
            current += line.rstrip()[:-1]
        elif line.strip() and not line.lstrip().startswith("#"):
            instructions.append(current + line)
            current, end = "", (heredoc := _HEREDOC.match(instructions[-1])) and heredoc[1]
    return instructions


def _expand(text: str, known: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        given = known.get(found[1] or found[2], "")
        return {"-": given or found[4], "+": given and found[4], None: given}[found[3]]

    return _VARIABLE.sub(value, text)
