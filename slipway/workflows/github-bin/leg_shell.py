"""What a leg's command is given: its shell, its variables and its secrets.

LEG_ENV      a JSON object of environment variables
LEG_SECRETS  one NAME=<JSON string> a line
"""

import json
import os
import re
import shlex
from pathlib import Path

from job import setting, tell

_BASH_IF_THERE = 'command -v bash >/dev/null && exec bash -eo pipefail -c "$0"; exec sh -ec "$0"'


def script(workdir: str, preparation: list[str]) -> list[str]:
    """Return the command line that runs these lines and then the leg's command, in one shell."""
    # An image's entrypoint may have changed the directory.
    return ["sh", "-c", _BASH_IF_THERE, "\n".join([f"cd {shlex.quote(workdir)}", *preparation, setting("COMMAND")])]


def variables() -> list[str]:
    """Return the lines that set the leg's variables."""
    own = json.loads(os.environ.get("LEG_ENV") or "null") or {}
    values = {"CI": "true", **_about_the_run(), **own}
    return [
        *(f"export {name}={shlex.quote(str(value))}" for name, value in values.items()),
        "export PYTEST_ADDOPTS=\"'--junitxml=$PWD/test-results/junit.xml' ${PYTEST_ADDOPTS:-}\"",
    ]


def secrets() -> dict[str, str]:
    """Return the leg's secrets. An empty one is left out: it is another leg's, or this is a fork's run."""
    pairs = (line.partition("=") for line in os.environ.pop("LEG_SECRETS", "").split("\n") if line)
    found = {name: value for name, _, encoded in pairs if (value := json.loads(encoded))}
    for value in found.values():
        for line in filter(str.strip, value.splitlines()):
            tell("add-mask", line)
    return found


def _about_the_run() -> dict[str, str]:
    event = json.loads(Path(path).read_bytes()) if (path := os.environ.get("GITHUB_EVENT_PATH")) else {}
    ref, commit, number = os.environ.get("GITHUB_REF", ""), os.environ.get("GITHUB_SHA", ""), ""
    if pull := event.get("pull_request"):
        ref, commit, number = f"refs/heads/{pull['head']['ref']}", pull["head"]["sha"], str(pull["number"])
    elif group := event.get("merge_group"):
        # Only the name of the queue's branch tells which pull request it is for.
        ref, number = group["base_ref"], "".join(re.findall(r"/pr-(\d+)-\w+$", group["head_ref"]))
    return {
        "SLIPWAY_EVENT": os.environ.get("GITHUB_EVENT_NAME", ""),
        "SLIPWAY_BRANCH": ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else "",
        "SLIPWAY_COMMIT": commit,
        "SLIPWAY_PR": number,
    }
