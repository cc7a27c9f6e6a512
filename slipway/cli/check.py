"""`slipway check`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Project


def check(
    stack: Annotated[str | None, typer.Option("--stack", "-s", metavar="STACK", help="Check only this stack.")] = None,
    project: Project = Path(),
) -> None:
    """Find every mistake in the stacks. Needs no network and no credentials.

    \b
    Examples:
      slipway check
      slipway check --stack prod
    """
    from slipway.doctor.offline import check_project

    for line in check_project(project, stack):
        print(line)
