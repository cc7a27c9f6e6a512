"""`slipway init`."""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from slipway.errors import UserError

TEMPLATE = Path(__file__).with_name("template")
IGNORED = (".venv", "/.slipway/", "__pycache__/", "stacks/Pulumi.sandbox.yaml")


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The new project's folder.")]) -> None:
    """Write a new project. It is ready for `slipway sandbox up` and `pulumi up`. No file is overwritten.

    \b
    Example:
      slipway init my-infra
    """
    from .origin import requirement

    source = requirement()
    files = _files(source)
    if (folder / "README.md").exists():  # As in a repo that was just created and cloned.
        del files["README.md"]
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Nothing was written. Choose another folder.")
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        _ignore(folder / ".gitignore")
    except OSError as error:
        raise UserError(f"Cannot write {error.filename or folder}: {error.strerror}.") from None

    print(f"Wrote a new project to {folder}. Try it with no account:\n")
    print(f"  cd {shlex.quote(str(folder))}\n  slipway sandbox up\n")
    print("Then describe your repos in stacks/base.yaml, and their tests in each one's .github/slipway.yaml.")
    if "://" not in source or "file://" in source:
        print("Before you share the project, make requirements.txt name a Slipway git URL that others can reach.")


def _files(requirement: str) -> dict[str, str]:
    from slipway.previews import workflow
    from slipway.spec.schema import json_schema

    copied = ["Pulumi.yaml", "README.md", "__main__.py", "stacks/base.yaml", "stacks/prod.yaml", "stacks/sandbox.yaml"]
    return {name: (TEMPLATE / name).read_text(encoding="utf-8") for name in copied} | {
        workflow.PATH: workflow.text(),
        "requirements.txt": f"{requirement}\n",
        "stacks/schema.json": json.dumps(json_schema(), indent=2) + "\n",
    }


def _ignore(gitignore: Path) -> None:
    with gitignore.open("a") as file:
        if file.tell():
            file.write("\n")
        file.writelines(f"{pattern}\n" for pattern in IGNORED)
