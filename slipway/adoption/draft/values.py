"""Works out the `${{ }}` of one run of a job: one occasion, and one entry of its matrix."""

import re
import shlex
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, NamedTuple

from slipway.spec.evaluation import (
    InvalidWorkflowError,
    Partial,
    UnknownValueError,
    evaluate,
    holds,
    text,
)
from slipway.spec.expressions import EMBEDDED

from .source import LeftOutError, Map

UNTOLD = uuid.uuid4().hex
"""Stands for text that differs from run to run. A condition may compare it, and no value may hold it."""
USUAL_RUN = "a person's ready, unlabelled pull request from this repo, or a push to the default branch"
HOLE = re.compile(rf"{UNTOLD}<([\w-]+)>")
"""Where a value goes that may differ between the entries of a matrix."""

_IN_VARIABLES = {"github.workspace", "github.sha", "github.run_id", "github.run_number", "github.run_attempt"}
_IN_VARIABLES |= {"runner.temp"}
_TOKEN = ("github.token", "secrets.github_token")
# Shell text after which a variable is expanded: no single quote is open, and no here-document has begun.
_EXPANDS = re.compile(r"""(?s)(?:\\.|(?<!\S)#[^\n]*+|'[^']*+'|"(?:\\.|[^"\\])*+(?:"|\Z)|(?!<<)[^'"\\])*+""")


class Variable(NamedTuple):
    """A value that the leg's shell has in this variable."""

    name: str

    def __str__(self) -> str:
        return f"${{{self.name}}}"


class Verdict(NamedTuple):
    if_all_is_well: bool
    after_a_failure: bool
    is_guessed: bool


class Values:
    def __init__(self, github: Partial, usual: Partial, matrix: Map, inputs: Map) -> None:
        self.env: dict[str, str] = {}
        self.unknown_env: list[str] = []
        """The variables whose values only the leg's shell has. `*` is all, and `?` all that are not in `env`."""
        self._of_step: dict[str, str | None] = {}
        self.secrets: list[str] = []
        self.holes: dict[str, str] = {}
        self.contexts: Map = {name: Partial(name) for name in ("secrets", "vars", "needs", "steps", "job", "strategy")}
        self.contexts |= {
            "github": github,
            "matrix": matrix,
            "inputs": inputs,
            "runner": Partial("runner", {"os": "Linux"}),
        }
        self._usual = usual

    @contextmanager
    def of_step(self, env: Map) -> Iterator[None]:
        """Let expressions see a step's own variables too."""
        own: dict[str, str | None] = dict.fromkeys(env)
        for name, value in env.items():
            with suppress(LeftOutError):
                own[name] = text(self.plain(value))
        self._of_step = own
        try:
            yield
        finally:
            self._of_step = {}

    def plain(self, value: object) -> Any:
        with self._evaluating(value):
            result = evaluate(value, self.contexts | {"env": self.env | self._of_step})
            if UNTOLD in repr(result) or isinstance(result, Partial):
                raise UnknownValueError(text(value))
            return result

    def condition(self, source: object) -> Verdict:
        def ask(github: Partial, has_failed: bool) -> bool:
            status = {"success": lambda: not has_failed, "failure": lambda: has_failed}
            more = {
                "always": lambda: True,
                "cancelled": lambda: False,
                "env": self.env | self._of_step,
                "github": github,
            }
            return holds(True if source is None else source, self.contexts | status | more)

        with self._evaluating(source):
            try:
                return Verdict(ask(self.contexts["github"], False), ask(self.contexts["github"], True), False)
            except UnknownValueError:
                return Verdict(ask(self._usual, False), ask(self._usual, True), True)

    def pieces(self, value: object) -> list[str | Variable]:
        """Return the text as it was typed, between holes for its expressions' values, and variables."""
        parts = EMBEDDED.split(text(value))
        return [self._piece(part.strip()) if index % 2 else part for index, part in enumerate(parts) if part]

    def word(self, name: str, pieces: list[str | Variable]) -> str:
        """Return one word of shell. `name` is for the hole, if the word differs between a matrix's entries."""
        word = ""
        for kind, run in groupby(pieces, type):
            if kind is Variable:
                word += "".join(f'"{each}"' for each in run)
            else:
                word += shlex.quote(self.filled("".join(map(str, run))))
        return self.hole(name, word or "''")

    def script(self, source: object, *, is_shell: bool) -> str:
        script = ""
        for piece in self.pieces(source):
            if isinstance(piece, Variable) and not (is_shell and _EXPANDS.fullmatch(self.filled(script))):
                raise LeftOutError(f"It needs {piece.name} where the shell would not expand a variable.")
            script += str(piece)
        return script

    def hole(self, name: str, value: str) -> str:
        name = re.sub(r"(?a)[^\w-]+|^(?=[\d-])", "_", name.lower())
        while self.holes.setdefault(name, value) != value or name in ("include", "exclude"):
            name += "_"
        return f"{UNTOLD}<{name}>"

    def filled(self, template: str) -> str:
        return HOLE.sub(lambda found: self.holes[found[1]], template)

    def _piece(self, expression: str) -> str | Variable:
        context, _, name = expression.partition(".")
        if expression.lower() in _TOKEN:
            raise LeftOutError("Its command uses the job's GitHub token, which a leg's does not get.")
        if context == "secrets" and name.isidentifier():
            self.secrets.append(name.upper())
            return Variable(name.upper())
        if expression in _IN_VARIABLES:
            return Variable(f"{context}_{name}".upper())
        if context == "env" and name.isidentifier() and self._is_unknown(name):
            return Variable(name)
        named = re.search(r"(?:matrix|env)\.([\w.-]+)", expression)
        return self.hole(named[1] if named else "value", text(self.plain(f"${{{{ {expression} }}}}")))

    def _is_unknown(self, name: str) -> bool:
        if name in self._of_step:
            return self._of_step[name] is None
        return bool({name, "*", *([] if name in self.env else ["?"])} & {*self.unknown_env})

    @contextmanager
    def _evaluating(self, source: object) -> Iterator[None]:
        try:
            for name in re.findall(r"\benv(?:\.|\[')(\w+)", str(source)):
                if self._is_unknown(name):
                    raise UnknownValueError(f"env.{name}")
            yield
        except UnknownValueError as error:
            raise LeftOutError(f"It depends on `{error}`, which only a run can tell.") from None
        except InvalidWorkflowError as error:
            raise LeftOutError(f"An expression cannot be worked out here. {error}.") from None
