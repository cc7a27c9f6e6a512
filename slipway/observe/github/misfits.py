"""Why GitHub would start no job of a workflow, because of one job's call. These are the rules of its own parser."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from slipway.spec.evaluation import text
from slipway.spec.expressions import EMBEDDED
from slipway.spec.own_jobs import Scope

from .workflow_file import WorkflowFile, as_map

_LEVELS = {"read": 1, "write": 2}
_WANTED = {"boolean": "true or false", "number": "a number"}


class Misfit(NamedTuple):
    reason: str
    keys: tuple[str, ...]
    """The part of the calling job to change. There is none if only the called workflow can be changed."""
    fix: str


def misfits(job: dict[str, Any], granted: object, callee: WorkflowFile) -> Iterator[Misfit]:
    """The job's `with` has YAML's types. `granted` is its `permissions`."""
    declared = callee.events.get("workflow_call")
    if declared is None:
        yield Misfit("it has no workflow_call trigger", (), "Add workflow_call to its `on`")
        return
    for key, section, kind in (("with", "inputs", "input"), ("secrets", "secrets", "secret")):
        given = {name.lower(): name for name in as_map(job.get(key))}
        known = {name.lower(): as_map(details) for name, details in as_map(declared.get(section)).items()}
        for name in sorted(given.keys() - known.keys()):
            others = f" (it takes {', '.join(declared[section])})" if known else ""
            if re.search(rf"(?i)\b{section}\.{re.escape(name)}(?![\w-])", callee.text):
                fix = f"Declare it under on.workflow_call.{section}"
                yield Misfit(f'it reads the {kind} "{given[name]}", and does not declare it', (), fix)
            else:
                yield Misfit(f'it has no {kind} "{given[name]}"', (key,), f"Take that out of `{key}`{others}")
        for name, details in known.items() if job.get(key) != "inherit" else ():
            if name not in given and text(details.get("required")).lower() == "true":
                yield Misfit(f'it needs the {kind} "{name}"', (key,), f"Add that to `{key}`")
    for name, value in as_map(job.get("with")).items():
        if not is_an_expression(value):
            yield from wrong_type(callee, name, value)
    yield from _lacking_permissions(granted, callee)


def first_misfit(caller: WorkflowFile, job_key: str, callee: WorkflowFile) -> str | None:
    job = caller.jobs[job_key] | {"with": caller.inputs_of(job_key)}
    return next((each.reason for each in misfits(job, caller.permissions_of(job_key), callee)), None)


def _lacking_permissions(granted: object, callee: WorkflowFile) -> Iterator[Misfit]:
    """The workflow's own count even if each job replaces them, and so do those of a job that is skipped."""
    for asked in (callee.permissions, *(each.get("permissions") for each in callee.jobs.values())):
        held = _scopes(granted)
        lacking = [f"{scope}: {level}" for scope, level in _scopes(asked).items() if _is_above(level, held.get(scope))]
        if lacking and isinstance(asked, str):
            yield Misfit(f'it needs the permission "{asked}"', (), "Name only the scopes that it uses")
            continue
        for each in lacking:
            yield Misfit(f'it needs the permission "{each}"', ("permissions",), "Add that to `permissions`")


def is_an_expression(value: object) -> bool:
    """Only a value that is one expression has that expression's type."""
    first = EMBEDDED.match(text(value))
    return first is not None and first[0] == value


def wrong_type(callee: WorkflowFile, name: str, value: object) -> Iterator[Misfit]:
    """GitHub turns a flag or a number into text, and converts nothing else."""
    kind = text(callee.inputs.get(name.lower(), {}).get("type"))
    has = "boolean" if isinstance(value, bool) else "number" if isinstance(value, int | float) else "string"
    if kind in _WANTED and has != kind:
        shown = f'the text "{value}"' if isinstance(value, str) else text(value) or "nothing"
        yield Misfit(f'its input "{name}" is a {kind}, and gets {shown}', ("with", name), f"Give it {_WANTED[kind]}")


def _scopes(permissions: object) -> dict[str, Any]:
    if isinstance(permissions, str):
        return dict.fromkeys(get_args(Scope), permissions.removesuffix("-all"))
    return as_map(permissions)


def _is_above(level: object, held: object) -> bool:
    return _LEVELS.get(str(level), 0) > _LEVELS.get(str(held), 0)
