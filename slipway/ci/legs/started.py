"""A leg whose command has been started: how to reach its processes on every rank, and how to stop them."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from . import carrier

_PROC = Path("/proc")
_ANSWER_SECONDS = 5
"""How much longer than its command a call of docker or slipway-node may take."""


@dataclass(frozen=True)
class Answer:
    """What a command did on one rank."""

    status: int | None
    """None if it could not be started, or did not end in time."""
    output: str


def ask(argv: Sequence[str], seconds: float) -> Answer:
    """Run a command that may hang. One that is stuck in a driver outlives a kill, so this does not wait for its end."""
    with ExitStack() as files:
        try:
            output = files.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                list(argv), stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            return Answer(None, f"{argv[0]} could not be started: {error.strerror}")
        try:
            status, ending = process.wait(seconds), ""
        except subprocess.TimeoutExpired:
            status, ending = None, f"\nIt did not answer in {seconds:.0f} seconds"
        finally:
            with suppress(OSError):
                process.kill()
        output.seek(0)
        return Answer(status, output.read().decode(errors="replace") + ending)


class Started:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process

    @property
    def has_stacks(self) -> bool:
        """Whether we can read them."""
        return True

    def has_begun(self) -> bool:
        """Whether the command itself runs, so that silence is its own."""
        return True

    def pulse(self) -> object:
        """Return what changes when a rank prints something that the job's log does not show yet."""
        return None

    def records_here(self) -> dict[str, int]:
        """Return the size of each record of tests, by its name. One grows whenever a test starts or ends."""
        with suppress(OSError):  # The command may be removing the folder.
            return {file.stem: file.lstat().st_size for file in carrier.RECORDS.glob("*.jsonl")}
        return {}

    def records_elsewhere(self) -> dict[str, int]:
        """The same, for the other ranks that answer."""
        return {}

    def on_machines(self, argv: list[str], seconds: float) -> list[Answer]:
        """Run a command on each rank's machine, outside any container."""
        return [ask(argv, seconds)]

    def among_processes(self, argv: list[str], seconds: float, program: Path | None) -> list[Answer]:
        """Run dump.sh on each rank, where it can trace the leg's processes. It needs that file of the checkout."""
        raise NotImplementedError

    def stop(self) -> None:
        """Begin to stop every rank. `process` ends once they have."""
        raise NotImplementedError


class StartedOnRunner(Started):
    @property
    def has_stacks(self) -> bool:
        return sys.platform == "linux"

    def among_processes(self, argv: list[str], seconds: float, program: Path | None) -> list[Answer]:
        # Where Yama's ptrace_scope is 1, as on GitHub's runners, only root may trace a process that is not its child.
        can_sudo = not _is_root([]) and _is_root(["sudo", "-n"])
        as_root = ["sudo", "-n", "setsid", "--wait"] if can_sudo else []
        return [ask([*as_root, *argv, *map(str, self._family() or [self.process.pid])], seconds + _ANSWER_SECONDS)]

    def stop(self) -> None:
        if sys.platform == "win32":
            ask(["taskkill", "/F", "/T", "/PID", str(self.process.pid)], _ANSWER_SECONDS)
        else:
            for pid in self._family():
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
        self.process.kill()

    def _family(self) -> list[int]:
        """Return the leg's processes and nobody else's. One whose parent has ended is known by its variables."""
        mark = os.fsencode(f"SLIPWAY_INSIDE={Path.cwd() / carrier.FOLDER}")
        parents = _parents()
        # grep, since reading the variables of a process that is stuck in a driver can hang.
        files = [f"{_PROC}/{pid}/environ" for pid in parents]
        marked = ask(["grep", "-lsxzF", os.fsdecode(mark), os.devnull, *files], 1).output.split()
        found = [self.process.pid, *(int(file.split("/")[-2]) for file in marked if file in files)]
        family = list(dict.fromkeys(pid for pid in found if pid in parents))
        for member in family:
            family += [pid for pid, parent in parents.items() if parent == member and pid not in family]
        return family


def _is_root(prefix: list[str]) -> bool:
    return ask([*prefix, "id", "-u"], _ANSWER_SECONDS).output.split()[-1:] == ["0"]


def _parents() -> dict[int, int]:
    """Return each process's parent. macOS has no /proc, and a slim Linux no ps."""
    parents = {}
    for file in _PROC.glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parents[int(file.parent.name)] = int(file.read_bytes().rpartition(b")")[2].split()[1])
    listed = "" if parents else ask(["ps", "-A", "-o", "pid=", "-o", "ppid="], _ANSWER_SECONDS).output
    return parents | {int(pid): int(parent) for pid, parent in re.findall(r"(?m)^ *(\d+) +(\d+)$", listed)}


class StartedInContainer(Started):
    def __init__(self, process: subprocess.Popen[bytes], name: str) -> None:
        super().__init__(process)
        self._name = name

    def has_begun(self) -> bool:
        argv = ["docker", "container", "inspect", "--format={{.State.Running}}", self._name]
        return "true" in ask(argv, _ANSWER_SECONDS).output.split()

    def among_processes(self, argv: list[str], seconds: float, program: Path | None) -> list[Answer]:
        return [ask(["docker", "exec", "--privileged", "--user=0", self._name, *argv], seconds + _ANSWER_SECONDS)]

    def stop(self) -> None:
        """A self-hosted runner would otherwise be left with the container."""
        self.process.kill()
        ask(["docker", "rm", "--force", self._name], _ANSWER_SECONDS)


class StartedOnPool(Started):
    def __init__(self, process: subprocess.Popen[bytes], nodes: int, heartbeat: Path) -> None:
        super().__init__(process)
        self._nodes, self._heartbeat = nodes, heartbeat

    def has_begun(self) -> bool:
        return self._heartbeat.exists()

    def pulse(self) -> object:
        try:
            return self._heartbeat.stat().st_mtime_ns
        except FileNotFoundError:  # The command has ended. Bringing back its files and saving caches is no silence.
            return time.monotonic()

    def records_elsewhere(self) -> dict[str, int]:
        if self._nodes == 1:
            return {}
        answers = on_every_rank(["sh", "-c", f"wc -c {carrier.RECORDS}/*.jsonl"], _ANSWER_SECONDS)
        said = "\n".join(answer.output for answer in answers[1:])
        return {name: int(size) for size, name in re.findall(r"(?am)^ *(\d{1,15}) \S+/(\w+)\.jsonl$", said)}

    def on_machines(self, argv: list[str], seconds: float) -> list[Answer]:
        return on_every_rank(argv, seconds, "--host")

    def among_processes(self, argv: list[str], seconds: float, program: Path | None) -> list[Answer]:
        return on_every_rank(argv, seconds + _ANSWER_SECONDS, *([f"--send={program}"] if program else []))

    def stop(self) -> None:
        """Interrupted, slipway-node stops every rank and brings back their results."""
        self.process.send_signal(signal.SIGINT)


def on_every_rank(argv: list[str], seconds: float, *options: str) -> list[Answer]:
    told = ask(["slipway-node", "exec", f"--seconds={seconds:.0f}", *options, "--", *argv], seconds + _ANSWER_SECONDS)
    try:
        return [Answer(each["status"], each["output"]) for each in json.loads(told.output)]
    except ValueError:
        return [Answer(None, told.output)]
