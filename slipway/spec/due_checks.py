"""Cross-checks of when legs and the repo's own jobs run."""

from collections.abc import Iterator

from . import walk
from .legs import QUALITY, Leg, named, waits_for
from .problems import Problem, suggest
from .repo import Repo
from .stack import Stack

_ON_PULL_REQUESTS = {"pr", "pr-docker"}


def conditions_have_a_trigger(stack: Stack) -> Iterator[Problem]:
    for path, repo, leg in walk.legs(stack):
        when, relies_on = set(leg.when), ((*path, "when"),)
        if leg.label and not when & _ON_PULL_REQUESTS:
            yield Problem((*path, "label"), "only a pull request has labels. Add pr to `when`", relies_on)
        if leg.paths and not when & {"pr", "push", "merge-queue"}:
            message = "counts only on pr, push and merge-queue, and `when` has none of them. Remove it"
            yield Problem((*path, "paths"), message, relies_on)
        if leg.paths and not when & {"pr", "merge-queue"} and repo.publishing_waits_for(leg):
            message = "with images.publish.push, every push runs the required legs before it publishes. Remove it"
            yield Problem((*path, "paths"), message, relies_on)
        if leg.cron and "daily" not in when:
            yield Problem((*path, "cron"), "is a schedule for the daily pipeline. Add daily to `when`", relies_on)
        if "merge-queue" in when and not repo.merge_queue:
            message = "the repo has no merge queue, so changes would merge without this leg. Say merge_queue: true"
            yield Problem((*path, "when"), message, ((*path[:2], "merge_queue"),))
        if not leg.required and when == {"release"}:
            yield Problem((*path, "required"), "a release runs only required legs, so this one would never run")


def _pipelines(when: tuple[str, ...]) -> set[str]:
    return {"pr" if trigger == "merge-queue" else trigger for trigger in when}


def _why_it_cannot_wait(repo: Repo, leg: Leg, name: str) -> str | None:
    earlier = named(repo.tests, name)
    if not earlier and name == QUALITY:
        if not repo.quality:
            return "the repo has no `quality` section"
        together = _pipelines(repo.quality.when) & {each.removesuffix("-docker") for each in _pipelines(leg.when)}
        return None if together else "`quality` runs in none of this leg's pipelines. Compare their `when`"
    if not earlier:
        choices = {QUALITY, *repo.tests, *(other.key for other in repo.tests.values())}
        return f'no leg "{name}".{suggest(name, choices)}'
    if any(other is leg for each in earlier.values() for other in map(repo.tests.get, waits_for(repo.tests, each))):
        return f'"{name}" would wait for this leg in turn'
    if leg.required and not all(other.required for other in earlier.values()):
        return f'"{name}" is not required, but its failure would stop this leg, which is'
    if not leg.costly and any(other.costly for other in earlier.values()):
        return f'a leg on a standard hosted runner cannot wait for "{name}", which has a `pool` or a `runner`'
    if not any(_pipelines(other.when) & _pipelines(leg.when) for other in earlier.values()):
        return f'"{name}" runs in none of this leg\'s pipelines. Compare their `when`'
    return None


def legs_can_wait_as_they_say(stack: Stack) -> Iterator[Problem]:
    for path, repo, leg in walk.legs(stack):
        for index, name in enumerate(leg.after):
            if message := _why_it_cannot_wait(repo, leg, name):
                relies_on = ((*path[:3], name), (*path[:2], QUALITY), (*path, "when"), (*path, "pool"))
                yield Problem((*path, "after", index), message, relies_on)


def releases_exist(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        if repo.release:
            continue
        relies_on = ((*path, "release"),)
        for name, job in repo.jobs.items():
            if job.when == ("released",):
                message = "this job would never run: the repo has no `release`"
                yield Problem((*path, "jobs", name, "when"), message, relies_on)
        if repo.quality and repo.quality.when == ("release",):
            yield Problem((*path, "quality", "when"), "lint would never run: the repo has no `release`", relies_on)


RULES = (conditions_have_a_trigger, legs_can_wait_as_they_say, releases_exist)
