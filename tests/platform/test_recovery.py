"""An update that is killed, or that GitHub fails, ends as an undisturbed one does after the documented recovery."""

import pytest

from tests.platform.recovery import kill_at, outcome, recover
from tests.platform.stacks import LEG, edit, stack, writes_of_another_up

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

REPO = {"teams": {"infra": "admin"}, "tests": {"cpu": {**LEG, "when": "pr"}}, "release": {"pypi": "token"}}


@pytest.fixture(scope="module")
def box(module_sandbox):
    box = module_sandbox(stack({"undisturbed": REPO}))
    box.up()
    return box


def add(box, key):
    edit(box, dict.fromkeys([*box.stack.repos, key], REPO))


def test_an_update_killed_at_each_kind_of_creation_resumes(box):
    add(box, "cut-short")
    kills = [
        ("POST", "/orgs/acme/repos"),
        ("POST", "/rulesets"),
        ("POST", "/deployment-branch-policies"),
        ("PATCH", "/git/refs/"),
    ]
    for method, path in kills:
        kill_at(box, method, path)
        recover(box)
    box.up()
    assert outcome(box, "cut-short") == outcome(box, "undisturbed")
    assert writes_of_another_up(box) == []


def test_server_errors_and_rate_limits_are_waited_out_or_recovered_from(box):
    add(box, "unlucky")
    box.github.clear_requests()
    box.github.inject("error", "GET", "/orgs/acme/teams/")
    box.github.inject("rate_limit", "GET", "/repos/acme/unlucky")
    box.github.inject("error", "POST", "/git/trees", times=2)
    box.github.inject("error_after", "PATCH", "/git/refs/")
    box.github.inject("secondary_rate_limit", "PUT", "/secrets/")
    # The provider repeats this, and GitHub then refuses the repeat, which fails the update.
    box.github.inject("error_after", "POST", "/rulesets")
    failures = 0
    while box.up(check=False).returncode and failures < 3:
        failures += 1
        recover(box)
    assert {502, 403} <= {request.status for request in box.github.requests(bodies=False)}
    assert failures == 1
    assert outcome(box, "unlucky") == outcome(box, "undisturbed")
    assert writes_of_another_up(box) == []
