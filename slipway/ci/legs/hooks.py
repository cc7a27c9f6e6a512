"""A leg's `before` and `finally`. The job writes each as an action, which its workflow calls around the command.

They are under .git, where no tool takes them for the project's, and where `git clean` leaves them.
"""

import json
import os
import shutil
from pathlib import Path

from ..job import output, temporary
from ..tasks import LegDefinition
from . import composite, shell


def folder(hook: str) -> Path:
    return Path(".git", f"slipway-{hook}")


def write(leg: LegDefinition) -> None:
    """The command can write to .git, so this is done again after it. The runner reads `before` again for post steps."""
    taken = at_first(leg)
    sources = {name: composite.quoted(value) for name, value in shell.about_the_run().items()}
    for name, value in variables(leg).items():
        # As in a job, what a step puts in GITHUB_ENV takes the place of the leg's own value.
        sources[name] = composite.quoted(value) if name in taken else f"env.{name} || {composite.quoted(leg.env[name])}"
    for hook, steps in leg.hooks.items():
        _make_empty(folder(hook))
        (folder(hook) / "action.yml").write_bytes(composite.action(hook, steps, sources).encode())
    for hook in leg.hooks:
        output(hook, "true")


def variables(leg: LegDefinition) -> dict[str, str]:
    """Return the leg's `env`, with the values that its `before` has given to those variables."""
    taken = at_first(leg) if leg.hooks else os.environ
    return leg.env | {name: os.environ[name] for name in leg.env if os.environ.get(name) not in (None, taken.get(name))}


def give_secrets() -> None:
    """The first step of a hook that reads secrets. The job was handed only its leg's."""
    for name, value in shell.secrets(None).items():
        output(name.upper(), value, logged=False)


def at_first(leg: LegDefinition) -> dict[str, str]:
    """Return those of the leg's variables that the job had when this was first called, which is before any hook."""
    if not (file := temporary("variables-at-first.json")).exists():
        file.write_text(json.dumps({name: os.environ[name] for name in leg.env if name in os.environ}))
    return dict(json.loads(file.read_text()))


def _make_empty(folder: Path) -> None:
    for path in (folder.parent, folder):
        if path.is_symlink() or path.is_file():
            path.unlink()
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
