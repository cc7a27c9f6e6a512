"""What a project's sandbox keeps on disk. All but two git-ignored entries lie in the user's cache."""

import hashlib
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from slipway.cache import cache_dir
from slipway.errors import UserError

from .processes import Processes

# The sandbox holds only dummy secrets. Its salt is fixed, which tells its config files from those of real stacks.
PASSPHRASE = "sandbox"
SALT = "v1:d6DmjNfvCj0=:v1:BlnMIjeKrwaSvKCY:RwLUuoI7DHcYKYkDEcbL6xiaONiL8g=="


@dataclass(frozen=True)
class Urls:
    github: str
    aws: str
    registry: str
    pypi: str
    testpypi: str
    dockerhub: str


class State:
    def __init__(self, project: Path) -> None:
        self.project = project.resolve()
        self.folder = cache_dir() / "sandboxes" / hashlib.sha256(bytes(self.project)).hexdigest()[:12]
        self.home = self.folder / "home"
        self.backend = self.folder / "backend"
        self.aws_account = self.folder / "aws-account"
        self.dockerhub_accounts = self.folder / "dockerhub.json"
        self.processes = Processes(self.folder)

    def remember(self, name: str, value: object) -> None:
        temporary = self.folder / f"{name}.{os.getpid()}.tmp"
        temporary.write_text(json.dumps(value))
        temporary.replace(self.folder / f"{name}.json")

    def recall(self, name: str) -> Any:
        try:
            return json.loads((self.folder / f"{name}.json").read_text())
        except FileNotFoundError:
            return None

    def tie_to(self, pid: int | None) -> None:
        """Let the sandbox live only as long as this process, or with None, until it is stopped."""
        self.remember("owner", {} if pid is None else {"pid": pid, "born": _start_time(pid)})

    @property
    def abandoned(self) -> bool:
        owner = self.recall("owner")
        return owner is None or (bool(owner) and _start_time(owner["pid"]) != owner["born"])

    def config_file(self, stack_name: str) -> Path:
        """Return the stack's Pulumi config, started afresh if there is none."""
        path = self.project / "stacks" / f"Pulumi.{stack_name}.yaml"
        if not path.exists():
            path.write_text(f"encryptionsalt: {SALT}\n")
        elif SALT.encode() not in path.read_bytes():
            raise UserError(f"{path}: the sandbox did not write this file, and will not overwrite it. Move it away.")
        return path

    def lend_virtualenv(self) -> None:
        """Let Pulumi use the Python environment that runs Slipway, if the project has none of its own yet."""
        link = self.project / ".venv"
        if not os.path.lexists(link):
            self.remember("lent", sys.prefix)
            link.symlink_to(sys.prefix)

    def forget(self) -> None:
        """End every process, and remove everything that the sandbox wrote."""
        self.processes.end_all()
        for path in self.project.glob("stacks/Pulumi.*.yaml"):
            if SALT.encode() in path.read_bytes():
                path.unlink(missing_ok=True)
        link = self.project / ".venv"
        if link.is_symlink() and str(link.readlink()) == self.recall("lent"):
            link.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def _start_time(pid: int) -> int | None:
    """Tells a live process from a later one with its id. It counts from boot, since the clock may be set."""
    try:
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return round((process.create_time() - psutil.boot_time()) * 100)
    except psutil.NoSuchProcess:
        pass
    return None
