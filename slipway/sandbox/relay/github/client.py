"""Requests to the GitHub stand-in, sent as provider 6.13 sends them: one at a time, spaced, and tried again."""

import json
import os
import threading
import time
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPMessage
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from slipway.errors import UserError

from ..resource import Values

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class NotFoundError(UserError):
    """GitHub answered 404."""


class InvalidError(UserError):
    """GitHub answered 422."""


_ERRORS: dict[int, type[UserError]] = {
    HTTPStatus.NOT_FOUND: NotFoundError,
    HTTPStatus.UNPROCESSABLE_ENTITY: InvalidError,
}


class Reply(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes


class Client:
    """It uses http.client, since httpx would double the cost of a refresh here."""

    def __init__(self, settings: Values) -> None:
        given = {key: value for key, value in settings.items() if value is not None}
        url = urlsplit(given.get("base_url") or os.environ.get("GITHUB_BASE_URL") or "https://api.github.com/")
        if url.scheme != "http" or url.hostname not in _LOOPBACK:
            raise UserError(
                f"The relay talks only to the sandbox, not to {url.hostname}. Use the official plugin for that."
            )
        if given.get("legacy_client") is False:
            raise UserError("The relay knows only the provider's legacy client: leave legacy_client on.")
        self.owner = given.get("organization") or os.environ.get("GITHUB_OWNER") or given.get("owner")
        if not self.owner:
            raise UserError("The GitHub provider needs an owner.")
        self._address = url.netloc
        self._turn = threading.Lock()
        self._pause = 0.0
        self._read_delay = given.get("read_delay_ms", 0) / 1000
        write_delay = given.get("write_delay_ms", int(os.environ.get("SLIPWAY_RELAY_WRITE_DELAY_MS", "1000")))
        self._write_delay = write_delay / 1000
        self._retries = given.get("max_retries", 3)
        self._retry_delay = given.get("retry_delay_ms", 1000) / 1000
        self._retryable = given.get("retryable_errors") or (500, 502, 503, 504)
        self.token = self._app_token(given) or given.get("token") or os.environ.get("GITHUB_TOKEN")
        if not self.token:
            raise UserError("The GitHub provider has no credentials: set GITHUB_TOKEN.")

    def _app_token(self, settings: Values) -> str | None:
        block: Values = next(iter(settings["app_auth"]), {})
        app_id, installation, key = (
            block.get(name) or os.environ.get(f"GITHUB_APP_{name.upper()}")
            for name in ("id", "installation_id", "pem_file")
        )
        if not (app_id and installation and key):
            return None
        from slipway.observe.github.api import GitHubApp  # Only a run as an App pays for loading httpx.

        url = f"http://{self._address}/api/v3"
        return GitHubApp(str(self.owner), app_id, key, key_name="The App's key", url=url).token(installation)

    def repo(self, name: str) -> str:
        """Return the path of a repository."""
        return f"/repos/{self.owner}/{segment(name)}"

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """Make a REST call, and return its JSON reply. A refusal is raised."""
        headers = {"Accept": "application/vnd.github.v3+json", "Authorization": f"Bearer {self.token}"}
        if body is not None:
            headers["Content-Type"] = "application/json"
        reply = self.send(method, f"/api/v3{path}", headers, None if body is None else json.dumps(body).encode())
        if reply.status < HTTPStatus.MULTIPLE_CHOICES:
            return json.loads(reply.body) if reply.body else None
        error = _ERRORS.get(reply.status, UserError)
        raise error(f"{method} {path}: {reply.status} {reply.body.decode(errors='replace').strip()}")

    def send(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> Reply:
        retries = self._retries
        while True:
            try:
                reply = self._send_in_turn(method, path, headers, body)
                if reply.status not in self._retryable or not retries:
                    return reply
            except (OSError, HTTPException) as error:
                if not retries:
                    raise UserError(f"{method} {path}: no answer from GitHub: {error}") from error
            retries -= 1
            time.sleep(self._retry_delay)

    def _send_in_turn(self, method: str, path: str, headers: dict[str, str], body: bytes | None) -> Reply:
        with self._turn:
            while True:
                if self._pause:
                    time.sleep(self._pause)
                self._pause = self._read_delay if method == "GET" else self._write_delay
                with closing(HTTPConnection(self._address)) as connection:
                    connection.request(method, path, body, headers)
                    response = connection.getresponse()
                    reply = Reply(response.status, response.headers, response.read())
                if reply.status in (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.TEMPORARY_REDIRECT):  # a renamed repo
                    path = urlsplit(reply.headers["location"])._replace(scheme="", netloc="").geturl()
                elif (wait := _rate_limit_wait(reply)) is not None:
                    self._pause = wait
                else:
                    return reply


def _rate_limit_wait(reply: Reply) -> float | None:
    if reply.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    if "retry-after" in reply.headers:
        return float(reply.headers["retry-after"])
    if reply.headers.get("x-ratelimit-remaining") == "0":
        return max(float(reply.headers["x-ratelimit-reset"]) - time.time(), 0.1)
    return None


def segment(text: str) -> str:
    """Return `text` as one part of a URL's path."""
    return quote(text, safe="")
