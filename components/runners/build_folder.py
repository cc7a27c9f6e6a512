"""Where the program leaves the files that a provider uploads."""

import os
from pathlib import Path

# Relative to the project, so that the state does not hold one admin's home folder.
FOLDER = Path(".slipway")


def write(name: str, content: bytes) -> Path:
    """Write the file in one step, since another preview may be reading it."""
    FOLDER.mkdir(exist_ok=True)
    partial = FOLDER / f"{name}.{os.getpid()}"
    partial.write_bytes(content)
    return partial.replace(FOLDER / name)
