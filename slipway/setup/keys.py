"""Keeps what GitHub gives only once, in files that only their owner can read, outside any repo."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import typer

from slipway.errors import UserError


@dataclass(frozen=True)
class Keys:
    """The files of one App. A key's name holds the App's id, so that one write records both."""

    owner: str
    stack: str
    role: str

    @property
    def folder(self) -> Path:
        return Path(typer.get_app_dir("slipway")) / self.owner.lower()

    @property
    def code_file(self) -> Path:
        """Holds the code of GitHub's redirect until it has been exchanged for the key."""
        return self.folder / f"{self.stack}.{self.role}.code"

    @property
    def environment_file(self) -> Path:
        return self.folder / f"{self.stack}.env"

    def key_file(self, app_id: int | str) -> Path:
        return self.folder / f"{self.stack}.{self.role}.{app_id}.pem"

    def find(self, app_id: int | str | None) -> tuple[str, Path] | None:
        """Return the id and the key file of that App, or with no id, of the one that was made for this stack."""
        pattern = f"*.{self.role}.{app_id}.pem" if app_id else self.key_file("*").name
        file = max(self.folder.glob(pattern), key=lambda file: file.stat().st_mtime, default=None)
        return (file.suffixes[-2].removeprefix("."), file) if file else None


def write_privately(file: Path, text: str) -> None:
    """The file appears whole or not at all."""
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as partial:
            partial.write(text)
            partial.flush()
            os.fsync(partial.fileno())
        Path(partial.name).replace(file)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error.strerror}. Mend that, and run this again") from None


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C, a closed terminal and `kill` take effect only once this has ended."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP, signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
