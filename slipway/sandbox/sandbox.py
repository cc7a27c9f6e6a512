"""A project's sandbox. The object holds no state, so any process can make one to reach the sandbox that is running."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from slipway.cache import cache_dir
from slipway.errors import UserError
from slipway.spec import Stack, load_stack

from . import clients, environment, registry, relay, seeding
from .backend import Backend
from .github import Control
from .processes import MARKER
from .state import State, Urls
from .toolchain import tool

Finished = subprocess.CompletedProcess[str]
Variables = Mapping[str, str] | None

_START_SECONDS = 180


class Sandbox:
    def __init__(self, project: Path, stack_name: str = "sandbox") -> None:
        self.state = State(project)
        self.backend = Backend(self.state)
        self.project = self.state.project
        self.folder = self.state.folder
        self.stack_name = stack_name

    @property
    def stack(self) -> Stack:
        return load_stack(self.project, self.stack_name)

    @property
    def running(self) -> bool:
        services = self.state.recall("services")
        return bool(services) and self.state.processes.is_ours(services["pid"]) and not self.state.abandoned

    def require_running(self) -> None:
        if not self.running:
            fix = "Start one with `slipway sandbox up`, or name the project that has one with -C DIR"
            raise UserError(f"No sandbox is running for {self.project}. {fix}.")

    def start(self, owner: int | None = None) -> None:
        """Start the services afresh. They end with `owner`, by default this process, unless `keep` is called."""
        self.stop()
        for name in ("pulumi", "crane"):
            tool(name)
        self.folder.mkdir(parents=True, mode=0o700)
        self.state.tie_to(owner or os.getpid())
        self._start_services()
        for folder in (self.state.home / ".pulumi", self.state.backend):
            folder.mkdir(parents=True)
        self.state.lend_virtualenv()
        self.use_plugins(official=False)

    def keep(self) -> None:
        """Leave the sandbox running until it is stopped."""
        self.state.tie_to(None)

    def stop(self) -> None:
        self.state.forget()

    def use_plugins(self, *, official: bool) -> None:
        """Choose between the relay and the plugins that Pulumi downloads, which are kept for the next sandbox."""
        self.state.remember("official-plugins", official)
        plugins = self.state.home / ".pulumi" / "plugins"
        if plugins.is_symlink():
            plugins.unlink()
        if official:
            shutil.rmtree(plugins, ignore_errors=True)
            (cache_dir() / "plugins").mkdir(exist_ok=True)
            plugins.symlink_to(cache_dir() / "plugins")
        else:
            relay.install_plugins(plugins)

    def seed(self, stack_name: str | None = None) -> None:
        """Create whatever a stack expects to find and is not there yet."""
        stack = load_stack(self.project, stack_name or self.stack_name)
        seeding.seed_github(self.state, self.urls, stack)
        if is_selected := stack.name == self.stack_name:
            seeding.sign_in(self.state, self.urls, stack)
        seeding.seed_images(self.urls, stack)
        seeding.seed_pulumi(self.state, self.urls, stack, self.pulumi, select=is_selected)

    @property
    def urls(self) -> Urls:
        self.require_running()
        return Urls(**self.state.recall("services")["urls"])

    @property
    def env(self) -> dict[str, str]:
        return environment.aimed_at(self.state, self.urls) | {MARKER: str(self.folder)}

    def spawn(self, *argv: str | Path, env: Variables = None, **options: Any) -> subprocess.Popen[Any]:
        """Start a command aimed at the sandbox. `env` adds to its environment, and `stop` ends it."""
        return self.state.processes.spawn(argv, {**self.env, **(env or {})}, **{"cwd": self.project, **options})

    def run(self, *argv: str | Path, check: bool = True, input: str | None = None, **options: Any) -> Finished:
        """Run a command to its end, and capture its output. The options are those of `spawn`."""
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.spawn(*argv, text=True, **pipes, **options) as process:
            try:
                stdout, stderr = process.communicate(input)
            finally:
                self.state.processes.end(process.pid)
        if check and process.returncode:
            command = " ".join(map(str, argv[:3]))
            raise UserError(f"`{command}` failed with status {process.returncode}:\n{stdout}{stderr}")
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def pulumi(self, *arguments: str | Path, **options: Any) -> Finished:
        return self.run("pulumi", *arguments, "--non-interactive", **options)

    def up(self, *flags: str, **options: Any) -> Finished:
        return self.pulumi("up", "--yes", "--skip-preview", *flags, **options)

    def setting(self, key: str) -> str:
        """Return a value from the stack's Pulumi config, in the clear."""
        return self.pulumi("config", "get", key).stdout.removesuffix("\n")

    @property
    def github(self) -> Control:
        return clients.github(self.urls.github)

    @cached_property
    def api(self) -> httpx.Client:
        """GitHub's REST API, as the deploy App."""
        return self.github.api(self.env["GITHUB_TOKEN"])

    def aws(self, service: str) -> Any:
        """Return a boto3 client that is aimed at the sandbox."""
        return clients.aws(service, self.urls.aws, self.env["AWS_REGION"])

    def push_image(self, reference: str, files: Mapping[str, bytes]) -> str:
        """Point an outside image's tag at an image that holds `files`, and return the digest."""
        return registry.push(self.urls.registry, reference, files)

    def _start_services(self) -> None:
        log = self.folder / "services.log"
        with log.open("w") as output:
            process = self.state.processes.spawn(
                [sys.executable, "-m", "slipway.sandbox.services", self.project],
                environment.base(self.state),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + _START_SECONDS
        while not self.state.recall("services"):
            if process.poll() is not None or time.monotonic() > deadline:
                reason = log.read_text() or f"no answer in {_START_SECONDS} seconds"
                self.stop()
                raise UserError(f"The sandbox's services did not start: {reason}")
            time.sleep(0.05)
