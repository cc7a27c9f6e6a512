"""Rewrites a job and its actions for act, so that it downloads nothing and finds the contexts that GitHub gives."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from slipway.spec.evaluation import literal, substitute, text

from .act_log import END_OF_STEP
from .composite import name_of, read
from .job import Action, CannotRehearseError, Running, Step
from .machine import STAND_IN
from .workflow import Node

WITH = "SLIPWAY_WITH_"
"""A stand-in finds its inputs in variables that start so. act would take INPUT_ variables for the workflow's own."""
OUTPUTS, READ_ACTION = "outputs", "read-action"
"""What the steps that we add ask for, in place of a stand-in."""

_STATUS = "SLIPWAY_JOB_STATUS"
"""In an action, act's `job.status` tells only of that action's own steps."""
_COPIES = ".git/rehearsal"
"""act reads an action at the time of its step only from the workspace."""
_SHELLS = {
    None: "bash -e {0}",
    "bash": "bash --noprofile --norc -eo pipefail {0}",
    "sh": "sh -e {0}",
    "python": "python {0}",
}


def workflow(job: Running) -> Node:
    """Return a workflow of this job alone."""
    whole, original = job.task.workflow, job.task.job
    steps = [_with_env(step, {_STATUS: "${{ job.status }}"}) if "uses" in step else step for step in original["steps"]]
    if outputs := original.get("outputs"):
        steps.append({"name": "Outputs", "if": "always()", **_calling(OUTPUTS, outputs, {})})
    alone = {
        **_settings(whole),
        "jobs": {job.task.key: {**_settings(original), "runs-on": "rehearsal", "steps": _steps(job, steps)}},
    }
    # act cannot apply `.*` to a map that came from JSON.
    results = [need["result"] for need in job.task.contexts["needs"].values()]
    names = {"needs.*.result": literal(results), **_our_contexts(job, "needs", "inputs", "vars")}
    return {"name": job.task.contexts["github"]["workflow"], "on": job.run.event.name, **substitute(alone, names)}


def composite(job: Running, action: Action) -> Node:
    """Here `inputs` are the action's own. act copies an action at each use, so it is given only this one file."""
    steps = [_with_env(step, {"GITHUB_ACTION_PATH": str(action.folder)}) for step in _steps(job, action.steps)]
    # Without a last step that writes nothing, act takes the last one's summary and outputs for the caller's as well.
    steps.append({"name": END_OF_STEP, "if": "always()", "run": "true", "shell": "true {0}"})
    names = {"github.action_path": literal(str(action.folder)), "job.status": f"env.{_STATUS}", **_our_contexts(job)}
    return dict(substitute(action.node | {"runs": {"using": "composite", "steps": steps}}, names))


def reference(job: Running, uses: str) -> str:
    """Return the name under which act gets an action that was fetched."""
    return f"rehearsal/action-{list(job.actions).index(uses)}@local"


def copy_action(step: Step) -> None:
    """Put the action of the next step where that step will look for it."""
    job, number = step.job, int(step.inputs["number"])
    action, folder = read(job, job.unread[number], step.path("")), step.path(f"{_COPIES}/{number}")
    if action.is_composite:
        node = composite(job, action)
    elif shutil.which("node", path=step.env["PATH"]):
        runs = {key: value for key, value in action.node["runs"].items() if not key.startswith("pre")}
        scripts = {key: os.path.relpath(action.folder / runs[key], folder) for key in ("main", "post") if key in runs}
        node = substitute(action.node | {"runs": runs | scripts}, _our_contexts(job))
    else:
        raise CannotRehearseError(f"{job.unread[number]} needs node, which is not on the PATH")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "action.yml").write_text(json.dumps(node, ensure_ascii=False), encoding="utf-8")


def _our_contexts(job: Running, *more: str) -> dict[str, str]:
    """Return, for each context that act cannot supply, an expression with its value."""
    contexts = job.task.contexts
    github = {f"github.{name}": value for name, value in contexts["github"].items() if name != "event"}
    values = github | {name: contexts[name] for name in ("matrix", "strategy", *more)}
    return {name: literal(value) for name, value in values.items()}


def _steps(job: Running, steps: list[Node]) -> list[Node]:
    replaced = [each for step in steps for each in _without_download(job, step)]
    return [step | {"shell": _shell(job, step)} if "run" in step else step for step in replaced]


def _with_env(step: Node, env: Node) -> Node:
    return step | {"env": env | (step.get("env") or {})}


def _shell(job: Running, step: Node) -> str:
    """Return the step's shell as GitHub starts it, inside step.sh."""
    places = (step, *(node.get("defaults", {}).get("run", {}) for node in (job.task.job, job.task.workflow)))
    shell = next((place["shell"] for place in places if "shell" in place), None)
    wrapper = ["sh", str(Path(__file__).with_name("step.sh")), str(job.log), END_OF_STEP]
    return f"{shlex.join(wrapper)} {_SHELLS.get(shell, shell)}"


def _settings(node: Node) -> Node:
    return {key: node[key] for key in ("env", "defaults") if key in node}


def _without_download(job: Running, step: Node) -> Iterator[Node]:
    """Yield the step with its action replaced by a stand-in, or by the job's copy, after any step that makes that."""
    if not (uses := text(step.get("uses"))):
        yield step
        return
    step, env = {"name": name_of(uses), **step}, step.get("env") or {}
    rest = {key: value for key, value in step.items() if key not in ("uses", "with")}
    if name_of(uses) in job.stand_ins:
        yield rest | _calling(name_of(uses), step.get("with") or {}, env)
    elif uses in job.actions:
        yield step | {"uses": reference(job, uses)}
    else:
        id = f"rehearsal-{(number := len(job.unread))}"
        job.unread.append(uses)
        yield rest | {"id": id, "name": f"Read {name_of(uses)}"} | _calling(READ_ACTION, {"number": number}, env)
        yield step | {"uses": f"./{_COPIES}/{number}", "if": f"always() && steps.{id}.outcome == 'success'"}


def _calling(name: str, inputs: Node, env: Node) -> Node:
    """Names go in the arguments and values in numbered variables, since a shell drops a variable with - in its name."""
    return {
        "run": " ".join([STAND_IN, name, *inputs]),
        "shell": "sh",
        "working-directory": ".",
        "env": env | {f"{WITH}{index}": text(value) for index, value in enumerate(inputs.values())},
    }
