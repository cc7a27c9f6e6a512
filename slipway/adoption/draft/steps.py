"""Turns the `env` and the steps of one run of a job into a leg's `env`, `secrets`, `run` and hooks."""

import math
import posixpath
import re
import shlex
from collections.abc import Iterator

from slipway.spec.evaluation import text

from . import actions, hooks, shell
from .actions import Setup
from .layout import commands_among, verdict_of
from .source import LeftOutError, Map, as_list, as_map, refuse_other_keys
from .values import USUAL_RUN, Variable, Verdict

_KEYS = {"name", "id", "if", "run", "uses", "with", "env", "shell", "working-directory"}
_KEYS |= {"continue-on-error", "timeout-minutes"}
_PUBLISHES = re.compile(
    r"(?m)^[^#\n]*?\b(git push|docker push|gh-deploy|gh release (create|upload)|twine upload"
    r"|(uv|poetry|hatch|flit|pdm|npm) publish)\b(?!.*--dry-run)"
)
_PYTHONS_FOLDER = re.compile(r"(?m)(\brm .*?)(/opt/hostedtoolcache(/\*?)?(?![/\w])|\$\{?AGENT_TOOLSDIRECTORY\}?)")
_OF_THE_JOB = re.compile(r"\b(?:GITHUB|RUNNER)_[A-Z_]+\b")


def title(step: Map) -> str:
    """Return what a person would look for in the workflow."""
    named = text(step.get("name") or step.get("uses") or step.get("run")).strip()
    return named.partition("\n")[0][:60]


class Steps:
    def __init__(self, setup: Setup, defaults: Map) -> None:
        self.setup, self.values, self.notes, self._defaults = setup, setup.values, setup.notes, defaults
        self.env: dict[str, str] = {}
        self.taken: set[int] = set()
        """The steps that this run does, or that are known to be of no use to it."""
        self.hooks: dict[str, list[Map]] = {"before": [], "finally": []}
        self._shared_env: Map = {}
        self._exports: dict[str, str] = {}
        self._blocks: list[str] = []
        self._scripts: list[str] = []
        """Each step's text, with that of the repo's shell scripts that it names."""

    def set_env(self, env: Map) -> None:
        for name, value in env.items():
            pieces = self.values.pieces(value)
            if not any(isinstance(piece, Variable) for piece in pieces):
                self.values.env[name] = self.values.filled("".join(map(str, pieces)))
                self.env[name] = self.values.hole(name, self.values.env[name])
            elif not name.isidentifier():
                raise LeftOutError(f"A shell cannot set the variable {name}.")
            else:
                self.values.unknown_env.append(name)
                self._shared_env[name] = value
                if pieces != [Variable(name)]:
                    self._exports[name] = f"export {name}={self.values.word(name, pieces)}"

    def add_all(self, steps: object) -> None:
        reasons, of_the_job = [], set(self.values.secrets)
        written = [as_map(each, "A step") for each in as_list(steps)]
        given = [self._with_defaults(step) if "run" in step else step for step in written]
        commands = commands_among(given, self.setup)
        for index, step in enumerate(given):
            try:
                if self._add(step, "" if index in commands else "before" if index < commands.start else "finally"):
                    self.taken.add(index)
            except LeftOutError as error:
                reasons += [f'Step "{title(step)}": {reason}' for reason in error.args]
        if reasons:
            raise LeftOutError(*reasons)
        if of_a_step := sorted({*self.values.secrets} - of_the_job):
            self.notes.changed.append(f"Every step can now read {', '.join(of_a_step)}.")

    def command(self) -> str:
        if not (self.setup.has_checkout and (self._scripts or self.hooks["before"])):
            raise LeftOutError("It runs no command on a checkout of the repo.")
        if not self._scripts:
            self.notes.changed.append("All its work is in `before`, so its `run` does nothing.")
            return "true"
        if self.hooks["finally"] and "pass_on" in self._blocks:
            self.notes.missing.append("What its commands write to GITHUB_ENV or GITHUB_PATH does not reach `finally`.")
        if twice := sorted(self._exports.keys() & self.values.secrets):
            raise LeftOutError(f"{twice[0]} is both a secret and a variable with another value.")
        blocks = [*self._exports.values(), *self._blocks]
        named = {*_OF_THE_JOB.findall(self.values.filled("\n".join([*blocks, *self._scripts])))}
        lacking = named - {*shell.STAND_INS, *self.env, *self._exports, "GITHUB_STEP_SUMMARY", "GITHUB_TOKEN"}
        if lacking and self.setup.in_container:
            raise LeftOutError(f"It reads {', '.join(sorted(lacking))}, which a leg's container does not get.")
        stand_ins = dict.fromkeys(lines for name, lines in shell.STAND_INS.items() if name in named)
        return "\n".join([*stand_ins, *blocks]) + "\n"

    def _with_defaults(self, step: Map) -> Map:
        """Jobs free their disk of the folder that the leg's Python is in by then."""
        script = text(step["run"])
        spared = script if self.setup.in_container else _PYTHONS_FOLDER.sub(r"\1/opt/hostedtoolcache/CodeQL", script)
        if spared != script:
            self.notes.changed.append("Of the tool cache, which holds the leg's Python, only CodeQL is deleted.")
        return self._defaults | step | {"run": spared}

    def _add(self, step: Map, hook: str) -> bool:
        """`hook` is where the step would stay a step. It is empty among the commands."""
        refuse_other_keys(step, _KEYS, "It")
        is_an_action = "uses" in step and not actions.is_built_in(step, self.setup)
        if is_an_action and actions.tests_nothing(step):
            secrets = list(self.values.secrets)
            try:
                return self._add_hook(step, hook)
            except LeftOutError as error:
                self.values.secrets = secrets
                self.notes.changed.append(f'Step "{title(step)}" is dropped, since it tests nothing. {error}')
                return True
        if (is_an_action and (hook or actions.name_of(step) != actions.PRE_COMMIT)) or (hook and "uses" not in step):
            return self._add_hook(step, hook)
        verdict = self._condition(step)
        if verdict.after_a_failure and "uses" not in step:
            self.notes.changed.append(f'Step "{title(step)}" no longer runs after a failure, which ends the leg.')
        # A leg uploads its files whatever its result.
        if verdict.if_all_is_well or (verdict.after_a_failure and "upload-artifact" in text(step.get("uses"))):
            self._do(step)
        return any(verdict)

    def _condition(self, step: Map) -> Verdict:
        with self.values.of_step(as_map(step.get("env"), "`env`")):
            verdict = self.values.condition(step.get("if"))
        if verdict.is_guessed:
            notes, does = (self.notes.changed, "runs") if verdict.if_all_is_well else (self.notes.missing, "is skipped")
            notes.append(f'Step "{title(step)}" {does}, as for {USUAL_RUN}. Its `if` is: {text(step["if"])}')
        return verdict

    def _add_hook(self, step: Map, hook: str) -> bool:
        verdict = verdict_of(step, self.values)
        is_left_to_the_run = (not verdict or verdict.is_guessed) and hooks.is_for_the_run(step.get("if"))
        verdict = None if is_left_to_the_run else self._condition(step)
        if verdict and not any(verdict[:2]):
            return verdict.is_guessed
        if "uses" in step:
            actions.refuse_one_that_writes(step, as_map(step.get("with"), "`with`"))
        if not hook or (self.setup.in_container and hook == "before"):
            place = "in its container" if self.setup.in_container else "between its commands"
            raise LeftOutError(f"It uses the action {text(step['uses']).partition('@')[0]} {place}.")
        if self.setup.in_container and not actions.tests_nothing(step):
            self.notes.missing.append(f'Step "{title(step)}" now runs outside the container.')
        if "uses" not in step:
            step = {"shell": "pwsh" if self.setup.system == "Windows" else "bash -e {0}"} | step
            if re.search(r"(?i)github\.token|secrets\.github_token", str(step)):
                raise LeftOutError("Its command uses the job's GitHub token, which can only read in a leg.")
        written = hooks.hook(step, self._shared_env, self.setup)
        self._note_variables(self._checked(text(written.get("run")), text(written.get("working-directory"))))
        if condition := hooks.condition(step, verdict, is_last=hook == "finally"):
            written = {"if": condition} | written
        if "timeout-minutes" in step:
            self.notes.changed.append(f'Step "{title(step)}" loses its timeout-minutes.')
        self.values.unknown_env += ["?"] if "uses" in step else []  # An action can set any variable.
        self.hooks[hook].append(written)
        return True

    def _do(self, step: Map) -> None:
        given = as_map(step.get("with"), "`with`")
        if "uses" not in step:
            self._run(step)
        elif actions.name_of(step) == actions.PRE_COMMIT:
            refuse_other_keys(given, {"extra_args"}, "It")
            self._run(step | {"run": actions.pre_commit_script(given), "shell": "bash"})
        else:
            had = (self.setup.has_checkout, self.setup.python)
            with self.values.of_step(step.get("env") or {}):
                self._blocks += actions.stand_in(step, given, self.setup)
            if options := sorted(step.keys() & {"env", "continue-on-error", "timeout-minutes"}):
                self.notes.changed.append(f'Step "{title(step)}" loses its {" and ".join(options)}.')
            if (self._scripts or self.hooks["before"]) and had != (self.setup.has_checkout, self.setup.python):
                self.notes.changed.append(f'"{title(step)}" now comes before the steps that were above it.')

    def _run(self, step: Map) -> None:
        with self.values.of_step(step.get("env") or {}):
            command = self._command(step)
        for name, value in (step.get("env") or {}).items():
            if (pieces := self.values.pieces(value)) != [Variable(name)]:
                command.env.append(f"{shlex.quote(name)}={self.values.word(name, pieces)}")
        script = self._checked(command.script, command.folder)
        self._scripts.append(script)
        name = f"# {' '.join(title(step).split())}\n" if step.get("name") and "${{" not in title(step) else ""
        self._blocks.append(name + command.text(self.values))
        if re.search(r"GITHUB_(ENV|PATH)\b", script):
            if re.search(r"""(echo|printf) +["']?\w+<<""", script):
                raise LeftOutError("It passes on a value of several lines.")
            self._blocks.append("pass_on")
        self._note_variables(script)

    def _checked(self, script: str, folder: str) -> str:
        """Return the script with those of the repo that it names."""
        script = self.values.filled(script)
        if found := _PUBLISHES.search(script):
            raise LeftOutError(f"It publishes, with `{found[1]}`.")
        return "\n".join([script, *self._files_named_in(script, self.values.filled(folder))])

    def _note_variables(self, script: str) -> None:
        for line in re.findall(r".*GITHUB_ENV\b.*", script):
            named = re.fullmatch(r"""\s*echo +["']?(\w+)=[^;&|]*""", line)
            self.values.unknown_env.append(named[1] if named else "*")

    def _files_named_in(self, script: str, folder: str) -> Iterator[str]:
        for word in re.findall(r"[\w./-]+\.(?:ba)?sh\b", script):
            if not (path := posixpath.normpath(posixpath.join(folder, word))).startswith(("/", "..")):
                yield self.setup.library.read(path) or ""

    def _command(self, step: Map) -> shell.Command:
        values = self.values
        line = shell.command_line(text(values.plain(step.get("shell"))), in_container=self.setup.in_container)
        script = values.script(step.get("run"), is_shell=bool(re.match(r"\S*\b(ba)?sh ", line)))
        folder = values.word("folder", values.pieces(step.get("working-directory") or "."))
        seconds = 60 * minutes(values.plain(step.get("timeout-minutes")))
        if seconds and self.setup.system != "Linux":  # Only Linux has the program `timeout`.
            seconds = 0
            self.notes.changed.append(f'Step "{title(step)}" loses its timeout-minutes.')
        if self.setup.system == "Windows" and not step.get("shell"):
            self.notes.changed.append("On Windows, its plain commands run in bash, in place of PowerShell.")
        return shell.Command(
            script,
            line,
            folder="" if values.filled(folder) in (".", "./", "''") else folder,
            seconds=seconds,
            may_fail=is_true(values.plain(step.get("continue-on-error"))),
        )


def minutes(value: object) -> int:
    """Return 0 for no limit."""
    try:
        return math.ceil(float(text(value) or 0))
    except (ValueError, OverflowError):
        raise LeftOutError("Its `timeout-minutes` is not a number.") from None


def is_true(value: object) -> bool:
    return text(value) == "true"
