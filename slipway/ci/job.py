"""What the commands share: their inputs, outputs and failures as steps of a GitHub Actions job."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


class StepError(Exception):
    """Fails the step with this message, and no traceback."""


def start(main: Callable[[], None]) -> None:
    try:
        main()
    except StepError as error:
        for line in str(error).splitlines():
            tell("error", line)
        sys.exit(1)


def setting(name: str) -> str:
    """Return an environment variable that the step must set."""
    if not (value := os.environ.get(name)):
        raise StepError(f"{name} is empty. If it comes from an Actions variable, deploy the stack again.")
    return value


def inputs() -> dict[str, Any]:
    """Return the inputs of the reusable workflow that this step is in."""
    return dict(json.loads(setting("INPUTS")))


def event() -> dict[str, Any]:
    """Return the payload of the event that started this run."""
    return dict(json.loads(Path(path).read_bytes())) if (path := os.environ.get("GITHUB_EVENT_PATH")) else {}


def temporary(*names: str) -> Path:
    """Return a path in the folder that the runner empties for each job."""
    return Path(setting("RUNNER_TEMP"), *names)


def lines(name: str) -> list[str]:
    """Return the lines of an environment variable that are not empty."""
    return [line for line in os.environ.get(name, "").split("\n") if line]


def tell(command: str, text: str, **properties: str) -> None:
    """Send the runner a workflow command, such as `error` or `add-mask`."""
    pairs = ",".join(f"{name}={_escaped(value, ':,')}" for name, value in properties.items())
    print(f"::{command}{' ' if pairs else ''}{pairs}::{_escaped(text)}", flush=True)


def _escaped(text: str, more: str = "") -> str:
    return text.translate({ord(special): f"%{ord(special):02X}" for special in f"%\r\n{more}"})


def output(name: str, value: str, *, logged: bool = True) -> None:
    _append("GITHUB_OUTPUT", _assignment(name, value), logged and "\n" not in value)


def export(name: str, value: str) -> None:
    """Set a variable for the job's later steps."""
    _append("GITHUB_ENV", _assignment(name, value), logged=False)


def add_path(folders: Sequence[Path]) -> None:
    """Put these folders first on the PATH of the job's later steps."""
    _append("GITHUB_PATH", "\n".join(map(str, reversed(folders))), logged=False)


def _assignment(name: str, value: str) -> str:
    end = uuid.uuid4().hex
    return f"{name}<<{end}\n{value}\n{end}" if "\n" in value else f"{name}={value}"


def mask_proof(text: str) -> str:
    """Return ASCII text as a JSON string of escapes. GitHub drops a job's output that holds any line of a secret."""
    return '"' + "".join(f"\\u{ord(character):04x}" for character in text) + '"'


def summary(markdown: str, *, logged: bool = True) -> None:
    """Text from outside must not be `logged`: the runner would obey any workflow command in it."""
    _append("GITHUB_STEP_SUMMARY", markdown, logged)


def _append(variable: str, text: str, logged: bool = True) -> None:
    if logged:
        print(text, flush=True)
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", newline="") as file:
            file.write(f"{text}\n")


def bash(script: str) -> list[str]:
    """Return the command line that runs a script as a step would.

    On Windows, a command line is short and loses quotes, and a bare `bash` starts WSL's whatever the PATH says.
    """
    (file := temporary(f"slipway-{uuid.uuid4().hex[:12]}.sh")).write_bytes(os.fsencode(f"{script}\n"))
    return [shutil.which("bash") or "bash", "-eo", "pipefail", file.as_posix()]


def run(*argv: str) -> None:
    """Run a command with its output in the log. Without `env`, Windows would drop the variables that are empty."""
    print("$", shlex.join(argv), flush=True)
    if status := subprocess.run(argv, env=os.environ).returncode:
        raise StepError(f"`{' '.join(argv[:3])}` failed with status {status}.")


def read(*argv: str) -> str:
    """Run a command for its output."""
    done = subprocess.run(argv, env=os.environ, capture_output=True, text=True)
    if done.returncode:
        raise StepError(f"`{shlex.join(argv)}` failed: {done.stderr.strip()}")
    return done.stdout
