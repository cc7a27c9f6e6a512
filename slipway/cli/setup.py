"""`slipway setup`."""

import shlex
import sys
from pathlib import Path

import typer

from .doctor import doctor
from .options import Project, StackName


def setup(stack: StackName, project: Project = Path()) -> None:
    """Create the Apps and collect the secrets of a first deployment.

    It overwrites nothing, so you can stop it and run it again. With no terminal, it only lists what is missing.

    \b
    Example:
      slipway setup --stack prod
    """
    from slipway.setup import apps, by_hand, steps
    from slipway.setup.project import Project as SetupProject

    target = SetupProject(project, stack)
    if sys.stdin.isatty():
        for step in steps.steps(target):
            typer.secho(f"\nNext: {step.missing}", bold=True)
            step.supply()
    elif missing := [f"  {step.missing}" for step in steps.steps(target)]:
        print("These are missing. Run this in a terminal to supply them:", *missing, sep="\n")
        raise typer.Exit(1)

    typer.secho("\nChecking all of it with `slipway doctor`\n", bold=True)
    try:
        doctor(stack, project)
    except typer.Exit:
        if left := [f"  - {step}" for step in by_hand.steps_by_hand(target.stack)]:
            print("\nOnly you can do these, if you have not yet:", *left, sep="\n")
        sign_in = apps.environment_file(target)
        commands = [*([f". {shlex.quote(str(sign_in))}"] if sign_in.exists() else []), f"pulumi up --stack {stack}"]
        print("\nCommit Pulumi.yaml and stacks/, where the secrets are encrypted. Once no check fails, deploy:\n")
        print(*(f"  {command}" for command in commands), sep="\n")
        raise
