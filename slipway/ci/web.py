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


def request(method: str, url: str, headers: dict[str, str] | None = None, body: bytes | None = None) -> bytes | None:
    """Return the reply, or None if a GET finds nothing. A POST is not tried again, as it may have taken effect."""
    pauses = list(_PAUSES if method != "POST" else ())
    while True:
        try:
            with urllib.request.urlopen(
                urllib.request.Request(url, body, headers or {}, method=method), timeout=120
            ) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            if error.code == 404 and method == "GET":
                return None
            cause = f"{error.code} {error.read(300).decode(errors='replace')}"
            if error.code < 500 and error.code != 429:
                pauses = []
        except (OSError, HTTPException) as error:
            cause = str(error)
        if not pauses:
            raise StepError(f"{method} {url} failed: {cause}")
        time.sleep(pauses.pop(0))


def github(method: str, path: str, body: dict[str, Any] | bytes | None = None) -> Any:
    """Call GitHub's API with the job's token. `path` is under this repo, or a full address from an earlier reply."""
    url = f"{setting('GITHUB_API_URL')}/repos/{setting('GITHUB_REPOSITORY')}{path}" if path.startswith("/") else path
    headers = {
        "Authorization": f"Bearer {setting('GITHUB_TOKEN')}",
        "Accept": "application/vnd.github+json",
        "Content-Type": "application/octet-stream" if isinstance(body, bytes) else "application/json",
    }
    reply = request(method, url, headers, json.dumps(body).encode() if isinstance(body, dict) else body)
    return json.loads(reply) if reply else None


def github_list(path: str, query: str = "") -> Iterator[Any]:
    for page in count(1):
        items = github("GET", f"{path}?per_page=100&page={page}{query}") or []
        yield from items
        if len(items) < 100:
            return
