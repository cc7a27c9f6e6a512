"""What takes a pipeline's place from the commit that drops it until its gate is no longer required.

That commit rewrites the workflows which the pipeline called, and GitHub would not start a caller that no longer fits.
"""

from collections.abc import Collection

from slipway.ci.plan.pipelines import PULL_REQUEST_PIPELINES

from .actions import run
from .emit import dump
from .files import HEADER
from .jobs import hosted
from .renderer import Workflow, workflow_path


def stand_ins(dropped: Collection[str]) -> dict[str, str]:
    """Return a workflow that only reports its gate, for each of these paths that had one."""
    return {workflow_path(name): _text(name) for name in PULL_REQUEST_PIPELINES if workflow_path(name) in dropped}


def _text(name: str) -> str:
    # The pipeline's Actions policy allows no other event.
    event = "pull_request_target" if name == "pr-gpu-secrets" else "pull_request"
    step = run("Say why", f'echo "The stack has dropped {name}, so nothing is due."')
    jobs = {"gate": {"name": f"{name} gate", **hosted([step], minutes=5, permissions={})}}
    workflow = Workflow(
        name, "This goes once its gate is no longer required.", {event: None, "merge_group": None}, jobs
    )
    return dump(workflow.tree, f"{HEADER}\n{workflow.summary}")
