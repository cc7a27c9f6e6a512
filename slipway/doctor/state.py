"""What the Pulumi CLI knows of the stack: its config and its resources."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from slipway import names
from slipway.observe.state import StackState
from slipway.spec import Stack
from slipway.workflows import config_keys

from .finding import Result, failure, ok


@dataclass
class State:
    """Filled in by `check_state`, for the checks that follow."""

    config: dict[str, str] = field(default_factory=dict, repr=False)
    resources: StackState | None = None
    """None if the state could not be read."""


def check_state(project: Path, stack: Stack, state: State) -> Iterator[Result]:
    if shutil.which("pulumi") is None:
        yield failure("the pulumi command is not on PATH", "Install it: https://www.pulumi.com/docs/install/")
        return
    command = ["pulumi", "config", "--json", "--show-secrets", "--stack", stack.name, "--non-interactive"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if done.returncode and "no stack named" in done.stderr:
        state.resources = StackState()
        fix = f"Check `pulumi whoami --verbose`, then run: pulumi stack init {stack.name}"
        yield failure(f"the state backend has no stack {stack.name}", fix)
    elif done.returncode:
        fix = "Run `pulumi login`, and make sure that you can use the stack's KMS key or passphrase"
        yield failure(f"Pulumi cannot open the stack: {done.stderr.strip()}", fix)
    else:
        entries = {key.partition(":")[2]: entry for key, entry in json.loads(done.stdout).items()}
        state.config = {key: entry.get("value", "") for key, entry in entries.items()}
        state.resources = StackState.read(project, stack.name)
        encrypted = {key for key, entry in entries.items() if entry["secret"]}
        problems: list[Result] = list(config_keys.config_problems(stack, entries, encrypted))
        yield from problems or [ok("the stack opens, and its config has every setting")]
        yield from check_interrupted(stack, state.resources)


def check_interrupted(stack: Stack, resources: StackState) -> Iterator[Result]:
    """The program finds what an interrupted update left in a repo, except for a webhook. It does not look in AWS."""
    for resource in resources.interrupted:
        kind, inputs = resource["type"], resource.get("inputs", {})
        if kind.endswith(":RepositoryWebhook"):
            thing = f"the runner controller's webhook on {inputs['repository']}"
        elif kind.startswith("aws:"):
            name = inputs.get("name") or names.name_in(resource["urn"])
            thing = f"the {kind.split(':')[1].partition('/')[0]} {kind.rpartition(':')[2]} {name}"
        else:
            continue
        clear = f"pulumi refresh --stack {stack.name} --clear-pending-creates"
        fix = f"Unless an update is running now, delete that if it exists, and run: {clear}"
        yield failure(f"an update was interrupted while it created {thing}", fix)
