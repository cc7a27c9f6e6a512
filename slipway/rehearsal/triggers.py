"""What `slipway rehearse pr`, `push`, `daily`, `tag` and `manual` do in the repo."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from slipway.errors import UserError
from slipway.spec import tag_form
from slipway.spec.problems import suggest

from . import changes
from .rehearsal import Rehearsal
from .repo import SandboxRepo
from .results import Outcome
from .workflow import Workflows

if TYPE_CHECKING:
    from slipway.sandbox.sandbox import Sandbox

_HARMLESS = "REHEARSAL.md"


def choose_repo(box: "Sandbox", key: str | None) -> str:
    """A repo that has left the stack is still in the sandbox, and is chosen by its name."""
    stack = box.stack
    if key is None and len(stack.repos) == 1:
        [key] = stack.repos
    if key is None:
        raise UserError(f"Choose a repo with --repo. The sandbox stack has: {', '.join(stack.repos) or 'none'}.")
    if key in stack.repos:
        return stack.full_name(key)
    if not box.api.get(f"/repos/{stack.github.owner}/{quote(key, safe='')}").is_success:
        raise UserError(f'The sandbox has no repo "{key}".{suggest(key, stack.repos)}')
    return f"{stack.github.owner}/{key}"


def perform(
    rehearsal: Rehearsal,
    trigger: str,
    checkout: Path | None,
    only: str | None,
    *,
    touch: Sequence[str],
    fork: bool,
    draft: bool,
    labels: Sequence[str],
    tag: str | None,
    branch: str | None,
    inputs: Mapping[str, str],
) -> Outcome:
    """A checkout becomes the change of a pull request or a push. For the other triggers it is first merged.

    A `branch` that the repo lacks starts from the default one. `inputs` are for the workflow that runs legs on request.
    """
    repo = SandboxRepo(rehearsal.box, rehearsal.repo)
    branch = changes.with_branch(repo, branch) if branch else repo.default_branch
    own = changes.from_checkout(repo, checkout, branch) if checkout else {}
    files = {**repo.box.github.files(repo.name, branch), **own}
    contents = {path: each.read_bytes() if isinstance(each, Path) else each for path, each in files.items()}
    present = {path: each for path, each in contents.items() if isinstance(each, bytes)}
    if trigger == "manual":
        only = only or ("daily" if inputs else "release")
    file = _workflow_file(only, present) if only else None
    touched = {path: _existing(path, present) + b"\n" for path in touch}
    change = {**own, **touched} or {_HARMLESS: present.get(_HARMLESS, b"") + b"A change that no job depends on.\n"}
    if trigger == "pr":
        return rehearsal.pull_request(change, fork=fork, draft=draft, labels=labels, only=file)
    if trigger == "push":
        return rehearsal.push(repo.default_branch, change, only=file)
    if trigger == "tag":
        tag = tag or tag_form.tag(_tag_form(repo), _version_of(present))
    if own:
        changes.push(repo, branch, own)
    if tag:
        return rehearsal.tag(tag, only=file)
    if file and trigger == "manual":
        return rehearsal.dispatch(file, ref=branch, inputs=inputs)
    return rehearsal.schedule(only=file)


def _workflow_file(name: str, files: Mapping[str, bytes]) -> str:
    known = {file.rpartition(".")[0]: file for file in Workflows(files).files}
    if name not in known and name not in known.values():
        raise UserError(f'The repo has no workflow "{name}".{suggest(name, known)}')
    return known.get(name, name)


def _existing(path: str, files: Mapping[str, bytes]) -> bytes:
    if path not in files:
        raise UserError(f'The repo has no file "{path}".{suggest(path, files)}')
    return files[path]


def _tag_form(repo: SandboxRepo) -> str:
    if not repo.key:
        raise UserError(
            f"{repo.name} is not in the stack, which would say what its tags look like. Name one with --tag."
        )
    return repo.stack.repos[repo.key].release_tags


def _version_of(files: Mapping[str, bytes]) -> str:
    try:
        return str(tomllib.loads(files["pyproject.toml"].decode())["project"]["version"])
    except (KeyError, ValueError):
        raise UserError("The repo's pyproject.toml states no project.version. Name the tag with --tag.") from None
