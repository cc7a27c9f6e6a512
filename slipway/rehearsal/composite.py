"""Reads the actions that a job runs as they are: those of the sandbox's repos, and those in its own checkout."""

import contextlib
import shutil
from pathlib import Path

from slipway.spec.evaluation import InvalidWorkflowError

from . import other_repos
from .job import Action, CannotRehearseError, Running, StepError
from .workflow import Node, parse_yaml


def name_of(uses: str) -> str:
    """Return the name under which a stand-in would be known."""
    return uses if uses.startswith("./") else uses.partition("@")[0].lower()


def fetch(job: Running, steps: list[Node]) -> None:
    """Put in `job.actions` the other repos' actions of these steps and of theirs, as a runner does before any step.

    One that the sandbox lacks is left out. It stops the job only if its step comes to run.
    """
    for step in steps:
        uses = str(step.get("uses", "./"))
        if uses.startswith("./") or name_of(uses) in job.stand_ins:
            continue
        with contextlib.suppress(CannotRehearseError):
            if uses not in job.actions and (action := _of_another_repo(job, uses)).is_composite:
                job.actions[uses] = action
                fetch(job, action.steps)
        given = set(step.get("with") or {})
        if uses in job.actions and (unknown := sorted(given - set(job.actions[uses].node.get("inputs") or {}))):
            raise StepError(f"{name_of(uses)} has no input {', '.join(unknown)}")


def read(job: Running, uses: str, workspace: Path) -> Action:
    """Return the action of a step that is about to run. An earlier step may have written it."""
    return _in_folder(workspace / uses, uses) if uses.startswith("./") else _of_another_repo(job, uses)


def _of_another_repo(job: Running, uses: str) -> Action:
    source, folder, ref = other_repos.split(uses)
    if not (root := job.folder / "actions" / source / ref).exists():
        if uses.startswith("docker://") or not (files := other_repos.download(job.repo, source, ref)):
            raise CannotRehearseError(f"no stand-in for {uses.partition('@')[0]}")
        shutil.copytree(files, root)
    return _in_folder(root / folder, uses)


def _in_folder(folder: Path, uses: str) -> Action:
    file = next(folder.glob("action.y*ml"), None)
    if not (file or (folder / "Dockerfile").exists()):
        raise StepError(f"Can't find action.yml or action.yaml for {uses}")
    try:
        node = parse_yaml(uses, file.read_bytes()) if file else {"runs": {"using": "docker"}}
    except InvalidWorkflowError as error:
        raise StepError(str(error)) from error
    match node:
        case {"runs": {"using": "docker"}}:
            raise CannotRehearseError(f"no stand-in for {uses.partition('@')[0]}, which is a Docker action")
        case {"runs": {"using": "composite", "steps": list(steps)}} if all(isinstance(each, dict) for each in steps):
            if any("run" in step and "shell" not in step for step in steps):
                raise StepError(f"{uses} has a step with `run` and no `shell`, which a composite action needs")
        case {"runs": {"using": str(using), "main": str()}} if using.startswith("node"):
            pass
        case _:
            raise StepError(f"{uses} needs `runs`, with `using` and either `steps` or `main`")
    return Action(folder, node)
