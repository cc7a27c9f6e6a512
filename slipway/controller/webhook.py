"""Turns a signed `workflow_job` webhook into a message that wakes the reconciler."""

import base64
import hashlib
import hmac
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .label import asks_for_pool


def receive(request: Mapping[str, Any], secret: str, wake: Callable[[str], None]) -> int:
    """Take a function URL's request, and return the HTTP status."""
    text, headers = request.get("body") or "", request.get("headers") or {}
    body = base64.b64decode(text) if request.get("isBase64Encoded") else text.encode()
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected.encode(), headers.get("x-hub-signature-256", "").encode()):
        return 401
    if headers.get("x-github-event") != "workflow_job":
        return 204
    try:
        event = json.loads(body)
        job = event["workflow_job"]
        hint = {"repo": str(event["repository"]["full_name"]), "run": int(job["run_id"])}
        matters = event["action"] in ("queued", "completed") and asks_for_pool(job["labels"])
    except (ValueError, LookupError, TypeError, AttributeError):
        return 400
    if not matters:
        return 204
    wake(json.dumps(hint))
    return 202


def read_messages(bodies: Iterable[str]) -> tuple[dict[int, str], bool]:
    """Return the runs that a batch of messages names, and whether it holds a tick, which is any other message."""
    hints, tick = {}, False
    for body in bodies:
        try:
            message = json.loads(body)
            hints[int(message["run"])] = str(message["repo"])
        except (ValueError, LookupError, TypeError):
            tick = True
    return hints, tick
