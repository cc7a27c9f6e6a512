"""Temporary Pulumi projects, with a sandbox on each."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import yaml

from slipway.sandbox.sandbox import Sandbox

CHECKOUT = Path(__file__).resolve().parents[2]
# For an update that only sets the scene: Pulumi then writes the state once, not around every step.
QUICKLY = {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}


def new_project(folder):
    """The checkout's Pulumi program, with no stacks."""
    (folder / "stacks").mkdir(parents=True)
    for name in ("Pulumi.yaml", "__main__.py"):
        shutil.copy(CHECKOUT / name, folder)
    return folder


def example_project(folder):
    """The checkout's Pulumi program, with the stack that `make sandbox` applies."""
    new_project(folder)
    for name in ("base.yaml", "sandbox.yaml"):
        shutil.copy(CHECKOUT / "stacks" / name, folder / "stacks")
    return folder


def base_with_tests():
    """The data of stacks/base.yaml, with the example library's own legs in place of its `grants`."""
    base = yaml.safe_load((CHECKOUT / "stacks/base.yaml").read_text())
    del base["repos"]["trainer"]["grants"]
    base["repos"]["trainer"] |= yaml.safe_load((CHECKOUT / "examples/trainer/.github/slipway.yaml").read_text())
    return base


def write_stack(box, stack, name=None):
    """Write a stack file from its text or its data."""
    text = stack if isinstance(stack, str) else yaml.safe_dump(stack, sort_keys=False)
    (box.project / "stacks" / f"{name or box.stack_name}.yaml").write_text(text)


@contextmanager
def sandbox_factory(tmp_path_factory):
    started = []

    def start(stack, name="sandbox"):
        box = Sandbox(new_project(tmp_path_factory.mktemp("project")), name)
        write_stack(box, stack)
        started.append(box)
        box.start()
        box.seed()
        return box

    try:
        yield start
    finally:
        for box in started:
            box.stop()
