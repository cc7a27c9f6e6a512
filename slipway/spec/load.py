"""Loads a stack from its project folder."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .fields import SLUG
from .folder import Folder
from .problems import LocatedProblem, Problem, SpecError
from .reader import Node
from .salvage import explain_nulls
from .stack import Stack, StackFile
from .validation import UNKNOWN_OWNER, validate


@dataclass(frozen=True)
class Source:
    """A stack with the tree that it came from, so that a later check can name a line too."""

    stack: Stack
    """Whole only if there are no problems."""
    tree: Node
    problems: tuple[LocatedProblem, ...]

    @property
    def has_owner(self) -> bool:
        """False if the `github` section is invalid, so that the repos' full names are unknown."""
        return self.stack.github.owner != UNKNOWN_OWNER

    def trace(self, problems: Iterable[Problem]) -> list[LocatedProblem]:
        return _trace(self.tree, problems)


def _trace(tree: Node, problems: Iterable[Problem]) -> list[LocatedProblem]:
    return [tree.locate(problem.path).say(problem.message, problem.path) for problem in problems]


def read_stack(folder: Folder, name: str) -> Source:
    """Raises SpecError only if the files cannot be read at all."""
    located: list[LocatedProblem] = []
    try:
        tree = folder.resolve(name, located)
    except SpecError as error:
        raise SpecError([*located, *error.problems]) from None
    if not re.fullmatch(SLUG, name):
        message = "a stack's name goes into AWS names. Rename the file to at most 24 lower-case letters, digits and -"
        located.append(tree.place.say(message))
    data = tree.plain()
    assert isinstance(data, dict)
    stack, problems = validate(name, data)
    problems += explain_nulls(StackFile, tree.idle_nulls())
    return Source(stack, tree, (*located, *_trace(tree, problems)))


def load_stack(project: Path, name: str) -> Stack:
    """Return the stack, or a SpecError with every problem in it."""
    source = read_stack(Folder(project), name)
    if source.problems:
        raise SpecError(source.problems)
    return source.stack
