"""`slipway sandbox up`: start what is not running, apply the stack, and leave nothing half done if interrupted."""

import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from filelock import FileLock

from slipway.cache import cache_dir
from slipway.errors import UserError
from slipway.spec import Stack

from . import example
from .checkouts import Checkout
from .sandbox import Sandbox
from .toolchain import tool

Say = Callable[[str], None]


@contextmanager
def turn(box: Sandbox, say: Say) -> Iterator[None]:
    """Let only one `up` or `down` run at a time. The system frees this lock when its holder dies."""
    lock = FileLock(cache_dir() / "locks" / box.folder.name)
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        say("Waiting for another `slipway sandbox` command in this project")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def bring_up(
    box: Sandbox,
    say: Say,
    *,
    checkouts: Sequence[Checkout] = (),
    official: bool = False,
    verbose: bool = False,
    owner: int | None = None,
) -> None:
    """With an `owner`, a new sandbox ends with that process. Without one it runs until it is stopped."""
    stack = box.stack
    if not (box.project / "Pulumi.yaml").exists():
        raise UserError(f"{box.project} has no Pulumi.yaml. Pass -C DIR, or start a project with `slipway init DIR`.")
    if not official:
        _install_providers(stack)
    with turn(box, say):
        fresh = not _reusable(box, say)
        try:
            if fresh:
                say("Starting the stand-ins")
                box.start(owner)
            box.use_plugins(official=official)
            box.seed()
            for checkout in checkouts:
                say(checkout.put_in(box.github, stack))
            say("Running pulumi up")
            if applied := _pulumi_up(box, say) if verbose else _pulumi_up_quietly(box, say):
                example.seed(box.github, stack)
        except BaseException:
            if fresh:
                box.stop()
            raise
        if fresh and owner is None:
            box.keep()
    if not applied:
        raise UserError("`pulumi up` failed. The sandbox is still running: try again, or run `slipway sandbox down`.")


def _install_providers(stack: Stack) -> None:
    """The relay would install them too, but Pulumi would hide the progress."""
    tool("terraform-provider-github")
    if stack.aws:
        tool("terraform-provider-aws")
    if stack.outside_images:
        tool("terraform-provider-docker")


def _reusable(box: Sandbox, say: Say) -> bool:
    if not box.running:
        return False
    if holders := box.backend.lock_holders():
        say(f"Waiting for pulumi (process {holders[0]}) to finish")
        while box.backend.lock_holders():
            time.sleep(0.5)
    box.state.processes.end_orphans()
    if box.backend.cut_short(box.stack_name):
        say("The last update was killed in the middle of a request, so the sandbox starts afresh")
        return False
    return True


def _pulumi_up_quietly(box: Sandbox, say: Say) -> bool:
    """Show only the warnings and the counts of an update that passes, and Pulumi's diagnostics of one that fails."""
    log = box.folder / "up.log"
    with log.open("w") as output:
        applied = _pulumi_up(box, say, stdout=output, stderr=output)
    text = log.read_text("utf-8", errors="replace")
    diagnostics = _section(text, "Diagnostics")
    if not applied:
        say(diagnostics or text)
        return False
    for warning in dict.fromkeys(re.findall(r"(?m)^ +(warning: .*)", diagnostics)):
        say(warning)
    counts = re.findall(r"\d+ (?!changes?\b)[a-z]+", _section(text, "Resources"))
    say(f"Resources: {', '.join(counts)}")
    return True


def _section(output: str, title: str) -> str:
    """Return the indented lines under one of the headings that end Pulumi's output."""
    found = re.search(rf"(?m)^{title}:\n((?:(?: .*)?\n)*)", output)
    return found[1] if found else ""


def _pulumi_up(box: Sandbox, say: Say, **streams: Any) -> bool:
    command = ["pulumi", "up", "--stack", box.stack_name, "--yes", "--skip-preview", "--non-interactive"]
    pulumi = box.spawn(*command, "--suppress-progress", stdin=subprocess.DEVNULL, **streams)
    try:
        return pulumi.wait() == 0
    except KeyboardInterrupt:
        say("Letting pulumi finish the requests under way. Press Ctrl-C again to end it at once")
        pulumi.send_signal(signal.SIGINT)
        pulumi.wait()
        raise
    finally:
        box.state.processes.end(pulumi.pid)
        box.backend.lock_holders()
