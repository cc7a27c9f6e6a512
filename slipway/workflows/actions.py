"""Steps that run a command, or use a third-party action that is pinned by commit."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from .emit import Node, Noted, Tree

PYTHON = "3.12"
"""The version on which packages are built."""


@cache
def _pins() -> dict[str, Noted]:
    holders = [files("slipway.workflows") / "pins", *(files("slipway.ci") / "actions").iterdir()]
    text = "".join((folder / "action.yaml").read_text("utf-8") for folder in holders if folder.is_dir())
    return {name: Noted(f"{name}@{sha}", tag) for name, sha, tag in re.findall(r"uses: (\S+)@(\w{40}) # (\S+)", text)}


def use(action: str, name: str, inputs: Mapping[str, Node] | None = None, *, when: str | None = None) -> Tree:
    step: Tree = {"name": name, "if": when, "uses": _pins()[action], "with": inputs}
    return {key: value for key, value in step.items() if value}


def run(
    name: str, command: str, env: Mapping[str, Node] | None = None, *, when: str | None = None, id: str | None = None
) -> Tree:
    step: Tree = {"name": name, "id": id, "if": when, "env": env, "run": command}
    return {key: value for key, value in step.items() if value}


def command(
    name: str, words: str, env: Mapping[str, Node] | None = None, *, when: str | None = None, id: str | None = None
) -> Tree:
    """Return a step that runs our program. It must follow `Renderer.start`."""
    return run(name, f"slipway-ci {words}", env, when=when, id=id)


def checkout(inputs: Mapping[str, Node] | None = None, *, history: bool = False, name: str = "Check out") -> Tree:
    depth = {"fetch-depth": 0} if history else {}
    return use("actions/checkout", name, {**(inputs or {}), **depth, "persist-credentials": False})


def setup_python(version: str = PYTHON) -> Tree:
    return use("actions/setup-python", "Set up Python", {"python-version": version})
