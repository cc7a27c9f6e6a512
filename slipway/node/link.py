"""A connection between rank 0 and another rank of its group. Each end proves that it holds the group's token.

The connection is not encrypted. The node's firewall refuses IPv4 TCP from other machines, but EFA traffic passes no
firewall, and can reach the whole pool.
"""

import contextlib
import hmac
import json
import secrets
import socket
import struct
import threading
from pathlib import Path
from typing import Any, Self

from .config import Group, NodeError

BEAT_SECONDS = 2.0
SILENCE_SECONDS = 45.0
"""A machine that dies closes no connection. This long without a beat means that it is gone."""

_HEADER = struct.Struct("!cI")
_BEAT, _MESSAGE, _CHUNK = b"b", b"m", b"c"


class LinkError(NodeError):
    pass


class Link:
    def __init__(self, connection: socket.socket, token: str, rank: int, *, leading: bool) -> None:
        connection.settimeout(SILENCE_SECONDS)
        self._socket = connection
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        try:
            self._shake_hands(token, rank, leading)
        except LinkError:
            self.close()
            raise
        threading.Thread(target=self._beat, daemon=True).start()

    @classmethod
    def to(cls, rank: int, group: Group) -> Self:
        host, port = group.peers[rank]
        try:
            connection = socket.create_connection((host, port), timeout=10)
        except OSError as error:
            raise LinkError(f"rank {rank} does not answer: {error}") from None
        return cls(connection, group.token, rank, leading=True)

    def send(self, **message: object) -> None:
        self._send(_MESSAGE, json.dumps(message).encode())

    def receive(self) -> dict[str, Any]:
        return dict(json.loads(self._receive(_MESSAGE)))

    def answer(self) -> dict[str, Any]:
        """Receive a message, unless the other end has sent an error in its place."""
        message = self.receive()
        if "error" in message:
            raise NodeError(message["error"])
        return message

    def send_file(self, path: Path) -> None:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                self._send(_CHUNK, chunk)
        self._send(_CHUNK, b"")

    def receive_file(self, path: Path) -> Path:
        with path.open("wb") as file:
            while chunk := self._receive(_CHUNK):
                file.write(chunk)
        return path

    def wait_for_end(self) -> None:
        with contextlib.suppress(LinkError):
            while True:
                self.receive()

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _shake_hands(self, token: str, rank: int, leading: bool) -> None:
        """A proof names its side and the rank, so it cannot be sent back, or passed on to another node."""
        ours = secrets.token_bytes(32)
        self._write(ours)
        theirs = self._read(32)
        self._write(hmac.digest(token.encode(), f"{leading} {rank} ".encode() + theirs + ours, "sha256"))
        expected = hmac.digest(token.encode(), f"{not leading} {rank} ".encode() + ours + theirs, "sha256")
        if not hmac.compare_digest(self._read(32), expected):
            raise LinkError("the other end is not of this group")

    def _beat(self) -> None:
        with contextlib.suppress(LinkError):
            while not self._closed.wait(BEAT_SECONDS):
                self._send(_BEAT, b"")

    def _send(self, kind: bytes, body: bytes) -> None:
        with self._sending:
            self._write(_HEADER.pack(kind, len(body)) + body)

    def _receive(self, expected: bytes) -> bytes:
        kind = _BEAT
        with self._receiving:
            while kind == _BEAT:
                kind, size = _HEADER.unpack(self._read(_HEADER.size))
            if kind != expected:
                raise LinkError("the other end is out of step")
            return self._read(size)

    def _write(self, data: bytes) -> None:
        try:
            self._socket.sendall(data)
        except OSError as error:
            raise LinkError(f"the connection failed: {error}") from None

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                part = self._socket.recv(size - len(data))
            except OSError as error:
                raise LinkError(f"the connection failed: {error}") from None
            if not part:
                raise LinkError("the connection closed")
            data += part
        return bytes(data)
