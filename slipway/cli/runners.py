"""`slipway runners`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from .options import Project, StackName

AsJson = Annotated[bool, typer.Option("--json", help="Print the same figures as JSON.")]


def runners(stack: StackName, project: Project = Path(), as_json: AsJson = False) -> None:
    """Show the queue, the nodes and this month's cost.

    It says why each job waits, which days and legs cost the most, what spot saved, and where the month is heading.
    It only reads, with your AWS credentials.

    \b
    Example:
      slipway runners --stack prod
    """
    from rich.console import Console

    from slipway.cli.fleet import read_fleet
    from slipway.cli.fleet_report import report
    from slipway.cli.fleet_summary import summarize
    from slipway.spec import load_stack

    summary = summarize(read_fleet(load_stack(project, stack)))
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for part in report(summary):
        console.print(part)
