"""What a leg's command is given: its shell, its variables and its secrets."""

import json
import os
import re
import shlex
import sys
from collections.abc import Container, Mapping

from ..job import StepError, event, lines, tell
from ..settings import Settings

HOW_TO_REPEAT = "To run this in your own checkout:"
_BASH_IF_THERE = 'command -v bash >/dev/null && exec bash -eo pipefail -c "$0"; exec sh -ec "$0"'
OURS = ("INPUTS", "LEG_DEFINITION", "LEG_PYTHON", "LEG_SECRETS", "BUILD_SECRETS")


def script(workdir: str, preparation: list[str], command: str) -> str:
    """Return these lines and then the leg's command. An image's entrypoint may have changed the directory."""
    return "\n".join([f"cd {shlex.quote(workdir)}", *preparation, command])


def followed_by(command: str, afterwards: list[str]) -> str:
    """Return a command that runs these lines however this one ends, and keeps its status."""
    if not afterwards:
        return command
    apart = ["set +e", f"(set -e; eval {shlex.quote(command)})", "slipway_status=$?", "set -e"]
    return "\n".join([*apart, *afterwards, 'exit "$slipway_status"'])


def in_any_image(script: str) -> list[str]:
    """Return the command line that runs a script, with bash if there is one."""
    return ["sh", "-c", _BASH_IF_THERE, script]


def variables(own: Mapping[str, str]) -> list[str]:
    """Return the lines that set the leg's variables."""
    values = {"CI": "true", **about_the_run(), **own}
    return [f"export {name}={shlex.quote(value)}" for name, value in values.items()]


def environment() -> dict[str, str]:
    """Return the job's environment without the step's own variables, which are no business of a command."""
    spelling = dict[str, str]()
    if sys.platform == "win32":
        import nt

        spelling = {name.upper(): name for name in nt.environ}  # Python has them in capitals, and bash minds the case.
    return {spelling.get(name, name): value for name, value in os.environ.items() if name not in OURS}


def secrets(named: Container[str] | None) -> dict[str, str]:
    """Return the secrets in LEG_SECRETS that are named, or all. An empty one was withheld, and is left out."""
    pairs = (line.partition("=") for line in lines("LEG_SECRETS"))
    try:
        found = {name: value for name, _, encoded in pairs if (value := json.loads(encoded.strip() or "null"))}
        parts = [line for value in found.values() for line in value.splitlines()]
    except (ValueError, AttributeError):
        raise StepError("Each line of LEG_SECRETS must be NAME=<JSON string>. Write a secret with toJSON.") from None
    for part in filter(str.strip, parts):
        tell("add-mask", part)
    return {name: value for name, value in found.items() if named is None or name in named}


def about_the_run() -> dict[str, str]:
    payload = event()
    ref, commit, number = os.environ.get("GITHUB_REF", ""), os.environ.get("GITHUB_SHA", ""), ""
    if pull := payload.get("pull_request"):
        ref, commit, number = f"refs/heads/{pull['head']['ref']}", pull["head"]["sha"], str(pull["number"])
    elif group := payload.get("merge_group"):
        # Only the name of the queue's branch tells which pull request it is for.
        ref, number = group["base_ref"], "".join(re.findall(r"/pr-(\d+)-\w+$", group["head_ref"]))
    return {
        "SLIPWAY_EVENT": os.environ.get("GITHUB_EVENT_NAME", ""),
        "SLIPWAY_BRANCH": ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else "",
        "SLIPWAY_COMMIT": commit,
        "SLIPWAY_PR": number,
    }


def say_how_to_repeat(name: str, settings: Settings) -> None:
    print(f"\n{HOW_TO_REPEAT}\n  slipway run {name}")
    print(f"If you lack that command:\n  pipx install git+https://github.com/{settings.tools}\n", flush=True)
