"""The Plan job: reads the library's file, works out what is due and not yet done, and routes it to the stages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from slipway.spec import Repo
from slipway.spec.image_names import is_reference
from slipway.spec.library import in_checkout, read_library
from slipway.spec.problems import SpecError

from .. import changes
from ..job import StepError, mask_proof, output, setting, tell
from ..settings import Settings
from ..tasks import RunPlan, Task
from . import digests, library_file, limits, losses, occasions
from .due import Due, ancestors, due
from .earlier import Earlier
from .pulls import Pull
from .run_images import RunImages
from .run_tasks import Pipeline, is_whole_run
from .runs import Run
from .stages import IN_STAGES, as_output, routing, schedule


def main() -> None:
    plan, failed = RunPlan(setting("PIPELINE"), Run.this().attempt), list[str]()
    try:
        plan, failed = _plan(plan)
    except (SpecError, StepError) as error:
        plan = replace(plan, problems=str(error).splitlines())
    if too_large := list(limits.problems(plan)):
        plan = replace(plan, tasks=[], stages={}, problems=[*plan.problems, *too_large])
    plan.save()
    output("artifact", f"plan-{plan.id}")
    output("id", mask_proof(plan.id))
    for track in plan.tracks:
        output(track, as_output(routing(plan, track)))
    # With the plan among the failed jobs, "Re-run failed jobs" tries again what failed in another run.
    for problem in (*plan.problems, *failed):
        tell("error", problem, **library_file.place_of(problem))
    if plan.problems or failed:
        raise SystemExit(1)


def _plan(blank: RunPlan) -> tuple[RunPlan, list[str]]:
    """Return the plan, and a sentence for each required task that has failed in another run."""
    settings, pull = Settings.load(), Pull.of_this_run()
    now = pull and Pull.now(pull.number)
    if now and now.is_merged:
        return blank, []
    # Under this event the default branch is checked out, and the legs get the pull request's head.
    tested = pull if setting("GITHUB_EVENT_NAME") == "pull_request_target" else None
    if tested and occasions.has_secrets():
        # The base's file is not read, so that a mistake there cannot block the pull request that mends it.
        print("Nothing is due, because this pull request's legs get their secrets in pr-cpu and pr-gpu.")
        return blank, []
    if tested:
        changes.fetch(tested.head)
    elif pull and now and now.is_open and changes.is_merged_into_another_base(pull.base):
        raise StepError(
            f"GitHub still merges this pull request into its old base. Push a commit, to test it on {pull.base}."
        )
    data = library_file.of_the_base(tested) if tested else in_checkout()
    repo = read_library(data, settings.terms)
    _tell_of_losses(blank.pipeline, repo)
    pipeline = Pipeline(blank.pipeline, repo, settings, occasions.read(blank.pipeline, repo, settings))
    if tested:
        library_file.refuse_a_forks_changes(tested, repo, settings)

    images = RunImages(pipeline, tested.head if tested else setting("GITHUB_SHA"), is_checked_out=not tested)
    tasks, labels = images.tasks(), now.labels if now else frozenset()
    found = due(tasks, labels, is_draft=bool(now and now.is_draft))
    is_draft = len(found.tasks) < len(due(tasks, labels).tasks)
    tasks += pipeline.coverage(found)
    found = due(tasks, labels, is_draft=is_draft)
    problems, stuck = images.problems(found.tasks, data)
    if pull and not pipeline.occasion.has_secrets:
        more, without_a_login = library_file.problems_without_secrets(pull, found, repo, data, settings)
        problems, stuck = problems + more, stuck | without_a_login
    plan = replace(blank, tasks=tasks, problems=problems, images=images.as_data())
    words = ["draft"] if is_draft else []
    if pull and now and (reason := pull.why_nothing_starts(now)):
        print(f"Nothing starts, because {reason}.")
        _output_words(words)
        return plan, []

    earlier = Earlier(pull if found.tasks else None, blank.pipeline)
    starting = _starting(tasks, found, earlier, stuck)
    _output_words([*words, *_other_jobs(pipeline, tasks, starting)])
    _say(tasks, found, starting, earlier)
    if settings.resolves_tags:
        plan = replace(plan, tasks=_with_digests(tasks, starting, repo))
    failed = [
        f"{task.name} has failed already: {result.url} . To try it again, re-run this run's failed jobs."
        for task in found.tasks
        if (result := earlier.failed.get(task.id)) and task.id in found.required and task not in starting
    ]
    stages = schedule(blank.pipeline, tasks, starting, found.required)
    return replace(plan, stages=stages, idle_runs=earlier.idle_runs), failed


def _tell_of_losses(pipeline: str, repo: Repo) -> None:
    for sentence in losses.idle_legs(repo):
        tell("warning", sentence)
    if pipeline == "release" and (obstacles := list(losses.obstacles_to_a_release(repo))):
        raise StepError("\n".join(obstacles))


def _starting(tasks: Sequence[Task], found: Due, earlier: Earlier, stuck: set[str]) -> list[Task]:
    """Return the due tasks that have no result yet, and can get one."""
    # Coverage is cheap, and one of the repo's own jobs may have failed for what was since edited.
    stuck = stuck | {task.id for task in found.tasks if task.id in earlier.failed and task.kind in IN_STAGES}
    before = ancestors(tasks)
    able = [task for task in found.tasks if task.id not in stuck and not before[task.id] & stuck]
    for coverage in (task for task in able if task.kind == "coverage" and task.id not in earlier.passed):
        for task in (task for task in able if task.id in coverage.after):
            earlier.fetch_results(task)
    ids, wanted, downloaded = set[str](), set[str](), set[str]()
    for task in reversed(able):
        if task.id in downloaded:
            earlier.fetch_files(task)
        # A leg or a build takes an image's digest from its own run.
        if task.id not in earlier.passed or (task.kind == "build" and task.id in wanted):
            ids.add(task.id)
            wanted.update(task.wants)
            downloaded.update(task.sources)
    # A job that is told the legs' result is told again when that can change.
    is_tested = any(task.kind != "job" and task.id in ids & found.required for task in able)
    return [task for task in able if task.id in ids or (is_tested and task.definition.get("after"))]


def _other_jobs(pipeline: Pipeline, tasks: Sequence[Task], starting: Sequence[Task]) -> Iterator[str]:
    for number, task in enumerate((task for task in tasks if task.kind == "job"), 1):
        if task in starting:
            yield f"job-{number}"
    yield from (task.id for task in starting if task.kind == "package")
    if is_whole_run(pipeline.repo, pipeline.occasion):
        yield "whole"


def _output_words(words: Sequence[str]) -> None:
    output("due", "".join(f":{word}:" for word in words))


def _with_digests(tasks: Sequence[Task], starting: Sequence[Task], repo: Repo) -> list[Task]:
    resolve = cache(lambda image: digests.pinned(image, may_be_private=repo.has_a_login_for(image)))
    ids = {task.id for task in starting}

    def pinned(task: Task) -> Task:
        image = task.definition.get("image", "")
        return replace(task, definition=task.definition | {"image": resolve(image)}) if is_reference(image) else task

    return [pinned(task) if task.id in ids else task for task in tasks]


def _say(tasks: Sequence[Task], found: Due, starting: Sequence[Task], earlier: Earlier) -> None:
    for task in tasks:
        if task in starting:
            print(f"{task.name} is due.")
        elif task.id in found.reasons:
            print(f"{task.name} is not due, because {found.reasons[task.id]}.")
        elif task.id in earlier.passed:
            print(f"{task.name} has passed already: {earlier.passed[task.id].url}")
