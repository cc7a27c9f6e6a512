"""GitHub's manifest flow: a form describes an App, and GitHub answers with a code that buys the App's key."""

import base64
import html
import json
import os
import secrets
import select
import sys
import webbrowser
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qs, quote

import httpx

from slipway.errors import UserError
from slipway.observe.github.api import GitHubError, rest_url, web_url

_LONGEST_NAME = 34


def register(owner: str, title: str, permissions: Mapping[str, str], take_code: Callable[[str], str]) -> None:
    """Wait until the admin has created the App. `take_code` returns the page to which their browser goes next."""
    with _Page(owner, f"{owner[: _LONGEST_NAME - len(title) - 1]}-{title}", permissions, take_code) as page:
        print(f"Open this page, and confirm on GitHub as an owner of {owner}:\n\n  {page.url}\n")
        if "SSH_CONNECTION" in os.environ:
            page.print_for_another_machine()
        else:
            print("If your browser is on another machine, press Enter.")
            if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
                webbrowser.open(page.url)  # With no display, this would start a text browser in our terminal.
        while not page.is_done:
            if sys.stdin in select.select([page, sys.stdin], [], [])[0]:
                page.take_line(sys.stdin.readline())
            else:
                page.handle_request()
        if page.error:
            raise page.error


def exchange(code: str) -> Any:
    """Return the App, with its `id`, `slug` and `pem`, or None if the code is used or over an hour old."""
    # A code works once, so this request is never sent again.
    try:
        reply = httpx.post(f"{rest_url()}/app-manifests/{quote(code, safe='')}/conversions", timeout=60)
    except httpx.TransportError as error:
        raise UserError(f"cannot reach GitHub: {error}. Run this again within an hour") from None
    if not reply.is_success and reply.status_code != HTTPStatus.NOT_FOUND:
        raise GitHubError(reply)
    return reply.json() if reply.is_success else None


class _Page(HTTPServer):
    """Serves the form on loopback, and takes GitHub's redirect. Both need the state, which only the admin has seen."""

    def __init__(self, owner: str, name: str, permissions: Mapping[str, str], take_code: Callable[[str], str]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._state, self._take_code = secrets.token_urlsafe(24), take_code
        self.is_done = False
        self.error: UserError | None = None
        here = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{here}/?state={self._state}"
        manifest = {
            "name": name,
            "url": f"{web_url()}/{owner}",
            "redirect_url": f"{here}/created",
            "public": False,
            "default_permissions": dict(permissions),
        }
        action = f"{web_url()}/organizations/{owner}/settings/apps/new?state={self._state}"
        self.form = (
            f'<!doctype html><title>Slipway</title><form method="post" action="{html.escape(action)}">'
            f'<input type="hidden" name="manifest" value="{html.escape(json.dumps(manifest))}">'
            f"<button>Create {html.escape(name)} on GitHub</button></form>"
        )

    def print_for_another_machine(self) -> None:
        print("On another machine, paste this into the browser's address bar:\n")
        print(f"data:text/html;base64,{base64.b64encode(self.form.encode()).decode()}\n")
        print("GitHub then sends you to a page that does not load. Paste that page's address here, and press Enter.")

    def has_state(self, address: str) -> bool:
        return secrets.compare_digest(_parameter(address, "state").encode(), self._state.encode())

    def take_line(self, line: str) -> None:
        if not line:
            raise UserError("The terminal was closed. Run this again")
        if not line.strip():
            self.print_for_another_machine()
        elif self.has_state(line) and _parameter(line, "code"):
            self.finish(line)
        else:
            print("That is not the address that GitHub sent you to in this run. It ends with ?code=...&state=...")

    def finish(self, address: str) -> str | None:
        self.is_done = True
        try:
            return self._take_code(_parameter(address, "code"))
        except UserError as error:
            self.error = error
            return None


class _Handler(BaseHTTPRequestHandler):
    server: _Page
    timeout = 2  # A browser opens connections that it never uses.

    def do_GET(self) -> None:
        if not self.server.has_state(self.path):
            self._reply(HTTPStatus.FORBIDDEN, "Open the address that <code>slipway setup</code> printed last.")
        elif not _parameter(self.path, "code"):
            self._reply(HTTPStatus.OK, self.server.form)
        elif next_page := self.server.finish(self.path):
            self._reply(HTTPStatus.SEE_OTHER, "", Location=next_page)
        else:
            self._reply(HTTPStatus.BAD_GATEWAY, "That failed. Your terminal says why.")

    def _reply(self, status: HTTPStatus, page: str, **headers: str) -> None:
        self.send_response_only(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """A request's address may hold the code."""


def _parameter(address: str, name: str) -> str:
    return parse_qs(address.strip().partition("?")[2]).get(name, [""])[0]
