"""Cross-checks of when legs and the repo's own jobs run."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from . import walk
from .legs import QUALITY, Leg, awaited, by_word, matching_legs, with_their_sources
from .problems import Problem, suggest
from .repo import Repo

_ON_PULL_REQUESTS = {"pr", "pr-docker"}


def conditions_have_a_trigger(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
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
            message = (
                "the repo has no merge queue, so changes would merge without this leg. "
                "Say merge_queue: true in the stack"
            )
            yield Problem((*path, "when"), message, (("merge_queue",),))
        if not leg.required and when == {"release"}:
            yield Problem((*path, "required"), "a release runs only required legs, so this one would never run")


def _pipelines(when: tuple[str, ...]) -> set[str]:
    return {"pr" if trigger == "merge-queue" else trigger for trigger in when}


def _loops(legs: Mapping[str, Leg]) -> set[tuple[str, str]]:
    """Return each pair of a leg and one that it waits for, around loops that share no key under `tests`."""
    graph, pairs = awaited(legs), set[tuple[str, str]]()
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return pairs
        except CycleError as error:
            loop = error.args[1]
        pairs.update(pairwise(reversed(loop)))
        keys = {legs[name].key for name in loop}
        graph = {name: earlier for name, earlier in graph.items() if legs[name].key not in keys}


def _why_it_cannot_wait(repo: Repo, leg: Leg, key: str, name: str, earlier: Mapping[str, Leg]) -> str | None:
    if not earlier and name == QUALITY and key == "after":
        if not repo.quality:
            return "the repo has no `quality` section"
        together = _pipelines(repo.quality.when) & {each.removesuffix("-docker") for each in _pipelines(leg.when)}
        return None if together else "`quality` runs in none of this leg's pipelines. Compare their `when`"
    if not earlier:
        choices = {QUALITY, *repo.tests, *(other.key for other in repo.tests.values())} - {name}
        return f'no leg "{name}".{suggest(name, choices)}'
    if leg.required and not all(other.required for other in earlier.values()):
        return f'"{name}" is not required, but its failure would stop this leg, which is'
    on_pull_requests = "pr" in _pipelines(leg.when)
    needed = with_their_sources(earlier, repo.tests) if key == "downloads" else earlier
    if on_pull_requests and not leg.costly and (costly := sorted(each for each in needed if repo.tests[each].costly)):
        name = name if costly[0] in earlier else costly[0]
        return (
            f'a leg on a standard hosted runner cannot wait for "{name}", which has a `pool` or a `runner`, since a '
            "pull request runs those apart. Give this leg one too, or take pr out of its `when`"
        )
    if key == "downloads":
        has_files = all(other.artifacts for other in earlier.values())
        return None if has_files else f'"{name}" hands on no files. List them in its `artifacts`'
    is_brought = "manual" in leg.when or name in leg.downloads
    if not is_brought and not any(_pipelines(each.when) & _pipelines(leg.when) for each in earlier.values()):
        return f'"{name}" runs in none of this leg\'s pipelines. Compare their `when`'
    return None


def legs_can_wait_as_they_say(repo: Repo) -> Iterator[Problem]:
    meant, loops = by_word(repo.tests), _loops(repo.tests)
    waiting = [(own, ("tests", leg.key), leg) for own, leg in repo.tests.items()]
    # Under `grants` the stack has no legs, and its builds are held against the library's file.
    builds = walk.builds_of(repo) if repo.knows_its_legs else ()
    for own, path, leg in (*waiting, *(("", path, leg) for path, leg in builds)):
        for key, names in (("after", leg.after), ("downloads", leg.downloads)):
            for place, name in walk.items((*path, key), names):
                earlier = matching_legs(name, meant)
                in_turn = any((own, other) in loops for other in earlier)
                message = (
                    f'"{name}" would wait for this leg in turn'
                    if in_turn
                    else _why_it_cannot_wait(repo, leg, key, name, earlier)
                )
                if message:
                    relies_on = (("tests", name), (QUALITY,), ("grants",), (*path, "when"), (*path, "pool"))
                    yield Problem(place, message, relies_on)


def releases_exist(repo: Repo) -> Iterator[Problem]:
    if repo.release:
        return
    relies_on = (("release",),)
    for name, job in repo.jobs.items():
        if job.when == ("released",):
            yield Problem(("jobs", name, "when"), "this job would never run: the repo has no `release`", relies_on)
    if repo.quality and repo.quality.when == ("release",):
        yield Problem(("quality", "when"), "lint would never run: the repo has no `release`", relies_on)


LIBRARY_RULES = (conditions_have_a_trigger, legs_can_wait_as_they_say, releases_exist)
