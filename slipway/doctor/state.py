"""What the Pulumi CLI knows of the stack: its config and its resources."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from slipway import names
from slipway.errors import UserError
from slipway.observe.pulumi_config import NoSuchStackError, PulumiConfig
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
    try:
        config = PulumiConfig.read(project, stack.name)
    except NoSuchStackError as error:
        state.resources = StackState()
        fix = f"Check `pulumi whoami --verbose`, then run: pulumi stack init {stack.name}"
        yield failure(str(error), fix)
    except UserError as error:
        fix = "Run `pulumi login`, and make sure that you can use the stack's KMS key or passphrase"
        yield failure(str(error), fix)
    else:
        state.config = config.values
        state.resources = StackState.read(project, stack.name)
        problems: list[Result] = list(config_keys.config_problems(stack, config.values, config.encrypted))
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
