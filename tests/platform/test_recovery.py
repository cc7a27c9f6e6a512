"""An update that is killed, or that GitHub fails, ends as an undisturbed one does after the documented recovery."""

import os
import signal
import subprocess

import pytest

from tests.platform.stacks import LEG, edit, now, stack, writes_of_another_up

pytestmark = pytest.mark.slow

REPO = {"teams": {"infra": "admin"}, "tests": {"cpu": {**LEG, "when": "pr"}}, "release": {"pypi": "token"}}


def recover(box):
    """The commands under "An update was interrupted" in docs/troubleshooting.md."""
    box.pulumi("cancel", "--yes")
    box.pulumi("refresh", "--yes", "--skip-preview", "--clear-pending-creates")


def kill_at(box, method, path):
    """Kills pulumi when GitHub has carried out a request, and before the reply arrives."""
    box.github.inject("hold_after", method, path)
    pulumi = box.spawn("pulumi", "up", "--yes", "--skip-preview", stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    box.github.wait_until_held()
    os.killpg(pulumi.pid, signal.SIGKILL)
    pulumi.wait()
    box.state.processes.end(pulumi.pid)
    box.github.clear_faults()


def outcome(box, key):
    name = f"acme/{key}"
    repo = now(box)[name]
    files = {path: text.replace(key.encode(), b"KEY") for path, text in box.github.files(name, "main").items()}
    rulesets = sorted((r["name"], r["conditions"], r["rules"], r["bypass_actors"]) for r in repo.rulesets)
    policies = box.api.get(f"/repos/{name}/environments/test-pypi/deployment-branch-policies").json()["branch_policies"]
    return {
        "files": files,
        "rulesets": rulesets,
        "policies": sorted((policy["type"], policy["name"]) for policy in policies),
        "secrets": (repo.secrets, repo.environment_secrets),
        "variables": repo.variables,
        "teams": [team["slug"] for team in box.api.get(f"/repos/{name}/teams").json()],
    }


@pytest.fixture(scope="module")
def box(module_sandbox):
    box = module_sandbox(stack({"undisturbed": REPO}))
    box.up()
    return box


def add(box, key):
    edit(box, dict.fromkeys([*box.stack.repos, key], REPO))


def test_an_update_killed_at_each_kind_of_creation_resumes(box):
    add(box, "interrupted")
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
    assert outcome(box, "interrupted") == outcome(box, "undisturbed")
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
    box.github.inject("error_after", "POST", "/actions/variables")
    failures = 0
    while box.up(check=False).returncode and failures < 3:
        failures += 1
        recover(box)
    assert {502, 403} <= {request.status for request in box.github.requests(bodies=False)}
    assert failures == 1
    assert outcome(box, "unlucky") == outcome(box, "undisturbed")
    assert writes_of_another_up(box) == []
