"""Finds what would keep a repo's generated workflows from starting, or a run of them from fitting GitHub's limits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from slipway.ci.plan import limits as of_a_run
from slipway.ci.plan.due import due
from slipway.ci.plan.run_tasks import ImageToBuild, Occasion, Pipeline
from slipway.ci.plan.stages import schedule
from slipway.ci.tasks import RunPlan
from slipway.spec import Repo
from slipway.spec.fields import Section
from slipway.spec.problems import Problem

from .emit import Node, Noted
from .lock import settings_of
from .renderer import Renderer, Workflow, local_workflow, workflow_path
from .stages import Room

_FILE_BYTES = 500_000
_EXPRESSION_CHARACTERS = 21_000
_VALUE_BYTES = 120_000
"""Linux allows 128 KiB for one argument or one environment variable."""


def worth_checking(repo: Repo) -> bool:
    """Return whether the repo could have any of these problems. To find out takes rendering all of its files."""
    waves = len(repo.images.after) + 1 if repo.images else 1
    # Escaping makes a text at most six times as long, so this much cannot fill an expression.
    return bool(repo.jobs) or len(repo.all_legs) * waves > 50 or _characters(repo) > 3000 or waves * repo.stages > 10


def _characters(value: object) -> int:
    if isinstance(value, Section):
        return sum(_characters(getattr(value, key)) for key in value.model_fields_set)
    if isinstance(value, dict):
        return _characters((*value, *value.values()))
    return sum(map(_characters, value)) if isinstance(value, tuple) else len(str(value)) + 4


def problems(renderer: Renderer, files: Mapping[str, str]) -> Iterator[Problem]:
    if not worth_checking(renderer.stack.repos[renderer.key]):
        return
    repo = ("repos", renderer.key)
    for name, job in renderer.repo.jobs.items():
        if job.uses in files:
            yield Problem((*repo, "jobs", name, "uses"), f"Slipway writes {job.uses} itself. Give yours another name")
    for pipeline in renderer.planned:
        yield from (Problem((*repo, "tests"), message) for message in _of_the_largest_run(renderer, pipeline))
    for workflow in (*renderer.callees.values(), *renderer.pipelines):
        text = files[workflow_path(workflow.name)]
        yield from (Problem(repo, message) for message in _of_a_workflow(workflow, text, renderer.callees))


def _of_a_workflow(workflow: Workflow, text: str, callees: Mapping[str, Workflow]) -> Iterator[str]:
    path = workflow_path(workflow.name)
    if workflow.name not in callees and (count := _jobs_loaded(workflow, callees)) > of_a_run.MOST_JOBS:
        fix = "Shorten the chains of `after`, of legs or of images"
        yield f"GitHub would load {count:,} jobs for {path}, and allows {of_a_run.MOST_JOBS:,}. {fix}"
    if len(text.encode()) > _FILE_BYTES:
        fix = "Shorten the chains of `after`, move `setup` into a script, or name fewer secrets"
        yield f"{path} would pass GitHub's limit of 500 KB for a workflow. {fix}"
    for id, tree in workflow.jobs.items():
        if limit := next(filter(None, map(_passed_limit, _texts(tree))), None):
            fix = "Move long commands into scripts in the repo, and shorten long lists"
            yield f"a value in the job {id} of {path} would pass {limit}. {fix}"


def _jobs_loaded(workflow: Workflow, callees: Mapping[str, Workflow]) -> int:
    """GitHub loads a called workflow anew for each call, even one that will be skipped, and counts all their jobs."""
    by_address = {local_workflow(workflow_path(name)): callee for name, callee in callees.items()}
    calls = Counter(job.get("uses") for job in workflow.jobs.values())
    inner = (times * _jobs_loaded(by_address[uses], callees) for uses, times in calls.items() if uses in by_address)
    return len(workflow.jobs) + sum(inner)


def _of_the_largest_run(renderer: Renderer, name: str) -> Iterator[str]:
    """Plan a run in which every leg is due. Of the images, only those that legs name are known here."""
    room = Room(renderer, name)
    named = dict.fromkeys(leg.image for leg in room.legs if leg.on_own_image and room.stages_images)
    occasion = Occasion("pull_request", None, True, True, has_secrets=name != "pr-gpu-secrets")
    tasks = Pipeline(name, renderer.repo, settings_of(renderer), occasion).tasks(
        [ImageToBuild(each, 1) for each in named]
    )
    found = due(tasks, {task.label.lower() for task in tasks})
    plan = RunPlan(name, 1, tasks, schedule(name, tasks, found.tasks, found.required))
    return of_a_run.problems(plan)


def _passed_limit(text: str) -> str | None:
    # GitHub turns such a value into one call of format(), which doubles these characters.
    if "${{" in text and len(text) + sum(map(text.count, "'{}")) > _EXPRESSION_CHARACTERS:
        return f"GitHub's limit of {_EXPRESSION_CHARACTERS:,} characters for text that holds ${{{{"
    return "Linux's limit of 128 KiB for one value" if len(text.encode()) > _VALUE_BYTES else None


def _texts(node: Node) -> Iterator[str]:
    if isinstance(node, Noted):
        yield from _texts(node.value)
    elif isinstance(node, str):
        yield node
    elif isinstance(node, Mapping | Sequence):
        for item in node.values() if isinstance(node, Mapping) else node:
            yield from _texts(item)
