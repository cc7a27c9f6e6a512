"""Who may do what in the store: the trust that a run gets, and what IAM makes of it."""

import pytest

from slipway.components.runners import store_policy
from slipway.controller.model.trust import NIGHTLY_WORKFLOW, RELEASE_WORKFLOW, origin_of, trust_of
from tests.judges import iam_allows
from tests.node.machines import PROJECT

MAIN, OTHER = "a" * 40, "b" * 40


def run(event, ref="refs/heads/main", sha=MAIN, called_at=None, head=1, called_in="Acme/Trainer", **more):
    called = {"path": f"{called_in}/.github/workflows/pytest-gpu.yaml@{sha}", "ref": ref, "sha": called_at or sha}
    return {
        "event": event,
        "path": ".github/workflows/daily.yaml",
        "head_branch": "main",
        "head_sha": sha,
        "repository": {"id": 1, "full_name": "acme/trainer"},
        "head_repository": head and {"id": head},
        "referenced_workflows": [called],
    } | more


NIGHTLY = run("schedule")["referenced_workflows"][0] | {"path": f"acme/trainer/{NIGHTLY_WORKFLOW}@{MAIN}"}
RUNS = {
    "a push to main": (run("push"), "trusted"),
    "the daily run": (run("schedule"), "trusted"),
    "its re-run": (run("schedule", run_attempt=2), "trusted"),
    "one with a nightly": (run("schedule", referenced_workflows=[NIGHTLY]), "trusted"),
    "a re-run that may publish one": (run("schedule", referenced_workflows=[NIGHTLY], run_attempt=2), "release"),
    "a re-run that cannot": (run("workflow_dispatch", referenced_workflows=[NIGHTLY], run_attempt=2), "trusted"),
    "a manual run on main": (run("workflow_dispatch"), "trusted"),
    "a manual run on another branch": (run("workflow_dispatch", "refs/heads/wip", head_branch="wip"), "branch"),
    "a pull request": (run("pull_request", "refs/pull/7/merge"), "branch"),
    "a merge queue": (run("merge_group", "refs/heads/gh-readonly-queue/main/pr-7"), "branch"),
    "a fork's branch called main": (run("pull_request", head=2), "fork"),
    "Dependabot's": (run("pull_request", "refs/pull/7/merge", head_branch="dependabot/pip/torch-3"), "fork"),
    "a deleted fork": (run("pull_request", head=None), "fork"),
    "main's workflow on someone's code": (run("pull_request_target"), "fork"),
    "a comment": (run("issue_comment"), "fork"),
    "a tag": (run("push", "refs/tags/v1", head_branch="v1"), "release"),
    "a release's dry run on main": (run("workflow_dispatch", path=RELEASE_WORKFLOW), "release"),
    "a tag called main": (run("push", "refs/tags/main", OTHER), "release"),
    "a tag called main that calls main's workflow": (run("push", sha=OTHER, called_at=MAIN), "release"),
    "a tag called main that calls a fork's main": (run("push", sha=OTHER, called_in="eve/trainer"), "release"),
    "a push whose ref cannot be told": (run("push", referenced_workflows=None), "release"),
}


@pytest.mark.parametrize(("record", "trust"), RUNS.values(), ids=RUNS)
def test_only_the_tip_of_the_trusted_branch_is_trusted(record, trust):
    assert trust_of(origin_of(record), "main") == trust
    assert trust_of(origin_of(record), "") != "trusted"


def test_the_release_workflow_has_the_path_that_the_controller_knows():
    assert (PROJECT / "examples/rendered/trainer" / RELEASE_WORKFLOW).exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("action", "key", "allowed"),
    [
        ("s3:PutObject", "caches/acme/trainer/pip/gpu.tar", "trusted"),
        ("s3:GetObject", "caches/acme/trainer/pip/gpu.tar", "branch trusted"),
        ("s3:ListBucket", "caches/acme/trainer/pip/", "branch trusted"),
        ("s3:PutObject", "caches/acme/trainer/public.pip/gpu.tar", "trusted"),
        ("s3:GetObject", "caches/acme/trainer/public.pip/gpu.tar", "fork branch trusted"),
        ("s3:ListBucket", "caches/acme/trainer/public.pip/", "fork branch trusted"),
        ("s3:DeleteObject", "caches/acme/trainer/pip/gpu.tar", ""),
        ("s3:PutObject", "caches/acme/trainer-2/pip/gpu.tar", ""),
        ("s3:GetObject", "caches/acme/trainer-2/pip/gpu.tar", ""),
        ("s3:ListBucket", "caches/acme/", ""),
        ("s3:PutObject", "legs/acme/trainer/trusted/gpu.json", "trusted"),
        ("s3:GetObject", "legs/acme/trainer/trusted/gpu.json", "fork branch trusted release"),
        ("s3:PutObject", "legs/acme/trainer/branch/gpu.json", "branch"),
        ("s3:GetObject", "legs/acme/trainer/branch/gpu.json", "fork branch"),
        ("s3:PutObject", "legs/acme/trainer/fork/gpu.json", "fork"),
        ("s3:GetObject", "legs/acme/trainer/fork/gpu.json", "fork"),
        ("s3:PutObject", "legs/acme/trainer/release/gpu.json", ""),
        ("s3:PutObject", "legs/acme/trainer/fork/other.json", ""),
        ("s3:PutObject", "legs/acme/trainer/fork/gpu.json.2", ""),
        ("s3:PutObject", "caches/acme/trainer/pip/other.tar", ""),
        ("s3:GetObject", "caches/acme/trainer/pip/other.tar", "branch trusted"),
        ("s3:PutObject", "programs/abc", ""),
    ],
)
def test_iam_allows_each_session_only_what_its_tags_say(action, key, allowed):
    assert [trust for trust in ("fork", "branch", "trusted", "release") if may(trust, action, key)] == allowed.split()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("key", "in_parts"), [("caches/acme/trainer/pip/gpu.tar", True), ("legs/acme/trainer/trusted/gpu.json", False)]
)
def test_only_a_cache_may_pass_one_requests_size_and_nothing_may_choose_a_dearer_class(key, in_parts):
    assert may("trusted", "s3:PutObject", key, {"s3:ObjectCreationOperation": "true"})
    assert may("trusted", "s3:PutObject", key, {"s3:ObjectCreationOperation": "false"}) == in_parts
    assert not may("trusted", "s3:PutObject", key, {"s3:x-amz-storage-class": "DEEP_ARCHIVE"})


def may(trust, action, key, more=None):
    policy = {"Version": "2012-10-17", "Statement": store_policy.statements("store")}
    tags = {"repo": "acme/trainer", "trust": trust, "leg": "gpu"}
    context = {f"aws:PrincipalTag/{name}": value for name, value in tags.items()} | (more or {})
    if action == "s3:ListBucket":
        return iam_allows(policy, action, "arn:aws:s3:::store", context | {"s3:prefix": key})
    return iam_allows(policy, action, f"arn:aws:s3:::store/{key}", context)
