"""Whenever coverage.py saves its data, this notes where, and keeps each measured file that is outside the checkout.

Such a file may exist only in this container. `measurements` reads both.
"""

import contextlib
import hashlib
import os
import sys
from io import FileIO
from typing import Any


def key(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:20]


def start(folder: str) -> None:
    checkout = os.path.realpath(os.path.join(folder, "../..")) + os.sep
    data_class = sys.modules["coverage.sqldata"].CoverageData
    write = data_class.write

    def keep(name: str, content: bytes) -> None:
        with FileIO(os.path.join(folder, "records", name), "x") as file:
            file.write(content)

    def write_and_keep(data: Any) -> None:
        write(data)
        with contextlib.suppress(Exception):
            for path in data.measured_files():
                if os.path.isabs(path) and not path.startswith(checkout):
                    with contextlib.suppress(OSError), FileIO(path) as source:
                        keep("source-" + key(path), source.readall())
            path = os.path.realpath(data.data_filename())
            if path.startswith(checkout):
                keep("data-" + key(path), os.fsencode(path[len(checkout) :]))

    data_class.write = write_and_keep
