"""A rank other than 0: it runs what rank 0 sends, for as long as rank 0 lives."""

import contextlib
import socket
import tarfile
import tempfile
import threading
import time
from pathlib import Path

from . import pulling
from .caches import LegCaches
from .config import Group, NodeError
from .container import Container, LegCommand
from .link import Link, LinkError
from .log import log
from .pulling import Image
from .waiting import in_background


class Worker:
    def __init__(self, group: Group, listener: socket.socket) -> None:
        self._group, self._listener = group, listener
        self._joined, self._left = threading.Event(), threading.Event()

    def serve(self, join_by: float) -> None:
        """Return when rank 0 has come and gone, and no leg is running."""
        self._listener.settimeout(0.2)
        sessions: list[threading.Thread] = []
        while not self._left.is_set():
            if not self._joined.is_set() and time.time() > join_by:
                raise NodeError("rank 0 did not come in time")
            with contextlib.suppress(TimeoutError, ConnectionError):
                sessions.append(threading.Thread(target=self._answer, args=[self._listener.accept()[0]], daemon=True))
                sessions[-1].start()
        until = time.time() + 60
        for session in sessions:
            session.join(until - time.time())

    def _answer(self, connection: socket.socket) -> None:
        with (
            contextlib.suppress(LinkError),
            contextlib.closing(Link(connection, self._group.token, self._group.rank, leading=False)) as link,
        ):
            request = link.receive()
            if "pull" in request:
                in_background(lambda: pulling.pull_ahead(request["pull"], self._group))
                return
            if "leg" not in request:
                self._joined.set()
                link.wait_for_end()
                self._left.set()
                return
            try:
                with tempfile.TemporaryDirectory(dir=self._group.folder, ignore_cleanup_errors=True) as scratch:
                    self._run(link, LegCommand(**request["leg"]), Path(scratch))
            except (NodeError, OSError, tarfile.TarError) as error:
                log.info("the leg failed here: %s", error)
                link.send(error=str(error))
            # Closing with unread beats would reset the connection, and could lose what was last sent.
            link.wait_for_end()

    def _run(self, link: Link, leg: LegCommand, scratch: Path) -> None:
        caches = LegCaches(leg.caches, self._group, log.info)
        checkout = scratch / "checkout"
        with tarfile.open(link.receive_file(scratch / "checkout.tar")) as files:
            files.extractall(checkout, filter="fully_trusted")
        before = _matching(checkout, leg.collect)
        image = _obtain_image(link, self._group, scratch)
        pulling.stop_pulling_ahead(self._group)
        caches.wait()
        link.send(ready=True)
        if "start" not in link.receive():
            raise NodeError("stopped before it started")

        running = Container(leg, self._group, checkout, caches)

        def stop_when_told() -> None:
            with contextlib.suppress(LinkError):
                link.receive()
            running.stop()

        threading.Thread(target=stop_when_told, daemon=True).start()
        status = running.run(image, lambda line: link.send(line=line))

        with tarfile.open(scratch / "results.tar", "w", dereference=True) as files:
            for path, _ in sorted(_matching(checkout, leg.collect) - before):
                files.add(path, path.relative_to(checkout))
        link.send(status=status)
        link.send_file(scratch / "results.tar")


def _obtain_image(link: Link, group: Group, scratch: Path) -> Image:
    """Pull the leg's image. Take it from rank 0 only if it was built there, or needs the job's own login."""
    known = link.receive()
    if known["id"]:
        with contextlib.suppress(NodeError):
            return pulling.find(known["id"])
    for digest in known["digests"]:
        with contextlib.suppress(NodeError):
            return pulling.find_or_pull(digest, group)
    link.send(ready=False)
    archive = link.receive_file(scratch / "image.tar")
    image = pulling.load(archive)
    archive.unlink()
    return image


def _matching(checkout: Path, globs: list[str]) -> set[tuple[Path, int]]:
    """Return each file with its time of change. A link could lead out of the container, to the host's files."""
    inside = checkout.resolve()
    found = (path for glob in globs for path in checkout.glob(glob))
    return {(path, path.stat().st_mtime_ns) for path in found if path.is_file() and inside in path.resolve().parents}
