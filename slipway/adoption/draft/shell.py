"""Joins a job's steps into one command, in which each step still has a shell of its own."""

import re
import shlex
from dataclasses import dataclass, field

from .source import LeftOutError
from .values import Values

_SHELLS = {"bash": "bash -eo pipefail {0}", "sh": "sh -e {0}", "python": "python {0}"}
_SHELL_WORDS = (
    r"\.|alias|builtin|case|cd|command|conda|declare|eval|exec|exit|export|for|function|hash|if|let|mapfile|popd|printf"
    r"|pushd|read|readonly|return|set|shopt|source|time|trap|typeset|ulimit|umask|unset|until|while"
)
_PROGRAM = rf"""(?!({_SHELL_WORDS})(\s|$))[\w./-]+([ \t]+([\w \t./=:,@+*~%\[\]-]|\\\n|'[^'\n]*'|"[^"\n$`\\]*")*+)?"""
_ONLY_PROGRAMS = re.compile(rf"([ \t]*+(#.*|{_PROGRAM})?\n)*+")
"""A script that any shell runs alike, and that leaves that shell as it was."""
_FITS_A_COMMAND = re.compile(r"(?!pwsh|powershell|cmd)[\w ./=-]+ \{0\}[\w ./=-]*")
_OF_POWERSHELL = re.compile(r"(?mi)^\s*([a-z]+-(?-i:[A-Z])|(copy|del|move|md|rd|ren|type)\b)|\.(ps1|bat|cmd)\b|[*~\\]")

PASS_ON = """\
export GITHUB_ENV="$(mktemp)" GITHUB_PATH="$(mktemp)"
pass_on() {  # Gives the later steps what a step wrote to those two files.
  while IFS= read -r line || [ -n "$line" ]; do [ -z "$line" ] || export "$line"; done < "$GITHUB_ENV"
  while IFS= read -r line || [ -n "$line" ]; do [ -z "$line" ] || PATH="$line:$PATH"; done < "$GITHUB_PATH"
  : > "$GITHUB_ENV" > "$GITHUB_PATH"
}"""
STAND_INS = {
    "GITHUB_WORKSPACE": 'export GITHUB_WORKSPACE="${GITHUB_WORKSPACE:-$PWD}"',
    "RUNNER_TEMP": 'export RUNNER_TEMP="${RUNNER_TEMP:-$(mktemp -d)}"',
    "RUNNER_OS": 'export RUNNER_OS="${RUNNER_OS:-Linux}"',
    "GITHUB_OUTPUT": "export GITHUB_OUTPUT=/dev/null",
    "GITHUB_ENV": PASS_ON,
    "GITHUB_PATH": PASS_ON,
}
"""For each variable of a job's, the lines that give it to a leg. A container has none of the runner's."""


@dataclass
class Command:
    """One step. All of its text is shell, and can have holes."""

    script: str
    shell: str
    """A command line, in which {0} is the script's file."""
    env: list[str] = field(default_factory=list)
    folder: str = ""
    seconds: int = 0
    may_fail: bool = False

    def text(self, values: Values) -> str:
        script = self.script.strip("\n") + "\n"
        filled = values.filled(script)
        is_usual = self.shell in ("bash -e {0}", _SHELLS["bash"], _SHELLS["sh"])
        has_options = self.env or self.folder or self.seconds or self.may_fail
        if is_usual and not has_options and _ONLY_PROGRAMS.fullmatch(filled):
            return script[:-1]
        end = "STEP"
        while end in filled.splitlines():
            end += "_"
        # The script is on descriptor 3, so that a program which reads its input does not swallow the rest.
        words = [
            *(["env", *self.env] if self.env else []),
            *(["timeout", str(self.seconds)] if self.seconds else []),
            self.shell.replace("{0}", "/dev/fd/3"),
        ]
        start = f"(cd {self.folder} && {' '.join(words)})" if self.folder else " ".join(words)
        return f"{start} 3<<'{end}'{' || true' if self.may_fail else ''}\n{script}{end}"


def command_line(shell: str, *, in_container: bool) -> str:
    """Return how GitHub starts a step with this `shell`, which is empty by default."""
    line = _SHELLS.get(shell, shell) or ("sh -e {0}" if in_container else "bash -e {0}")
    if not _FITS_A_COMMAND.fullmatch(line):
        raise LeftOutError(f"Its shell is {shlex.quote(shell)}.")
    return line


def fits_a_command(shell: str, script: str, system: str) -> bool:
    """Whether a leg's bash can run this step. On Windows the default is PowerShell, and only bash has /dev/fd."""
    if system != "Windows":
        return not shell or bool(_FITS_A_COMMAND.fullmatch(_SHELLS.get(shell, shell)))
    if shell:
        return shell.split()[:1] == ["bash"]
    return bool(_ONLY_PROGRAMS.fullmatch(f"{script.strip()}\n")) and not _OF_POWERSHELL.search(script)
