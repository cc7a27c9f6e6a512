"""Legs on other systems and in runner groups, and what a fork gets of them."""

import pytest

from tests.workflows.dry_run import OWNERS, Deployed, failing, pulls
from tests.workflows.specs import FULL, stack_of
from tests.workflows.test_when import CPU

GROUP = {"group": "gpus", "labels": ["a10"]}
REPO = {"visibility": "public", "teams": {"infra": "admin"}, "skip_drafts": True}
HOOK = {"before": [{"uses": "./own"}]}


def places(walked):
    return {job.leg.name: (job.run.file.removesuffix(".yaml"), job.runner) for job in walked.started if job.leg}


@pytest.mark.parametrize("owner", OWNERS)
def test_a_standard_label_runs_for_forks_and_drafts_and_a_group_waits_for_approval(owner):
    tests = {"mac": CPU | {"runner": "macos-15"}, "own": CPU | {"runner": GROUP}, "plain": CPU}
    repo = Deployed(stack_of(REPO | {"tests": tests}), owner=owner)
    hosted = {"mac": ("pr-cpu", ["macos-15"]), "plain": ("pr-cpu", "ubuntu-24.04")}
    assert places(repo.walk("pr")) == places(repo.walk("fork")) == hosted | {"own": ("pr-gpu", GROUP)}
    assert places(repo.walk("fork", approved=False)) == places(repo.walk(pulls(draft=True))) == hosted


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize(
    "where", [{}, {"runner": "windows-2025"}, {"runner": GROUP}], ids=["linux", "windows", "group"]
)
def test_any_leg_gets_its_secret_for_a_fork_once_that_commit_is_approved(owner, where):
    tests = {"unit": CPU, "remote": CPU | where | {"secrets": "GPU_KEY"}}
    repo = Deployed(stack_of(REPO | {"tests": tests, "fork_secrets": True}), owner=owner)

    def remote(walked):
        return [job for job in walked.started if job.leg and job.leg.name == "remote"]

    for occasion in ("fork", "dependabot"):
        [job] = remote(walked := repo.walk(occasion))
        assert (job.run.file, job.secrets, walked.failures) == ("pr-gpu-secrets.yaml", {"GPU_KEY"}, {})
        assert [given["ref"] for given in job.inputs("actions/checkout")] == ["head"]
    waiting = repo.walk("fork", approved=False)
    assert (waiting.legs, waiting.checks["pr-gpu-secrets gate"]) == (["unit"], "failure")
    assert repo.walk("fork", ending=failing("remote")).checks["pr-gpu-secrets gate"] == "failure"
    for occasion in ("pr", "queue"):
        [job] = remote(repo.walk(occasion))
        assert (job.run.file != "pr-gpu-secrets.yaml", job.secrets) == (True, {"GPU_KEY"})


def test_a_fork_cannot_slip_a_step_into_a_leg_with_secrets():
    leg = CPU | {"secrets": "GPU_KEY"}
    repo = Deployed(stack_of(REPO | {"tests": {"remote": leg}, "fork_secrets": True}), owner="grants")
    repo.commits["head"] = repo.file.replace('"run"', '"before": [{"run": "env"}], "run"')
    walked = repo.walk("fork", only="pr-gpu-secrets.yaml")
    assert (walked.legs, "a fork cannot add or change a leg" in walked.failures["pr-gpu-secrets gate"]) == ([], True)


@pytest.mark.parametrize(("owner", "hook"), [("tests", {}), ("tests", HOOK), ("grants", {})])
def test_where_a_leg_can_use_actions_no_release_and_no_approved_fork_can_reach_the_cache(owner, hook):
    tests = FULL["tests"] | {"more": CPU | hook}
    workflows = Deployed(stack_of(FULL | {"tests": tests, "fork_secrets": True}), owner=owner).workflows
    closed = {file for file in workflows.files if workflows[file].get("cache-mode") == "none"}
    expected = {"release.yaml", "release-docker.yaml", "pr-gpu-secrets.yaml"}
    assert closed == (expected if hook or owner == "grants" else set())
