"""The other repos of the sandbox, whose actions and workflows a repo uses."""

import compileall
import io
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

from slipway.spec.evaluation import InvalidWorkflowError

from .job import StepError
from .repo import SandboxRepo


def split(uses: str) -> tuple[str, str, str]:
    """Return the repo, the path in it and the ref."""
    place, _, ref = uses.partition("@")
    parts = place.split("/")
    return "/".join(parts[:2]), "/".join(parts[2:]), ref


def workflow(caller: SandboxRepo, uses: str) -> bytes | None:
    source, path, ref = split(uses)
    try:
        return (root / path).read_bytes() if (root := download(caller, source, ref)) else None
    except StepError as error:
        raise InvalidWorkflowError(f"{uses} cannot be called: {error}") from error
    except FileNotFoundError:
        raise InvalidWorkflowError(f"There is no {uses}") from None


def download(caller: SandboxRepo, source: str, ref: str) -> Path | None:
    """Return a folder with the commit's files, or None if the sandbox has no such repo.

    Its Python is compiled, so that each job need not do that again.
    """
    api = caller.box.api
    if (found := api.get(f"/repos/{source}")).is_error:
        return None
    if found.json()["private"] and source.lower() != caller.name.lower():
        if not caller.details["private"]:
            raise StepError(f"a public repo cannot use the actions of a private one, such as {source}")
        level = api.get(f"/repos/{source}/actions/permissions/access").json().get("access_level", "none")
        if level == "none" or found.json()["owner"]["id"] != caller.details["owner"]["id"]:
            raise StepError(f"{source} does not share its actions with this repo")
    git = ["git", "--git-dir", str(caller.box.github.git_dir(source))]
    wanted = [*git, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"]
    sha = subprocess.run(wanted, capture_output=True, text=True).stdout.strip()
    if not re.fullmatch("[0-9a-f]{40}", sha):
        raise StepError(f"{source} has no version {ref}")
    if not (folder := caller.folder / "actions" / sha).exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
        with tarfile.open(fileobj=io.BytesIO(subprocess.check_output([*git, "archive", sha]))) as archive:
            archive.extractall(unfinished, filter="tar")
        compileall.compile_dir(unfinished, quiet=2)
        unfinished.rename(folder)
    return folder
