"""The comment and the drift issue, read back from the GitHub stand-in."""

import itertools

import pytest

from slipway.previews.github import MARK
from slipway.previews.planning import Assignment
from slipway.previews.publishing import publish
from slipway.previews.result import Change, Result
from slipway.workflows.previews import Target
from tests.previews.infra import REPO, comments, ok

pytestmark = pytest.mark.slow

TARGETS = [Target(stack=name, organization="acme") for name in ("dev", "prod")]
CLEAN = Result(stack="dev", warnings=["a standing warning"])
CHANGED = Result(stack="prod", changes=[Change(action="delete", kind="Role", name="old")])
_BRANCHES = itertools.count()


@pytest.fixture
def api(hub):
    return hub.api(hub.user_token("dev"))


@pytest.fixture
def plan(hub, api):
    branch = f"change-{next(_BRANCHES)}"
    commit = hub.commit(REPO, branch, {"stacks/prod.yaml": branch})
    pull = ok(api.post(f"/repos/{REPO}/pulls", json={"title": "Change", "head": branch, "base": "main"}))
    return Assignment(task="preview", pull=pull["number"], commit=commit, targets=TARGETS)


@pytest.fixture
def finish(tmp_path_factory):
    def finish(plan, *results):
        folder = tmp_path_factory.mktemp("results")
        for result in results:
            (folder / f"{result.stack}.json").write_text(result.model_dump_json())
        publish(plan, folder, "https://example.com/run")

    return finish


def test_all_stacks_share_one_comment_that_is_updated_in_place(api, plan, finish):
    theirs = ok(api.post(f"/repos/{REPO}/issues/{plan.pull}/comments", json={"body": MARK + "mine"}))
    finish(plan, CLEAN)
    (first,) = comments(api, plan.pull)
    assert "### `dev`: no changes" in first["body"]
    assert "### `prod`: failed" in first["body"]

    finish(plan, CLEAN, CHANGED)
    mine, second = ok(api.get(f"/repos/{REPO}/issues/{plan.pull}/comments"))
    assert (mine["body"], second["id"]) == (theirs["body"], first["id"])
    assert "### `prod`: 1 to delete" in second["body"]


def test_a_request_that_took_effect_before_a_502_leaves_one_comment(hub, api, plan, finish):
    hub.inject("error_after", method="POST", path="/comments$")
    finish(plan, CLEAN, CHANGED)
    assert len(comments(api, plan.pull)) == 1


def test_a_run_for_an_earlier_commit_says_nothing(hub, api, plan, finish):
    hub.commit(REPO, ok(api.get(f"/repos/{REPO}/pulls/{plan.pull}"))["head"]["ref"], {"later": "push"})
    finish(plan, CLEAN, CHANGED)
    assert comments(api, plan.pull) == []


def test_one_issue_is_open_while_there_is_drift_or_a_check_fails(api, finish):
    def states():
        listed = ok(api.get(f"/repos/{REPO}/issues", params={"state": "all"}))
        return sorted(each["state"] for each in listed if "pull_request" not in each)

    drift, repaired = Assignment(task="drift", targets=TARGETS), Result(stack="prod")
    finish(drift, CLEAN, repaired)
    assert states() == []
    finish(drift, CLEAN, CHANGED)
    finish(drift, CLEAN, CHANGED)
    assert states() == ["open"]
    finish(drift, CLEAN, repaired)
    assert states() == ["closed"]
    finish(drift, CLEAN)
    assert states() == ["closed", "open"]
