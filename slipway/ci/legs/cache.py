"""A leg's cache: one folder on the runner, which the action restores before the leg and saves after it.

On a pool, the nodes do both. A run that may use no cache, such as a release, still finds the folders, empty.

No fork may restore what a secret fetched, whatever its workflow says. So a job with secrets saves only an encrypted
entry on GitHub, and on a pool it uses names that a fork's keys to the bucket cannot read.
"""

import hashlib
import os
import shlex
import shutil
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from ..checkout import token_digest
from ..job import StepError, event, output, setting, temporary
from . import sealing, shell
from .places import Cache, OnPool, OnRunner, Place

FOR_FORKS = "public."
"""On a pool, a fork may read just the caches whose names start with this. The nodes' store has the same text."""
_IN_CONTAINER, _THROWAWAY = "/slipway-cache", "/tmp/slipway-cache"
# Nothing ever takes an old wheel or model out of a cache, so it starts again from nothing at this age.
_LIFETIME_SECONDS = 30 * 24 * 3600
# Each is given the shell-quoted folder. HF_HOME is left alone, because a login writes its token there.
_TOOLS = {
    # As root, pip ignores a cache that another user owns.
    "pip": 'export PIP_CACHE_DIR={0}; unset PIP_NO_CACHE_DIR; [ "$(id -u)" != 0 ] || chown 0 {0}',
    "uv": "export UV_CACHE_DIR={0} UV_LINK_MODE=copy; unset UV_NO_CACHE",
    "huggingface": "export HF_HUB_CACHE={0}/hub HF_DATASETS_CACHE={0}/datasets",
    "ccache": "export CCACHE_DIR={0}",
}
# Without that variable, Git Bash would make a copy.
_LINK = """\
[ ! -L {link} ] || rm -f {link} || true
mkdir -p "$(dirname {link})" && [ ! -e {link} ] && MSYS=winsymlinks:nativestrict ln -s {folder} {link} ||
  echo {warning}"""
# A user that the image does not know has no home.
_HAVE_A_HOME = '[ -w "$HOME" ] || export HOME="$(mktemp -d)"'


def may_restore() -> bool:
    """A release must read nothing that a pull request can write, and pull_request_target runs a fork's code with the
    default branch's cache."""
    return setting("GITHUB_EVENT_NAME") != "pull_request_target" and not is_a_release()


def is_a_release() -> bool:
    """GITHUB_WORKFLOW names the pipeline that called this workflow."""
    return setting("GITHUB_REF_TYPE") == "tag" or setting("GITHUB_WORKFLOW").lower().startswith("release")


def may_save() -> bool:
    """A fork only reads, and no later run could read what a merge queue's branch saved."""
    if _has_more_variables():
        return False
    if setting("GITHUB_EVENT_NAME") == "pull_request":
        head = event()["pull_request"]["head"]["repo"] or {}  # A deleted fork has none.
        return may_restore() and head.get("full_name") == setting("GITHUB_REPOSITORY")
    return may_restore() and setting("GITHUB_EVENT_NAME") != "merge_group"


def _has_more_variables() -> bool:
    """A manual run's variables, such as another index for pip, must not decide what later runs get."""
    given = event().get("inputs") or {}
    return setting("GITHUB_EVENT_NAME") == "workflow_dispatch" and bool(str(given.get("env") or "").strip())


def open_cache(entries: list[str], place: Place) -> Cache:
    """Closing it sets the output `cache-changed`."""
    cache = Cache()
    if not entries:
        return cache
    secrets, saved = _secrets(), temporary("cache").resolve()
    root = temporary("unsealed-cache").resolve() if secrets else saved
    for entry in dict.fromkeys(entries):
        part = _part(entry)
        if entry not in _TOOLS and not entry.startswith(("/", "~/")):
            _require_empty(entry)
        if isinstance(place, OnRunner):
            cache.commands += _leading_to((root / part).as_posix(), entry)
        elif isinstance(place, OnPool) and (not may_restore() or _has_more_variables()):  # A node would save it.
            cache.commands += [f"mkdir -p {_THROWAWAY}/{part}", *_leading_to(f"{_THROWAWAY}/{part}", entry)]
        elif entry in _TOOLS or entry.startswith("~/"):
            # Docker would make the folders above a mount root's, and the home must stay its user's.
            cache.mounts[part] = f"{_IN_CONTAINER}/{part}"
            cache.commands += _leading_to(cache.mounts[part], entry)
        else:
            cache.mounts[part] = str(PurePosixPath(place.workdir, entry))
            if not entry.startswith("/"):
                Path(entry).mkdir(parents=True, exist_ok=True)
    if isinstance(place, OnPool):
        cache.mounts = {part if secrets else FOR_FORKS + part: inside for part, inside in cache.mounts.items()}
    else:
        cache.folder, cache.close = root, _open_folder(root, {_part(entry) for entry in entries}, saved, secrets)
    return cache


def _open_folder(root: Path, parts: set[str], saved: Path, secrets: list[str]) -> Callable[[], None]:
    """Return what closes it. The leg works in `root`, and the action restores and saves `saved`."""
    if secrets:
        sealing.unseal(saved, root, secrets)
    restored = _contents(root)
    _tidy(root, parts)

    def close() -> None:
        is_changed = _contents(root) != restored
        if is_changed and secrets:
            is_changed = may_save() and sealing.seal(saved, root, secrets)
        output("cache-changed", str(is_changed).lower())

    return close


def _secrets() -> list[str]:
    """Return what this job can fetch with. A developer's run is in no workflow, and its cache stays with them."""
    if not os.environ.get("GITHUB_WORKFLOW"):
        return []
    return [*shell.secrets(None).values(), *([token_digest().read_text()] if token_digest().exists() else [])]


def _part(entry: str) -> str:
    """Return the name of the entry's subfolder."""
    return entry if entry in _TOOLS else f"folder-{hashlib.sha256(entry.encode()).hexdigest()[:12]}"


def _require_empty(entry: str) -> None:
    if Path(entry).is_file() or any(Path(entry).glob("*")):
        raise StepError(
            f"The cache would hide what the checkout has at {entry}. Cache a folder that git does not track."
        )


def _leading_to(folder: str, entry: str) -> list[str]:
    """Return the shell lines that make a tool, or a path, use the folder."""
    if entry in _TOOLS:
        return [_TOOLS[entry].format(shlex.quote(folder))]
    path = shlex.quote(str(PurePosixPath(entry.removeprefix("~/"))))
    link = f'"$HOME"/{path}' if entry.startswith("~/") else path
    warning = shlex.quote(f"::warning::{entry} is not cached, because it exists already or cannot be made.")
    return [_HAVE_A_HOME, _LINK.format(link=link, folder=shlex.quote(folder), warning=warning)]


def _tidy(root: Path, parts: set[str]) -> None:
    """Make a subfolder for each part, and drop what is too old or no longer asked for."""
    stamp = root / "created"
    expired = stamp.exists() and time.time() - stamp.stat().st_mtime > _LIFETIME_SECONDS
    for found in root.glob("*"):
        if found.is_dir() and (expired or found.name not in parts):
            shutil.rmtree(found)
        elif found.is_file() and found != stamp:
            found.unlink()  # It was sealed when the leg had secrets.
    for part in parts:
        (root / part).mkdir(parents=True, exist_ok=True)
    if expired or not stamp.exists():
        stamp.touch()


def _contents(root: Path) -> set[tuple[Path, int, int]]:
    """Tools touch and lock files when they only read them, so a tool's file counts by its size, not by its time."""
    found = set()
    for parent, _, names in os.walk(root):
        for file in (Path(parent, name) for name in names):
            facts, of_a_tool = file.lstat(), file.relative_to(root).parts[0] in _TOOLS
            found.add((file, facts.st_size, 0 if of_a_tool else facts.st_mtime_ns))
    return found
