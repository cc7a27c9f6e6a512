"""`python -m slipway.node.local run ...`: `slipway-node run` with every rank on this machine, and no devices."""

import multiprocessing
import secrets
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from . import leader
from .command import main
from .config import Group
from .worker import Worker

LOOPBACK = "127.0.0.1"


@contextmanager
def local_group(nodes: int | None) -> Iterator[Group]:
    """Start a worker process for each rank but 0. Each ends when its link does, as a node would."""
    nodes = nodes or 1
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory
        folders = [stack.enter_context(scratch(prefix="slipway-", ignore_cleanup_errors=True)) for _ in range(nodes)]
        listeners = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(nodes)]
        peers = [listener.getsockname() for listener in listeners]
        # Rank 0 has no use for its port, so that one is free for the leg's rendezvous.
        listeners[0].close()
        group = Group(0, peers, secrets.token_hex(32), folders[0], master_port=peers[0][1])
        for rank in range(1, nodes):
            process = multiprocessing.get_context("spawn").Process(
                target=_serve, args=(replace(group, rank=rank, folder=folders[rank]), listeners[rank])
            )
            process.start()
            listeners[rank].close()
            stack.callback(process.kill)
            stack.callback(process.join, 60)
            stack.callback(leader.join(rank, group).close)
        yield group


def _serve(group: Group, listener: socket.socket) -> None:
    # Ctrl-C reaches every process of the terminal, but it is for rank 0 to stop the others.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Worker(group, listener).serve(join_by=time.time() + 60)


if __name__ == "__main__":
    sys.exit(main(local_group))
