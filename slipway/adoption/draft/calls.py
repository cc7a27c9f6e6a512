"""Turns a job that calls another repo's workflow into the keys of an entry of the stack's `jobs`."""

import re

from slipway.spec.evaluation import text

from . import hooks
from .library import Library
from .source import LeftOutError, Map, Notes, as_map, refuse_other_keys
from .values import Values

_KEYS = {"name", "uses", "with", "secrets", "permissions", "if", "strategy", "concurrency"}
_USUAL = ("contents", "read")


def call_keys(job: Map, granted: object, library: Library, values: Values, notes: Notes) -> Map:
    """`granted` is the job's `permissions`, or else its workflow's."""
    uses = text(job["uses"])
    if uses.startswith(("./", "$/")):
        raise LeftOutError(f"It calls the repo's own {uses[2:]}. Write its jobs as legs, or list it under `jobs`.")
    if "needs" in job:
        raise LeftOutError(f"It calls {uses.partition('@')[0]} after other jobs. `jobs` can wait only for all legs.")
    refuse_other_keys(job, _KEYS, "It")
    given = as_map(job.get("with"), "`with`")
    secrets = {}
    for name, value in as_map(job.get("secrets"), "Its `secrets`").items():
        if not (found := re.fullmatch(r"(?i)\$\{\{ *secrets\.(?!GITHUB_)(\w+) *\}\}", text(value))):
            raise LeftOutError(f"It gives the workflow's secret {name} something other than one of the repo's.")
        secrets[name] = found[1].upper()
    keys = {
        "uses": library.pinned(uses, notes),
        "with": {name: values.filled(hooks.kept(name, value, values, ("github",))) for name, value in given.items()},
        "secrets": [*secrets.values()] if all(name.upper() == key for name, key in secrets.items()) else secrets,
        "permissions": {
            scope: level for scope, level in as_map(granted, "`permissions`").items() if (scope, level) != _USUAL
        },
    }
    return {key: value for key, value in keys.items() if value}
