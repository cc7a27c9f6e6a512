"""Cross-checks of a leg's `before` and `finally`. GitHub would find these mistakes only once the job has its runner."""

import re
from collections.abc import Iterator

from . import walk
from .evaluation import mistake_in
from .expressions import references
from .hooks import Step
from .legs import Leg, with_their_sources
from .problems import KeyPath, Problem
from .repo import Repo
from .runs_on import system_of

_CONTEXTS = ("github", "runner", "job", "env", "steps", "secrets")
_IN_PLACE_OF = {
    "matrix": "For a value of the leg's matrix, write {KEY}",
    "vars": "Put the value in the leg's `env`",
    "inputs": "A manual run's variables are in `env`",
    "needs": "To get another leg's files, name it in `downloads`",
}
_BY_AN_AUTHOR = re.compile(r"github(\.head_ref|\.event(\..*)?)?")
_FIXED = re.compile(r".*\.(number|sha|id|action|draft)|github\.event\.repository\.(name|full_name|default_branch)")
_MOVING = re.compile(
    r"github\.(head_ref|event\.pull_request\.head\.(ref|label))|refs/pull/|SLIPWAY_BRANCH|GITHUB_HEAD_REF"
)


def _steps(repo: Repo) -> Iterator[tuple[KeyPath, Leg, Step]]:
    for path, leg in walk.legs_of(repo):
        for key, steps in leg.hooks.items():
            yield from (((*path, key, index), leg, step) for index, step in enumerate(steps))


def _texts(path: KeyPath, step: Step) -> Iterator[tuple[KeyPath, str]]:
    for key, value in step.as_in_an_action.items():
        if isinstance(value, dict):
            yield from (((*path, key, name), text) for name, text in value.items())
        elif isinstance(value, str):
            yield (*path, key), value


def steps_do_one_thing(repo: Repo) -> Iterator[Problem]:
    for path, _, step in _steps(repo):
        if bool(step.uses) == bool(step.run):
            yield Problem(path, "a step has either `uses` or `run`")
            continue
        others = ("shell", "working-directory") if step.uses else ("with",)
        for key in step.model_dump(exclude_unset=True).keys() & others:
            yield Problem((*path, key), f"is not for a step with `{'uses' if step.uses else 'run'}`. Remove it")


def containers_run_on_linux(repo: Repo) -> Iterator[Problem]:
    for path, leg, step in _steps(repo):
        if (step.uses or "").startswith("docker://") and not step.if_ and (system := system_of(leg.runner)) != "Linux":
            yield Problem((*path, "uses"), f"a {system} runner runs no containers. Say if: runner.os == 'Linux'")


def steps_know_each_other(repo: Repo) -> Iterator[Problem]:
    """Each hook is an action of its own, which sees only its own steps."""
    for path, leg in walk.legs_of(repo):
        for key, steps in leg.hooks.items():
            ids: set[str] = set()
            for index, step in enumerate(steps):
                for place, text in _texts((*path, key, index), step):
                    for word in references(text, is_a_condition=place[-1] == "if"):
                        if word.startswith("steps.") and (id := word.split(".")[1]) not in {*ids, "*"}:
                            advice = "Between `before` and `finally`, pass values in $GITHUB_ENV"
                            yield Problem(place, f'no earlier step of `{key}` has the id "{id}". {advice}')
                if step.id and step.id.lower() in ids:
                    yield Problem((*path, key, index, "id"), f'an earlier step has the id "{step.id}" too')
                ids.add((step.id or "").lower())


def expressions_can_be_filled_in(repo: Repo) -> Iterator[Problem]:
    for path, leg, step in _steps(repo):
        for place, text in _texts(path, step):
            if mistake := mistake_in(text, is_a_condition=(is_a_condition := place == (*path, "if"))):
                yield Problem(place, mistake)
                continue
            for word in references(text, is_a_condition=is_a_condition):
                if message := _why_not(word, leg, in_a_script=place == (*path, "run")):
                    yield Problem(place, message, ((*path[:-2], "secrets"),))


def _why_not(reference: str, leg: Leg, *, in_a_script: bool) -> str | None:
    context, _, name = reference.partition(".")
    if context not in _CONTEXTS:
        return f"a step cannot read `{context}`. " + _IN_PLACE_OF.get(context, f"It has {', '.join(_CONTEXTS)}")
    if context == "secrets" and name.upper() not in ("GITHUB_TOKEN", *map(str.upper, leg.secrets)):
        return f"a step gets only the leg's `secrets`, each by its name. Add {name.upper() or 'those'} there"
    if in_a_script and _BY_AN_AUTHOR.fullmatch(reference) and not _FIXED.fullmatch(reference):
        return f"{reference} holds what a pull request's author typed, which the shell would run. Pass it in `env`"
    return None


def the_tested_commit_stays(repo: Repo) -> Iterator[Problem]:
    approved = {
        ("tests", repo.tests[name].key) for name in with_their_sources(repo.legs_for_approved_forks, repo.tests)
    }
    for path, _, step in _steps(repo):
        is_a_checkout = (step.uses or "").lower().startswith("actions/checkout@")
        if is_a_checkout and step.with_.get("path", "").strip("./") == "":
            message = (
                "would replace the commit under test, which is checked out already, with its history. Remove this "
                "step, or give it a `path`. The stack's `checkout` fetches submodules and LFS files"
            )
            yield Problem((*path, "uses"), message)
        for place, text in _texts(path, step) if path[:2] in approved else ():
            if place[-1] != "if" and _MOVING.search(text):
                message = "names a fork's branch, which can move after the approval. Use $SLIPWAY_COMMIT"
                yield Problem(place, f"{message}, or github.event.pull_request.head.sha")


def forks_cannot_restore_what_a_secret_fetched(repo: Repo) -> Iterator[Problem]:
    for path, leg, step in _steps(repo):
        if (leg.secrets or repo.checkout.token) and re.match(r"(?i)actions/cache(/save)?@", step.uses or ""):
            message = "would let any fork restore what a secret fetched. Use the leg's `cache`, which is encrypted"
            yield Problem((*path, "uses"), message)


LIBRARY_RULES = (
    steps_do_one_thing,
    containers_run_on_linux,
    steps_know_each_other,
    expressions_can_be_filled_in,
    the_tested_commit_stays,
    forks_cannot_restore_what_a_secret_fetched,
)
