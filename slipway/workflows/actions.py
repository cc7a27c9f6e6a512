"""Steps that use third-party actions, each pinned by commit."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from .emit import Node, Noted, Tree

PYTHON = "3.12"
"""The version for the tools that the workflows install, such as twine and coverage."""


@cache
def _pins() -> dict[str, Noted]:
    text = (files("slipway.workflows") / "pins" / "action.yaml").read_text()
    return {name: Noted(f"{name}@{sha}", tag) for name, sha, tag in re.findall(r"uses: (\S+)@(\w{40}) # (\S+)", text)}


def use(action: str, name: str, inputs: Mapping[str, Node] | None = None, *, when: str | None = None) -> Tree:
    step: Tree = {"name": name, "if": when, "uses": _pins()[action], "with": inputs}
    return {key: value for key, value in step.items() if value}


def run(
    name: str, command: str, env: Mapping[str, Node] | None = None, *, when: str | None = None, id: str | None = None
) -> Tree:
    step: Tree = {"name": name, "id": id, "if": when, "env": env, "run": command}
    return {key: value for key, value in step.items() if value}


def checkout(inputs: Mapping[str, Node] | None = None, *, history: bool = False, name: str = "Check out") -> Tree:
    depth = {"fetch-depth": 0} if history else {}
    return use("actions/checkout", name, {**(inputs or {}), **depth, "persist-credentials": False})


def checkout_scripts() -> Tree:
    return checkout({"sparse-checkout": ".github/bin"}, name="Check out the CI scripts")


def setup_python(version: str = PYTHON) -> Tree:
    return use("actions/setup-python", "Set up Python", {"python-version": version})


def upload(name: str, artifact: str, path: str) -> Tree:
    inputs: Tree = {"name": artifact, "path": path, "if-no-files-found": "error", "overwrite": True}
    return use("actions/upload-artifact", name, inputs)
