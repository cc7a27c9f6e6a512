"""Takes a dump of a running leg: its processes' stacks, and its GPUs' state, on every rank."""

import shutil
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .. import libraries
from ..job import StepError
from . import carrier
from .started import Answer, Started

T = TypeVar("T")

_SCRIPT = Path(__file__).with_name("dump.sh")
_GPU_FIELDS = "index,name,utilization.gpu,memory.used,memory.total,temperature.gpu"
_GPUS = f"! command -v nvidia-smi >/dev/null || exec nvidia-smi --format=csv --query-gpu={_GPU_FIELDS}"


@dataclass(frozen=True)
class Dump:
    stacks: list[Answer]
    gpus: list[Answer]
    """Both have an answer for each rank."""
    records: dict[str, int]
    """How long each record of tests was. Once one rank is stopped, the others' tests go on, or fail."""
    lacks_py_spy: str = ""
    """Why it could not be had."""


class Dumper:
    def __init__(self) -> None:
        self._py_spy: Future[Path] | None = None

    def fetch(self) -> "Future[Path]":
        """Begin to install py-spy. Nothing calls this for a leg that goes well."""
        self._py_spy = self._py_spy or _in_background(lambda: libraries.linux_program("stacks", "py-spy"))
        return self._py_spy

    def take(self, leg: Started, seconds: float) -> Dump:
        """Whatever hangs or fails here, the rest of the dump is still returned."""
        if not leg.has_stacks:
            return Dump([Answer(None, "stacks can be read only on Linux")], [Answer(0, "")], leg.records_here())
        until = time.monotonic() + seconds
        gpus = _in_background(lambda: leg.on_machines(["sh", "-c", _GPUS], seconds / 2))
        records = _in_background(lambda: leg.records_here() | leg.records_elsewhere())
        try:
            py_spy, why_not = self.put_in_checkout(seconds / 2), ""
        except (StepError, OSError) as error:
            py_spy, why_not = None, str(error)
        seconds = until - time.monotonic()
        argv = ["sh", "-c", _SCRIPT.read_text(), "dump.sh", f"{seconds:.0f}", f"./{py_spy}" if py_spy else "true"]
        return Dump(leg.among_processes(argv, seconds, py_spy), gpus.result(), records.result(), why_not)

    def put_in_checkout(self, seconds: float) -> Path:
        """The leg can write there too, so the folder is a new one, where no link of the leg's is waiting."""
        if not wait([self.fetch()], seconds).done:
            raise StepError("pip did not install it in time.")
        (folder := carrier.FOLDER / f"bin-{uuid.uuid4().hex[:8]}").mkdir(parents=True)
        return Path(shutil.copy(self.fetch().result(), folder))


def _in_background(work: Callable[[], T]) -> "Future[T]":
    """Unlike an executor's thread, this one does not hold up the step's end."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
