"""Encrypts the cache of a job that has secrets, with those secrets.

A fork's pull request can restore any entry of its base branch or the default one. It then learns nothing from this one,
and whoever can open it could have fetched its contents anyway.
"""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from ..job import bash, tell

_FILE = "sealed"
_SHORTEST_SECRET = 20
"""An entry lets a fork try guesses at its key, so that must hold more than a password."""
_CIPHER = "openssl enc -aes-256-ctr -pbkdf2 -iter 600000 -pass env:PASSPHRASE"


def unseal(entry: Path, folder: Path, secrets: list[str]) -> None:
    """Move the restored entry's files to the folder. One that other secrets sealed, or none, is dropped."""
    folder.mkdir(exist_ok=True)
    if (entry / _FILE).exists() and _run(f'{_CIPHER} -d < "$1" | tar -xf -', folder, entry, secrets):
        print("The cache was saved with other secrets, or is damaged, so it starts afresh.")
        shutil.rmtree(folder)
    shutil.rmtree(entry, ignore_errors=True)


def seal(entry: Path, folder: Path, secrets: list[str]) -> bool:
    """Return whether the entry now holds the folder's files."""
    if max(map(len, secrets)) < _SHORTEST_SECRET:
        problem = f"none has {_SHORTEST_SECRET} characters, so a fork could guess them. Give the leg a longer one"
    else:
        shutil.rmtree(entry, ignore_errors=True)  # A leg on the runner can write here, and all of it is saved.
        entry.mkdir()
        problem = _run(f'tar -cf - . | {_CIPHER} > "$1"', folder, entry, secrets)
    if problem:
        tell("warning", f"The cache is not saved, since it could not be encrypted with the leg's secrets: {problem}.")
    return not problem


def _run(script: str, folder: Path, entry: Path, secrets: list[str]) -> str:
    """Return what went wrong, if anything."""
    env = os.environ | {"PASSPHRASE": hashlib.sha256(json.dumps(sorted(secrets)).encode()).hexdigest()}
    argv = [*bash(script), (entry / _FILE).as_posix()]
    done = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, errors="replace")
    return (done.stderr.strip() or f"status {done.returncode}") if done.returncode else ""
