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
from contextlib import suppress
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path, PurePosixPath

from ..changes import tracked
from ..checkout import token_digest
from ..job import StepError, event, output, setting, tell, temporary
from ..tasks import LegDefinition
from . import sealing, shell
from .places import Cache, OnPool, OnRunner, Place, artifact_globs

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
# A pool's other ranks would send their copies back as files of their own.
_COPY_BACK = '[ "${{NODE_RANK:-0}}" != 0 ] || [ ! -L {link} ] || {{ rm {link}; cp -R {folder} {link}; }}'
# A user that the image does not know has no home.
_HAVE_A_HOME = '[ -w "$HOME" ] || export HOME="$(mktemp -d)"'


def may_restore(leg: LegDefinition) -> bool:
    """A release must read nothing that a pull request can write, and pull_request_target runs a fork's code with the
    default branch's cache."""
    return leg.keeps_cache and setting("GITHUB_EVENT_NAME") != "pull_request_target" and not is_a_release()


def is_a_release() -> bool:
    """GITHUB_WORKFLOW names the pipeline that called this workflow."""
    return setting("GITHUB_REF_TYPE") == "tag" or setting("GITHUB_WORKFLOW").lower().startswith("release")


def may_save(leg: LegDefinition) -> bool:
    """A fork only reads, and no later run could read what a merge queue's branch saved."""
    if _has_more_variables():
        return False
    if setting("GITHUB_EVENT_NAME") == "pull_request":
        head = event()["pull_request"]["head"]["repo"] or {}  # A deleted fork has none.
        return may_restore(leg) and head.get("full_name") == setting("GITHUB_REPOSITORY")
    return may_restore(leg) and setting("GITHUB_EVENT_NAME") != "merge_group"


def _has_more_variables() -> bool:
    """A manual run's variables, such as another index for pip, must not decide what later runs get."""
    given = event().get("inputs") or {}
    return setting("GITHUB_EVENT_NAME") == "workflow_dispatch" and bool(str(given.get("env") or "").strip())


def open_cache(leg: LegDefinition, place: Place) -> Cache:
    """Closing it sets the output `cache-changed`."""
    cache = Cache()
    if not leg.cache:
        return cache
    secrets, saved = _secrets(), temporary("cache").resolve()
    root = temporary("unsealed-cache").resolve() if secrets else saved
    entries = [entry for entry in dict.fromkeys(leg.cache) if not _is_in_checkout(entry) or _make_way(entry)]
    for entry in entries:
        part, is_uploaded = _part(entry), _is_in_checkout(entry) and _holds_artifacts(entry, leg)
        if isinstance(place, OnRunner):
            folder = (root / part).as_posix()
        elif isinstance(place, OnPool) and (not may_restore(leg) or _has_more_variables()):  # A node would save it.
            folder = f"{_THROWAWAY}/{part}"
            cache.commands.append(f"mkdir -p {folder}")
        elif entry in _TOOLS or entry.startswith("~/") or is_uploaded:
            # Docker would make the folders above a mount root's, and the home must stay its user's.
            folder = cache.mounts[part] = f"{_IN_CONTAINER}/{part}"
        else:
            cache.mounts[part] = str(PurePosixPath(place.workdir, entry))
            if not entry.startswith("/"):
                Path(entry).mkdir(parents=True, exist_ok=True)
            continue
        cache.commands += _leading_to(folder, entry)
        if is_uploaded:
            link = shlex.quote(f"./{PurePosixPath(entry)}")
            cache.afterwards.append(_COPY_BACK.format(link=link, folder=shlex.quote(folder)))
    if isinstance(place, OnPool):
        cache.mounts = {part if secrets else FOR_FORKS + part: inside for part, inside in cache.mounts.items()}
    else:
        cache.folder, cache.close = root, _open_folder(leg, root, set(map(_part, entries)), saved, secrets)
    return cache


def _open_folder(
    leg: LegDefinition, root: Path, parts: set[str], saved: Path, secrets: list[str]
) -> Callable[[], None]:
    """Return what closes it. The leg works in `root`, and the action restores and saves `saved`."""
    if secrets:
        sealing.unseal(saved, root, secrets)
    restored = _contents(root)
    _tidy(root, parts)

    def close() -> None:
        is_changed = _contents(root) != restored
        if is_changed and secrets:
            is_changed = may_save(leg) and sealing.seal(saved, root, secrets)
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


def _is_in_checkout(entry: str) -> bool:
    return entry not in _TOOLS and not entry.startswith(("/", "~/"))


def _make_way(entry: str) -> bool:
    """Return whether the cache can take this place in the checkout.

    What is there already does not join it: another leg may have fetched that with a secret that this one lacks.
    """
    if (folder := Path(entry)).is_file() or any(folder.glob("*")):
        if any(Path(file).is_relative_to(folder) for file in tracked()):
            raise StepError(
                f"The cache would hide what the checkout has at {entry}. Cache a folder that git does not track."
            )
        advice = "To have it cached, fill it only in the leg's command."
        tell("warning", f"{entry} is not cached, because `setup`, `before` or a download has put files there. {advice}")
        return False
    with suppress(OSError):
        folder.rmdir()
    return True


def _holds_artifacts(entry: str, leg: LegDefinition) -> bool:
    """A copy can be large, so a wildcard leads into the folder only if another leg relies on getting every match."""

    def leads_there(glob: str) -> bool:
        pairs = takewhile(lambda pair: pair[0] != "**", zip(Path(glob).parts, Path(entry).parts, strict=False))
        return all(fnmatch(name, wanted) for wanted, name in pairs)

    if leg.handed_on:
        return any(map(leads_there, artifact_globs(leg)))
    return any(Path(line).is_relative_to(entry) or Path(entry).is_relative_to(line) for line in leg.artifacts)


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
