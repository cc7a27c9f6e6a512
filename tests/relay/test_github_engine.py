"""The GitHub relay under the real engine."""

import subprocess
import time
from pathlib import Path

import psutil
import pytest

from slipway.sandbox.github import DEPLOY
from tests.relay.engine import Stack, sandbox_for

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with sandbox_for("github", tmp_path_factory.mktemp("project")) as box:
        box.github.create_org("acme", plan="enterprise", teams={"infra": ["alice"]})
        box.github.create_app(1, "acme", DEPLOY)
        yield box


@pytest.fixture(scope="module")
def env(box):
    return {"GITHUB_TOKEN": box.github.app_token(1)}


@pytest.fixture(scope="module")
def api(box, env):
    return box.github.api(env["GITHUB_TOKEN"])


def assert_built(box, api, name, secret):
    def get(path=""):
        return api.get(f"/repos/acme/{name}{path}").raise_for_status().json()

    assert get()["default_branch"] == "dev"
    assert box.github.files(f"acme/{name}", "dev")["a/b.txt"] == b"text"
    assert box.github.secrets(f"acme/{name}") == {"S": secret}
    assert box.github.secrets(f"acme/{name}", "pypi") == {"T": "hunter4"}
    assert [hook["config"]["secret"] for hook in box.github.hooks(f"acme/{name}")] == ["hunter3"]
    assert get("/actions/variables/V")["value"] == "1"
    assert get("/actions/permissions/workflow")["default_workflow_permissions"] == "write"
    assert api.get(f"/orgs/acme/teams/infra/repos/acme/{name}").is_success
    protection = {rule["type"]: rule for rule in get("/environments/pypi")["protection_rules"]}
    assert protection["required_reviewers"]["prevent_self_review"] is True
    (policy,) = get("/environments/pypi/deployment-branch-policies")["branch_policies"]
    assert (policy["type"], policy["name"]) == ("tag", "v*")
    (ruleset,) = get("/rulesets")
    rules = {rule["type"]: rule.get("parameters") for rule in get(f"/rulesets/{ruleset['id']}")["rules"]}
    assert set(rules) == {"update", "merge_queue", "pull_request", "required_status_checks"}
    assert rules["merge_queue"]["merge_method"] == "SQUASH"
    assert rules["pull_request"]["allowed_merge_methods"] == ["squash"]
    assert rules["required_status_checks"]["do_not_enforce_on_create"] is True


def test_a_repo_is_built_repaired_renamed_and_destroyed(box, env, api):
    stack = Stack(box, "life", env, name="first")
    stack.up()
    assert_built(box, api, "first", "hunter2")
    assert stack.outputs == {"methods": ["squash"]}
    stack.run("refresh", "--yes", "--skip-preview", "--expect-no-changes")

    box.github.commit("acme/first", "dev", {"a/b.txt": "edited"})
    (ruleset,) = api.get("/repos/acme/first/rulesets").json()
    api.put(f"/repos/acme/first/rulesets/{ruleset['id']}", json={"enforcement": "disabled"}).raise_for_status()
    api.delete("/repos/acme/first/actions/variables/V").raise_for_status()
    drift = stack.preview("--refresh")
    assert {name: (step["op"], list(step["detailedDiff"] or [])) for name, step in drift.items()} == {
        "file": ("update", ["content"]),
        "rules": ("update", ["enforcement"]),
        "variable": ("create", []),
    }
    assert drift["file"]["oldState"]["inputs"]["content"] == "edited"

    box.github.clear_requests()
    stack.up("--refresh", name="second", key="renamed", secret="hunter5")
    assert_built(box, api, "second", "hunter5")
    deleted = {
        request.path.split("/first/")[-1].split("/")[0]
        for request in box.github.requests()
        if request.method == "DELETE"
    }
    assert deleted == {"", "hooks"}  # the first is the team's access
    assert stack.preview("--refresh") == {}
    assert "hunter" not in stack.state
    assert env["GITHUB_TOKEN"] not in stack.state

    stack.run("destroy", "--yes", "--skip-preview")
    assert api.get("/repos/acme/second").status_code == 404


def test_an_import_keeps_the_settings_that_it_ignores(box, env, api):
    settings = {"description": "Ours", "has_wiki": True, "allow_merge_commit": False}
    others = dict.fromkeys(("has_issues", "has_projects", "has_downloads"), False)
    api.post("/orgs/acme/repos", json={"name": "old", "auto_init": True, **settings, **others}).raise_for_status()
    box.github.commit("acme/old", "main", {"README.md": "Hello"})
    box.github.clear_requests()
    stack = Stack(box, "adopt", env, adopt=True)
    stack.up()
    stack.up("--refresh", "--expect-no-changes")
    assert stack.outputs == {"found": ["Ours", "Hello"]}
    assert not [request for request in box.github.requests() if request.write]


def test_a_repo_that_was_half_made_is_finished_by_the_next_update(box, env, api):
    stack = Stack(box, "half", env, name="half", bare=True)
    box.github.inject("error", method="PATCH", path="/half$", times=4)
    failed = stack.up(check=False)
    assert failed.returncode
    assert "502" in failed.stdout
    assert "Traceback" not in failed.stdout
    box.github.clear_requests()
    stack.up()
    assert [request.method for request in box.github.requests() if request.write][:1] == ["PATCH"]


def test_nothing_of_the_relay_outlives_a_killed_engine(box, env):
    Stack(box, "killed", env, name="killed", bare=True).turn()
    box.github.inject("hold", method="POST", path="/orgs/acme/repos")
    engine = box.spawn("pulumi", "up", "--yes", "--skip-preview", env=env, stdout=subprocess.DEVNULL)
    try:
        box.github.wait_until_held()
        (relay,) = [
            child for child in psutil.Process(engine.pid).children() if "slipway.sandbox.relay" in child.cmdline()
        ]
        guardian, provider = relay.children(recursive=True)
        scratch = Path(provider.environ()["TMPDIR"])
        assert scratch.is_dir()
        engine.kill()
        engine.wait()
        deadline = time.monotonic() + 60
        while any(map(is_alive, (relay, guardian, provider))):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert not scratch.exists()
    finally:
        box.github.clear_faults()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
