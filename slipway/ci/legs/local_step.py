"""Runs a command of slipway-ci on a developer's machine, and shows its log as GitHub would."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

_MAIN = Path(__file__).parents[1] / "__main__.py"
_WORKFLOW_COMMAND = re.compile(r"::([a-z-]+)(?: (.*?))?::(.*)")
_ADD_MASK = "::add-mask::"
_SHOWN = ("error", "warning", "notice")


def passes(command: str, folder: Path, env: dict[str, str], minutes: float | None = None) -> bool:
    with subprocess.Popen(
        [sys.executable, "-P", "-B", str(_MAIN), command],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    ) as step:
        assert step.stdout
        (log := threading.Thread(target=_show, args=(step.stdout,))).start()
        try:
            with suppress(subprocess.TimeoutExpired):
                step.wait(minutes and minutes * 60)
        finally:
            _end(step)
            log.join()
    return step.returncode == 0


def _end(step: subprocess.Popen[str]) -> None:
    """Interrupt the step if it still runs, so that it removes its container. Then end all that it left running."""
    try:
        step.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            step.wait(60)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(step.pid, signal.SIGKILL)


def _show(lines: Iterable[str]) -> None:
    for line in _readable(lines):
        print(line, flush=True)


def _readable(lines: Iterable[str]) -> Iterator[str]:
    """Obey the workflow commands that mask secrets, put those that say something in words, and drop the others."""
    secrets: list[str] = []
    for raw in (line.removesuffix("\n") for line in lines):
        if raw.startswith(_ADD_MASK):
            secrets = sorted({*secrets, unquote(raw.removeprefix(_ADD_MASK)).strip()} - {""}, key=len, reverse=True)
        elif not (command := _WORKFLOW_COMMAND.fullmatch(line := _masked(raw, secrets))):
            yield line
        elif command[1] in _SHOWN:
            title = "".join(f"{title}: " for title in re.findall("title=([^,]*)", command[2] or ""))
            yield _masked(unquote(f"{command[1].capitalize()}: {title}{command[3]}"), secrets)


def _masked(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return text
