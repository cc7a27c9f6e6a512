"""What the dynamic providers share: a GitHub client, and errors that reach the admin without a traceback."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any

from pulumi.dynamic import ResourceProvider

from slipway.errors import UserError
from slipway.observe.github.api import GitHubApi

Properties = dict[str, Any]

_SECONDS_BETWEEN_SIGN_INS = 30 * 60  # An App's token lasts an hour.
_turn = Lock()


class GitHubProvider(ResourceProvider):
    """A dynamic provider whose credentials come from the environment at each call, and never reach the state."""

    serialize_as_secret_always = False

    @contextmanager
    def github(self, owner: str) -> Iterator[GitHubApi]:
        """Lend the client to one operation at a time, because GitHub's secondary limits punish parallel requests."""
        try:
            with _turn:
                yield _client(owner, time.monotonic() // _SECONDS_BETWEEN_SIGN_INS)
        except UserError as error:
            # Pulumi prints the traceback of whatever a provider raises, and this setting alone shortens it.
            sys.tracebacklimit = 0
            raise error from None


@lru_cache
def _client(owner: str, period: float) -> GitHubApi:
    return GitHubApi(owner)
