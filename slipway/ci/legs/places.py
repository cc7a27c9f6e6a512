"""Where a leg's command runs: in a container on this runner, in one on each node of a pool, or on the runner."""

import os
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..job import bash, tell, temporary
from ..tasks import LegDefinition
from . import artifact, shell
from .carrier import RECORDS, remove_pth_files
from .log import Log
from .shell import environment
from .started import Started, StartedInContainer, StartedOnPool, StartedOnRunner

# The checkout belongs to another user than the image's. Git before 2.38 takes safe.directory only from a file, and
# some callers of git drop its variables. The variables still serve a command that changes HOME.
_TRUST_CHECKOUT = """\
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0='*'
trust_checkout() { printf '\\n[safe]\\n\\tdirectory = %s\\n\\tdirectory = *\\n' "$PWD" >> "$1"; } 2>/dev/null
trust_checkout "$HOME/.gitconfig" || {
  mkdir -p /tmp/slipway-config/git 2>/dev/null && trust_checkout /tmp/slipway-config/git/config &&
    export XDG_CONFIG_HOME=/tmp/slipway-config
} || true"""
# Docker 29 starts a container with a soft limit of 1,024, which PyTorch's data loaders soon reach.
_RAISE_OPEN_FILES = 'ulimit -n "$(ulimit -Hn)" 2>/dev/null || true'


@dataclass
class Cache:
    """By default, no cache."""

    folder: Path | None = None
    """It has a subfolder for each of `mounts`. A pool's nodes keep their own."""
    mounts: dict[str, str] = field(default_factory=dict)
    """Where a container has each part of the cache, by the part's name."""
    commands: list[str] = field(default_factory=list)
    afterwards: list[str] = field(default_factory=list)
    """The lines that follow the command, and put copies of cached folders where `artifacts` looks for them."""
    close: Callable[[], None] = lambda: None


class LegPython:
    """What setup-python was told to leave undone, so that our own steps can do without the leg's Python."""

    VARIABLE = "SLIPWAY_PYTHON"
    """Names it for the later steps of a leg with hooks."""

    def __init__(self, program: str) -> None:
        self.program = Path(program)
        home = self.program.parent
        self.folders = {"PATH": [home], "LD_LIBRARY_PATH": [home.parent / "lib"]}
        """What goes first in each of these variables."""
        if sys.platform == "win32":
            self.folders = {"PATH": [home, home / "Scripts"]}

    def first_in(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return those variables, with these folders before what they hold in `env`."""
        lists = {name: [*map(str, folders), env.get(name)] for name, folders in self.folders.items()}
        return {name: os.pathsep.join(filter(None, entries)) for name, entries in lists.items()}


class OnRunner:
    def __init__(self, python: LegPython, *, is_set_up: bool) -> None:
        """If it `is_set_up`, the job has had that Python since before the hooks, which may have put another first."""
        self._python, self._is_set_up, self.workdir = python, is_set_up, Path.cwd().as_posix()

    def __str__(self) -> str:
        return f"on the runner, with {shutil.which('python') if self._is_set_up else self._python.program}"

    def commands(self, own: Mapping[str, str]) -> list[str]:
        """Return the lines that go before the command, which has these variables of its own."""
        ahead = {name: value for name, value in self._python.first_in(own).items() if name in own}
        return shell.variables({**own, **ahead})

    @contextmanager
    def start(self, script: str, secrets: dict[str, str], cache: Cache, log: Log) -> Iterator[Started]:
        env = environment() | ({} if self._is_set_up else self._python.first_in(os.environ))
        if sys.platform == "win32":  # Git Bash would take a secret that starts with a slash for a path, and rewrite it.
            spared = [env.get("MSYS2_ENV_CONV_EXCL"), *(f"{name}=" for name in secrets)]
            env["MSYS2_ENV_CONV_EXCL"] = ";".join(filter(None, spared))
        with log.start(bash(script), env | secrets) as process:
            yield StartedOnRunner(process)

    def clean_up(self, cache: Cache) -> None:
        remove_pth_files()

    def explain_failure(self) -> None:
        """The runner hides nothing from the command, so there is nothing to add."""


class _InImage:
    def __init__(self, leg: LegDefinition, image: str) -> None:
        self._leg, self._image, self.workdir = leg, image, leg.workdir

    def __str__(self) -> str:
        return f"in {self._image}"

    def commands(self, own: Mapping[str, str]) -> list[str]:
        return [*shell.variables(own), _TRUST_CHECKOUT, _RAISE_OPEN_FILES]

    def explain_failure(self) -> None:
        """Point out what the image has and the command could not use."""
        listing = self._as_root("ls", "-A", self.workdir).stdout.splitlines()
        if hidden := [name for name in listing if not Path(name).exists()]:
            tell(
                "warning",
                f"The checkout is mounted at {self.workdir}, which hides the image's own {', '.join(hidden[:5])}. "
                "If the leg needs them, mount it elsewhere, as with `workdir: /src`.",
            )
        argv = ["docker", "image", "inspect", "--format", '{{join .Config.Entrypoint " "}}', self._image]
        entrypoint = subprocess.run(argv, capture_output=True, text=True, errors="replace").stdout.strip()
        if entrypoint and not self._leg.keep_entrypoint:
            advice = "If it activates an environment that the leg needs, set `keep_entrypoint: true`."
            tell("notice", f"The image's entrypoint, {entrypoint}, was not run. {advice}")

    def _as_root(
        self, program: str, *arguments: str, volumes: tuple[str, ...] = ()
    ) -> subprocess.CompletedProcess[str]:
        argv = ["docker", "run", "--rm", "--pull=never", "--network=none", "--user=0", *volumes]
        argv += [f"--entrypoint={program}", self._image, *arguments]
        return subprocess.run(argv, capture_output=True, text=True, errors="replace")


class InContainer(_InImage):
    @contextmanager
    def start(self, script: str, secrets: dict[str, str], cache: Cache, log: Log) -> Iterator[Started]:
        # The image may run as any user. What a hook's container action has left is root's, and stays as it is.
        subprocess.run(["chmod", "-Rf", "a+rwX", *_mounted(cache)])
        name = f"slipway-leg-{uuid.uuid4().hex[:12]}"
        argv = ["docker", "run", "--rm", "--init", f"--name={name}", "--ipc=host", f"--workdir={self.workdir}"]
        argv += [f"--volume={Path.cwd()}:{self.workdir}", *(f"--env={secret}" for secret in secrets)]
        argv += [f"--volume={cache.folder}/{part}:{inside}" for part, inside in cache.mounts.items()]
        argv += self._leg.docker_options
        words = shell.in_any_image(script)
        argv += [self._image, *words] if self._leg.keep_entrypoint else ["--entrypoint=sh", self._image, *words[1:]]
        with log.start(argv, environment() | secrets) as process:
            yield StartedInContainer(process, name)

    def clean_up(self, cache: Cache) -> None:
        """The container wrote as its own user. The runner has to read those files, and its next job to delete them."""
        if sys.platform == "win32":
            return
        if not any(_has_foreign_files(folder, os.geteuid()) for folder in _mounted(cache)):
            return
        volumes = tuple(f"--volume={folder}:/taken/{index}" for index, folder in enumerate(_mounted(cache)))
        if (
            done := self._as_root("chown", "-hR", f"{os.geteuid()}:{os.getegid()}", "/taken", volumes=volumes)
        ).returncode:
            tell("warning", f"The leg's files still belong to the container's user: {done.stderr.strip()}")


class OnPool(_InImage):
    def __init__(self, leg: LegDefinition, image: str, *, keep: bool) -> None:
        """With `keep`, the containers of a leg that does not pass stay for a hold."""
        super().__init__(leg, image)
        self._keep = keep

    @contextmanager
    def start(self, script: str, secrets: dict[str, str], cache: Cache, log: Log) -> Iterator[Started]:
        (heartbeat := temporary("heartbeat")).unlink(missing_ok=True)
        argv = ["slipway-node", "run", f"--nodes={self._leg.nodes}", f"--image={self._image}"]
        argv += [f"--heartbeat={heartbeat}", *(["--keep"] if self._keep else [])]
        argv += [f"--gpus={self._leg.gpus}"] if self._leg.gpus else []
        argv += ["--allow=no-efa"] if "no-efa" in self._leg.allow else []
        argv += [f"--workdir={self.workdir}", *(f"--env={secret}" for secret in secrets)]
        argv += [f"--collect={glob}" for glob in (*artifact.GLOBS, *artifact_globs(self._leg), RECORDS / "*")]
        argv += [f"--cache={part}:{inside}" for part, inside in cache.mounts.items()]
        argv += [f"--option={option}" for option in self._leg.docker_options]
        argv += ["--keep-entrypoint"] if self._leg.keep_entrypoint else []
        with log.start([*argv, "--", *shell.in_any_image(script)], environment() | secrets) as process:
            yield StartedOnPool(process, self._leg.nodes, heartbeat)

    def clean_up(self, cache: Cache) -> None:
        """slipway-node has given the files back."""


Place = OnRunner | InContainer | OnPool


def _mounted(cache: Cache) -> list[Path]:
    return [Path.cwd(), *filter(None, [cache.folder])]


def _has_foreign_files(folder: Path, user: int) -> bool:
    entries = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return any(entry.lstat().st_uid != user for entry in entries)


def artifact_globs(leg: LegDefinition) -> list[str]:
    """Return pathlib's globs for the leg's `artifacts`.

    To upload-artifact, a folder stands for all in it, and `**.txt` is `*.txt`.
    """
    paths = [Path(re.sub(r"(?<=[^/])\*{2,}|\*{2,}(?=[^/])", "*", line)) for line in leg.artifacts]
    return [str(glob) for path in paths for glob in (path, path / "**/*") if glob.parts]
