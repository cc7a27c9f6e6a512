"""The artifacts that a job which was not run might have uploaded. A job that fails for want of one is not to blame."""

import contextlib
from collections.abc import Iterator

from slipway.spec.evaluation import Contexts, InvalidWorkflowError, evaluate, text

from .composite import name_of
from .job import Running
from .workflow import Node


def artifacts_of(job: Running) -> set[str]:
    """No step has given an output, and each condition may hold."""
    return set(_uploads(job, job.task.job["steps"], {**job.task.contexts, "steps": {}, "env": {}, "runner": {}}))


def _uploads(job: Running, steps: list[Node], contexts: Contexts) -> Iterator[str]:
    for step in (step for step in steps if "uses" in step):
        given = _known(step.get("with") or {}, contexts)
        if name_of(step["uses"]) == "actions/upload-artifact":
            yield given.get("name", "artifact")
        elif action := job.actions.get(step["uses"]):
            defaults = {name: (each or {}).get("default") for name, each in (action.node.get("inputs") or {}).items()}
            yield from _uploads(job, action.steps, {**contexts, "inputs": _known(defaults, contexts) | given})


def _known(inputs: Node, contexts: Contexts) -> dict[str, str]:
    known = {}
    for name, value in inputs.items():
        with contextlib.suppress(InvalidWorkflowError):
            known[name] = text(evaluate(value, contexts))
    return known
