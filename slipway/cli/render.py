"""`slipway render`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from slipway.errors import UserError

from .options import Project, StackName


def render(
    stack: StackName,
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write DIR/<repo>/.github/...")],
    project: Project = Path(),
) -> None:
    """Write the files that `pulumi up` would commit to each repo.

    The tools repo is among them. It asks no registry, so slipway.lock lacks the digests of outside images.

    \b
    Example:
      slipway render --stack prod --out /tmp/rendered
    """
    from slipway.spec import load_stack
    from slipway.workflows import derive, is_managed
    from slipway.workflows.tools import tools_files

    derived = derive(load_stack(project, stack))
    repos = {out / derived.stack.repo_name(key): repo.files for key, repo in derived.repos.items()}
    try:
        present = {
            path: is_managed(path.read_text("utf-8", "replace"))
            for folder in repos
            for path in (folder / ".github").rglob("*")
            if path.is_file()
        }
        if derived.needs_tools:
            repos[out / derived.stack.tools_repo] = tools_files()
            present |= _present_of_tools(out / derived.stack.tools_repo, tools_files())
        files = {folder / path: text for folder, texts in repos.items() for path, text in texts.items()}
        if foreign := [str(path) for path, ours in present.items() if path in files and not ours]:
            raise UserError(f"would overwrite hand-written files: {', '.join(sorted(foreign))}. Choose another --out")
        for path in (path for path, ours in present.items() if ours and path not in files):
            path.unlink()  # from an earlier render, of a pipeline that has since gone
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8", newline="\n")
    except OSError as error:
        raise UserError(f"cannot write {error.filename}: {error.strerror}") from None
    print(f"Wrote {len(files)} files to {out}")


def _present_of_tools(folder: Path, files: Mapping[str, str]) -> dict[Path, bool]:
    """Return whether each file there is Slipway's. Only the README says so, for all of them."""
    readme, title = folder / "README.md", files["README.md"].partition("\n")[0]
    is_ours = readme.is_file() and readme.read_text("utf-8", "replace").startswith(title)
    paths = (*(folder / path for path in files), *folder.glob("slipway/**/*.py"), *folder.glob("*/action.yaml"))
    return {path: is_ours for path in paths if path.is_file()}
