"""A leg's `before` and `finally`. The job writes each as an action, which its workflow calls around the command.

They are under .git, where no tool takes them for the project's, and where `git clean` leaves them.
"""

import json
import os
import re
import shutil
from pathlib import Path

from ..job import output, temporary
from ..tasks import LegDefinition, digest
from . import composite, shell

_NEVER_TAKEN = re.compile(
    rf"(?i)PATH|PART|OUTCOMES|GITHUB_(ACTION\w*|ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)|{'|'.join(shell.OURS)}"
)
"""The runner and our own steps change these from step to step, so their values are not what a hook has said."""


def folder(hook: str) -> Path:
    return Path(".git", f"slipway-{hook}")


def write(leg: LegDefinition) -> None:
    """The command can write to .git, so this is done again after it. The runner reads `before` again for post steps."""
    first = at_first()
    sources = {name: composite.quoted(value) for name, value in shell.about_the_run().items()}
    for name, value in variables(leg).items():
        # As in a job, what a step puts in GITHUB_ENV takes the place of the leg's own value.
        is_taken = os.path.normcase(name) in first or _NEVER_TAKEN.fullmatch(name)
        sources[name] = composite.quoted(value) if is_taken else f"env.{name} || {composite.quoted(leg.env[name])}"
    for hook, steps in leg.hooks.items():
        _make_empty(folder(hook))
        (folder(hook) / "action.yml").write_bytes(composite.action(hook, steps, sources).encode())
    for hook in leg.hooks:
        output(hook, "true")


def variables(leg: LegDefinition) -> dict[str, str]:
    """Return the leg's `env`, with the values that its `before` has given to those variables."""
    given = exported(leg)
    return {name: given.get(os.path.normcase(name), value) for name, value in leg.env.items()}


def exported(leg: LegDefinition) -> dict[str, str]:
    """Return the variables that the leg's hooks have added to the job, or changed."""
    if not leg.hooks:
        return {}
    first = at_first()
    return {name: value for name, value in _of_the_job().items() if digest(value, 32) != first.get(name)}


def give_secrets() -> None:
    """The first step of a hook that reads secrets. The job was handed only its leg's."""
    for name, value in shell.secrets(None).items():
        output(name.upper(), value, logged=False)


def at_first() -> dict[str, str]:
    """Return a digest of each variable that the job had when this was first called, which is before any hook."""
    if not (file := temporary("variables-at-first.json")).exists():
        file.write_text(json.dumps({name: digest(value, 32) for name, value in _of_the_job().items()}))
    return dict(json.loads(file.read_text()))


def _of_the_job() -> dict[str, str]:
    """On Windows, the case of a name does not count."""
    return {os.path.normcase(name): value for name, value in os.environ.items() if not _NEVER_TAKEN.fullmatch(name)}


def _make_empty(folder: Path) -> None:
    for path in (folder.parent, folder):
        if path.is_symlink() or path.is_file():
            path.unlink()
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
