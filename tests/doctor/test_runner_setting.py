import pytest

from slipway.doctor.runner_setting import check_runner_setting
from slipway.observe.github.api import GitHubApi
from tests.doctor.helpers import CPU, said, stack
from tests.github.helpers import ok

GPU = {"tests": {"gpu": {"image": "python:3.12", "run": "pytest", "pool": "gpu"}}}
SETTING = "/orgs/thrifty/actions/permissions/self-hosted-runners"


@pytest.fixture
def owner(org):
    client = org.clients["owner"]
    yield client
    ok(client.put(SETTING, json={"enabled_repositories": "all"}))


def test_the_advice_is_followed_until_the_repo_can_register_a_runner(org, owner):
    repo = ok(owner.post("/orgs/thrifty/repos", json={"name": "Pooled"}))
    api = GitHubApi("thrifty", org.tokens["owner"])

    def report(*names):
        repos = {"plain": CPU, **dict.fromkeys(names, GPU)}
        return said(check_runner_setting(stack({"owner": "thrifty"}, repos=repos), api))

    def register():
        runner = {"name": "one", "runner_group_id": 1, "labels": ["gpu"]}
        return owner.post("/repos/thrifty/Pooled/actions/runners/generate-jitconfig", json=runner).status_code

    assert report("pooled") == ""
    for setting in ("none", "selected"):
        ok(owner.put(SETTING, json={"enabled_repositories": setting}))
        assert report("pooled").startswith("FAIL thrifty does not let pooled have self-hosted runners")
        assert register() == 403
    ok(owner.put(f"{SETTING}/repositories/{repo['id']}"))
    assert (report("pooled"), register()) == ("", 201)
    assert report("pooled", "unborn").startswith("warn thrifty does not let unborn have")


def test_an_app_that_cannot_read_the_setting_gets_a_warning(org, api):
    pooled = stack(repos={"lib": GPU})
    assert said(check_runner_setting(pooled, api)) == ""
    assert said(check_runner_setting(pooled, GitHubApi("acme", org.tokens["reader"]))).startswith("warn cannot confirm")


def test_a_stack_with_no_pool_leg_is_not_asked_about(api):
    assert list(check_runner_setting(stack(repos={"lib": CPU}), api)) == []
