"""`slipway legs` and `slipway run`, which run in a library's checkout on a developer's machine.

The tools repo installs these two alone, and Slipway's own command has them too. They need no stack and no credentials.
"""

import atexit
import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from slipway.errors import UserError

Checkout = Annotated[
    Path,
    typer.Option("-C", metavar="DIR", help="The library's checkout.", exists=True, file_okay=False, resolve_path=True),
]


def legs(
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="The pull request's base. By default, the default branch.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A label that it has. Can repeat.")] = None,
    draft: Annotated[bool, typer.Option("--draft", help="It is a draft.")] = False,
    checkout: Checkout = Path(),
) -> None:
    """List the legs that this change makes due.

    It checks .github/slipway.yaml, and says why each leg is due and what it can cost.

    \b
    Examples:
      slipway legs
      slipway legs --base origin/release/1.2 --label run-soak
    """
    from .plan.local import describe

    print("\n".join(describe(_top_of(checkout), base, label or (), is_draft=draft)))


def run(
    leg: Annotated[str, typer.Argument(metavar="LEG", help="A leg, the name of a matrix, or quality.")],
    checkout: Checkout = Path(),
) -> None:
    """Run a leg on this machine, as a job would.

    It runs in a copy of the work tree.

    \b
    Examples:
      slipway run unit-3.12
      HF_TOKEN=... slipway run gpu
    """
    from .legs import local

    raise typer.Exit(local.run(leg, _top_of(checkout)))


def _top_of(folder: Path) -> Path:
    if not (top := next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)):
        raise UserError(f"{folder} is not in a git checkout. Run this in a library's, or pass -C DIR.")
    return top


def new_app() -> typer.Typer:
    """Return an app that has the two commands."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for command in (legs, run):
        app.command()(command)
    return app


def start(app: typer.Typer) -> None:
    """Run the app. A user's mistake ends it with no traceback."""
    # A short command would spend a third of its time seeking garbage among what it imports, most of that at its exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="slipway")
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(1)


def main() -> None:
    start(new_app())
