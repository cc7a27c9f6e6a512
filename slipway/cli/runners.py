"""`slipway runners`."""

from pathlib import Path

from .options import Project, StackName


def runners(stack: StackName, project: Project = Path()) -> None:
    """Show the queue, the nodes and this month's cost.

    It says why each job waits. Only reads, with your AWS credentials.

    \b
    Example:
      slipway runners --stack prod
    """
    from rich.console import Console

    from slipway.cli.fleet import read_fleet, report
    from slipway.spec import load_stack

    console = Console(markup=False, highlight=False, emoji=False)
    for part in report(read_fleet(load_stack(project, stack))):
        console.print(part)
