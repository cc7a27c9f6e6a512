"""GitHub's hourly limits: one on all of a caller's requests, and a secondary one on its writes."""

import time
from collections import Counter
from dataclasses import dataclass, field

from .errors import Refusal

_SECONDARY_DOCS = "https://docs.github.com/rest/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits"
_HOUR = 3600
# A sandbox does in minutes what would take GitHub's limits hours, so a test that wants them must ask.
_PLENTY = 1_000_000


class PrimaryLimit(Refusal):
    def __init__(self, reset: int) -> None:
        headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(reset)}
        super().__init__(403, "API rate limit exceeded for installation.", headers=headers)


class SecondaryLimit(Refusal):
    def __init__(self, retry_after: int = 0) -> None:
        headers = {"Retry-After": str(retry_after)} if retry_after else {}
        super().__init__(403, "You have exceeded a secondary rate limit.", headers=headers)

    def json(self) -> dict[str, object]:
        # go-github tells this limit from other refusals by the link alone.
        return {**super().json(), "documentation_url": _SECONDARY_DOCS}


@dataclass
class Limits:
    requests: int = _PLENTY
    writes: int = _PLENTY
    _reset: int = 0
    _requests_by: Counter[str] = field(default_factory=Counter)
    _writes_by: Counter[str] = field(default_factory=Counter)

    def status(self, caller: str) -> dict[str, int]:
        """Return the caller's standing, as `GET /rate_limit` gives it."""
        if time.time() >= self._reset:
            self._reset = int(time.time()) + _HOUR
            self._requests_by.clear()
            self._writes_by.clear()
        used = min(self._requests_by[caller], self.requests)
        return {"limit": self.requests, "used": used, "remaining": self.requests - used, "reset": self._reset}

    def check(self, caller: str, write: bool) -> None:
        if not self.status(caller)["remaining"]:
            raise PrimaryLimit(self._reset)
        if write and self._writes_by[caller] >= self.writes:
            raise SecondaryLimit

    def count(self, caller: str, write: bool) -> None:
        self._requests_by[caller] += 1
        self._writes_by[caller] += write
