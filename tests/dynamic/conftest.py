import sys
import time
from types import SimpleNamespace

import pytest

from slipway.dynamic import provider
from slipway.observe.github import api, commits
from tests.doctor.conftest import aimed_at_the_stand_ins, org
from tests.github.openapi import problems

__all__ = ["aimed_at_the_stand_ins", "org"]


@pytest.fixture(autouse=True)
def waits(org, monkeypatch):
    """Each pause is recorded, and not slept. Afterwards, all traffic must fit GitHub's OpenAPI description."""
    waits = []
    for module in (api, commits):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=time.time, sleep=waits.append))
    monkeypatch.setattr(sys, "tracebacklimit", 1000, raising=False)
    provider._client.cache_clear()
    org.hub.clear_requests()
    yield waits
    org.hub.clear_faults()
    org.hub.limit()
    assert problems(org.hub.requests()) == []
