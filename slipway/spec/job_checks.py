"""Cross-checks of a repo's `jobs`. GitHub starts no job of a pipeline in which one call is wrong."""

from collections.abc import Iterator

from . import walk
from .evaluation import mistake_in
from .expressions import EMBEDDED, references
from .own_jobs import RESULT, OwnJob
from .problems import Problem
from .repo import Repo

_IN_PLACE_OF = {
    "secrets": "Name the secret in the job's `secrets`",
    "needs": f"For the legs' result, say after: tests, and write {RESULT}",
}


def conditions_have_a_trigger(repo: Repo) -> Iterator[Problem]:
    for name, job in repo.jobs.items():
        path, when = ("jobs", name), set(job.when)
        relies_on = ((*path, "when"),)
        if job.label and "pr" not in when:
            yield Problem((*path, "label"), "only a pull request has labels. Add pr to `when`", relies_on)
        if job.paths and not when & {"pr", "push"}:
            yield Problem((*path, "paths"), "counts only on pr and push, and `when` has neither. Remove it", relies_on)
        if job.after and not (repo.grants or repo.tests or repo.quality):
            yield Problem((*path, "after"), "the repo has no tests. Remove it", (("tests",), ("grants",), ("quality",)))


def inputs_can_be_filled_in(repo: Repo) -> Iterator[Problem]:
    for name, job in repo.jobs.items():
        path = ("jobs", name)
        yield from walk.case_clashes(walk.keys((*path, "with"), job.with_))
        for key, text in job.with_.items():
            for message in _problems_of(text, job):
                yield Problem((*path, "with", key), message, ((*path, "after"),))


def _problems_of(text: str, job: OwnJob) -> Iterator[str]:
    if mistake := mistake_in(text):
        yield mistake
    elif any(RESULT in source for source in EMBEDDED.findall(text)):
        yield f"{RESULT} is not filled in inside an expression. Pass it by itself, and test it in the workflow"
    else:
        for context in dict.fromkeys(word.partition(".")[0] for word in references(text)):
            if context != "github":
                yield f"an input cannot read `{context}`. {_IN_PLACE_OF.get(context, 'It can read `github`')}"
        if RESULT in text and not job.after:
            yield f"{RESULT} is known only once the legs have ended. Say after: tests"


RULES = (walk.in_each_repo(conditions_have_a_trigger, inputs_can_be_filled_in),)
