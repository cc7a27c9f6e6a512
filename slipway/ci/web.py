"""HTTP with the standard library, which is all that a bare runner is sure to have."""

import json
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.client import HTTPException
from itertools import count
from typing import Any

from .job import StepError, setting

_PAUSES = (1, 4, 16)
_LONGEST_WAIT = 120


def request(method: str, url: str, headers: dict[str, str] | None = None, body: bytes | None = None) -> bytes | None:
    """Return the reply, or None if a GET finds nothing.

    A POST may have taken effect, so it is tried again only if the server asks for that.
    """
    pauses = list(_PAUSES)
    while True:
        try:
            with urllib.request.urlopen(_prepared(method, url, headers or {}, body), timeout=120) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            if error.code == 404 and method == "GET":
                return None
            _refuse_past_the_hourly_limit(error)
            cause, asked = f"{error.code} {error.read(300).decode(errors='replace')}", _wait_asked_by(error)
            may_pass = error.code >= 500 or error.code == 429
        except (OSError, HTTPException) as error:
            cause, asked, may_pass = str(error), 0, True
        if not pauses or not (asked <= _LONGEST_WAIT if asked else may_pass and method != "POST"):
            raise StepError(f"{method} {url} failed: {cause}")
        time.sleep(max(asked, pauses.pop(0)))


def _prepared(method: str, url: str, headers: dict[str, str], body: bytes | None) -> urllib.request.Request:
    """A redirect can lead to another host, as an artifact's address does, and that must not get the token."""
    prepared = urllib.request.Request(url, body, method=method)
    for name, value in headers.items():
        (prepared.add_unredirected_header if name.lower() == "authorization" else prepared.add_header)(name, value)
    return prepared


def _refuse_past_the_hourly_limit(error: urllib.error.HTTPError) -> None:
    reset = error.headers.get("X-RateLimit-Reset", "")
    if error.code in (403, 429) and error.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        after = time.strftime("%H:%M UTC", time.gmtime(int(reset)))
        raise StepError(f"This repo's jobs have used up their GitHub requests for the hour. Re-run after {after}.")


def _wait_asked_by(error: urllib.error.HTTPError) -> int:
    """Return the seconds that a rate limit asks for, or 0. GitHub's secondary limits answer with 403 or 429."""
    seconds = error.headers.get("Retry-After", "")
    return max(int(seconds), 1) if error.code in (403, 429, 503) and seconds.isdecimal() else 0


def github(method: str, path: str, body: dict[str, Any] | bytes | None = None) -> Any:
    """Call GitHub's API with the job's token. `path` is under this repo, or a full address from an earlier reply."""
    reply = github_bytes(method, path, body)
    return json.loads(reply) if reply else None


def github_bytes(method: str, path: str, body: dict[str, Any] | bytes | None = None) -> bytes | None:
    """The same, for a reply that is not JSON."""
    url = f"{setting('GITHUB_API_URL')}/repos/{setting('GITHUB_REPOSITORY')}{path}" if path.startswith("/") else path
    headers = {
        "Authorization": f"Bearer {setting('GITHUB_TOKEN')}",
        "Accept": "application/vnd.github+json",
        "Content-Type": "application/octet-stream" if isinstance(body, bytes) else "application/json",
    }
    return request(method, url, headers, json.dumps(body).encode() if isinstance(body, dict) else body)


def github_list(path: str, query: str = "", key: str | None = None, per_page: int = 100) -> Iterator[Any]:
    """Yield the items of every page. `key` names the list, where the reply is an object."""
    for page in count(1):
        reply = github("GET", f"{path}?per_page={per_page}&page={page}&{query}".removesuffix("&"))
        items = (reply[key] if key else reply) if reply else []
        yield from items
        if len(items) < per_page:
            return
