"""A leg's `runner`: GitHub's standard machines, and those that an organization has already."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from .fields import Line, Section, Several, matching

System = Literal["Linux", "macOS", "Windows"]

RunnerLabel = Annotated[
    str,
    matching(r"(?ai)(?!slipway/)\w[\w .:/=+@-]{0,255}", "the label of a runner, such as macos-15 or self-hosted"),
]

_STANDARD = re.compile(
    r"(?i)ubuntu-(latest|slim|(2[2468]|3[02468])\.04(-arm)?)"
    r"|windows-(latest|(202[25]|203\d)(-vs20\d\d)?|11(-vs20\d\d)?-arm)"
    r"|macos-(latest|14|(15|2[6-9]|3\d)(-intel)?)"
)
"""Those that GitHub has retired are not among these, nor its larger ones, which are paid for even in a public repo."""
_NAMED: dict[System, str] = {"Windows": r"(?i)windows", "macOS": r"(?i)mac[ _.-]?os"}
_SHORT: dict[System, str] = {
    "Windows": r"(?i)(?<![a-z])win(nt|srv|server)?(?![a-z])",
    "macOS": r"(?i)(?<![a-z])(mac(mini|book|studio|pro)?|osx|darwin)(?![a-z])",
}
"""These can also be the name of a machine or a team, so a word for Linux outweighs them."""
_LINUX = r"(?i)linux|ubuntu|debian|rhel|centos|fedora"


class RunnerGroup(Section):
    """One of the organization's runner groups."""

    group: Line
    """Its name."""
    labels: Several[RunnerLabel] = ()
    """What a runner of the group must have."""


_LABELS = TypeAdapter[tuple[str, ...]](Several[RunnerLabel])


def _runner(written: object) -> RunnerGroup | tuple[str, ...]:
    if isinstance(written, dict) and [*written] == ["labels"]:
        return _LABELS.validate_python(written["labels"])
    is_a_group = isinstance(written, dict | RunnerGroup)
    return RunnerGroup.model_validate(written) if is_a_group else _LABELS.validate_python(written)


def runs_on(runner: RunnerGroup | tuple[str, ...]) -> dict[str, object] | list[str]:
    """Return it as a workflow's `runs-on` has it."""
    return runner.model_dump(mode="json", exclude_defaults=True) if isinstance(runner, RunnerGroup) else list(runner)


Runner = Annotated[
    RunnerGroup | tuple[str, ...],
    PlainValidator(_runner, json_schema_input_type=Several[RunnerLabel] | RunnerGroup),
    PlainSerializer(runs_on),
]


def is_standard(runner: RunnerGroup | tuple[str, ...]) -> bool:
    return isinstance(runner, tuple) and len(runner) == 1 and bool(_STANDARD.fullmatch(runner[0]))


def system_of(runner: RunnerGroup | tuple[str, ...]) -> System:
    """Return the system that its names tell, which is Linux if they tell none."""
    names: Iterable[str] = (runner.group, *runner.labels) if isinstance(runner, RunnerGroup) else runner
    text = "\n".join(names)
    if named := next((system for system, word in _NAMED.items() if re.search(word, text)), None):
        return named
    words = "" if re.search(_LINUX, text) else text + "\n" + re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return next((system for system, word in _SHORT.items() if re.search(word, words)), "Linux")
