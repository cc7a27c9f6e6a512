"""The record of one run of a test runner: one JSON line for each event, so that a kill loses nothing.

`sessions` reads the files. This must never fail a run: the project's tests may have replaced anything at all.
"""

import binascii
import contextlib
import io
import json
import os
import sys

_INSIDE_A_RUN = "SLIPWAY_INSIDE_PYTEST"
_RANKS = ("NODE_RANK", "RANK", "LOCAL_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID")
_OF_THE_SHELL = ("_", "SHLVL", "OLDPWD")


class Record:
    is_open = False

    @staticmethod
    def is_due() -> bool:
        """A run inside another is either a worker of xdist, whose reports reach the outer one, or part of a test."""
        return not Record.is_open and _INSIDE_A_RUN not in os.environ

    def __init__(self, folder: str) -> None:
        self._file = io.FileIO(os.path.join(folder, "records", os.urandom(8).hex() + ".jsonl"), "a")
        os.chmod(self._file.name, 0o644)
        self._encode = json.JSONEncoder(default=str).encode
        self.checkout = os.path.dirname(os.path.dirname(folder))
        self.rank = [os.environ.get(name, "0") for name in _RANKS]

    def relative(self, path: str) -> str:
        """Return the path from the checkout, with slashes. On Windows, none leads to another drive."""
        try:
            return os.path.relpath(path, self.checkout).replace(os.sep, "/")
        except ValueError:
            return "../" + path.replace(os.sep, "/")

    def begin(self, root: str, **facts: object) -> None:
        variables = sorted(pair for pair in os.environ.items() if pair[0] not in _OF_THE_SHELL)
        self.write(
            root=self.relative(root),
            rank=self.rank,
            python="{}.{}".format(*sys.version_info),
            environment=sys.prefix,
            invocation=binascii.crc32(ascii((sys.argv, variables)).encode()),
            began=os.fstat(self._file.fileno()).st_mtime,
            **facts,
        )
        os.environ[_INSIDE_A_RUN], Record.is_open = "1", True

    def report(self, id: str, when: str, outcome: str, message: str = "", **more: object) -> None:
        self.write(event="report", id=id, when=when, outcome=outcome, message=message, **more)

    def write(self, **event: object) -> None:
        with contextlib.suppress(Exception):
            self._file.write(self._encode(event).encode() + b"\n")

    def close(self) -> None:
        Record.is_open = False
        os.environ.pop(_INSIDE_A_RUN, None)
        with contextlib.suppress(OSError):
            self._file.close()
