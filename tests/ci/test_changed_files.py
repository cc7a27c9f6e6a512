"""The changes that a plan sees in a real git history."""

import contextlib
import json
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from slipway.ci import web
from slipway.ci.settings import PATH as LOCK
from slipway.rehearsal.event import Event
from slipway.rehearsal.results import Run
from slipway.spec import library
from slipway.workflows import files_of
from tests.ci.steps import step
from tests.workflows.dry_run import pull
from tests.workflows.hub import Hub
from tests.workflows.specs import MATRIX, stack_of

LEG = {"image": "a/b:1", "run": "pytest", "paths": "src/**", "when": ["pr", "push"]}
REPO = {
    "visibility": "public",
    "teams": {"infra": "admin"},
    "protect": ["release/*"],
    "fork_secrets": True,
    "images": {"matrix": "m.yaml"},
    "tests": {"leg": LEG, "hub": LEG | {"pool": "gpu", "secrets": "HF_TOKEN"}},
}
FILES = {path: text for path, text in files_of(stack_of(REPO), "lib").items() if path in (LOCK, library.PATH)}


@pytest.fixture(autouse=True)
def library_files(checkout):
    checkout.commit(FILES | {"m.yaml": MATRIX})


def plan(pipeline, event, payload, **env):
    (file := Path("../event.json")).write_text(json.dumps(payload))
    hub, permissions = Hub(), {"actions": "read", "pull-requests": "read"}
    hub.pulls[7] = payload.get("pull_request")
    run = {
        "RUN_ID": 1,
        "RUN_ATTEMPT": 1,
        "SHA": "tip",
        "REPOSITORY": "acme/lib",
        "TOKEN": "token",
        "REF_TYPE": "branch",
    }
    run |= {"EVENT_NAME": event, "EVENT_PATH": file, "WORKFLOW_REF": f"{pipeline}.yaml@main"}
    hub.add(Run(1, f"{pipeline}.yaml", Event(event, "", "tip", "ann", payload)))
    with mock.patch.object(web, "github_bytes", lambda *request: hub.answer(permissions, *request)):
        return step("plan", PIPELINE=pipeline, **{f"GITHUB_{name}": value for name, value in run.items()}, **env)


def is_due(pipeline, event, payload, **env):
    ran = plan(pipeline, event, payload, **env)
    assert ran.ok, ran.log
    return "legs" in ran.outputs


def pull_request(base, branch, head, **details):
    return {"pull_request": pull(head=head, **details) | {"base": {"sha": base, "ref": branch}}}


def merged_is_due(checkout, base, branch="main", main=None, pipeline="pr-cpu", told=None):
    """Merges HEAD into `base`, as GitHub does for a pull request into `branch`. The event may tell of an older base."""
    head = checkout.git("rev-parse", "HEAD")
    checkout.git("update-ref", "refs/remotes/origin/main", main or base)
    checkout.git("switch", "--detach", base)
    checkout.git("merge", "--no-ff", "--no-edit", head)
    return is_due(pipeline, "pull_request", pull_request(told or base, branch, head), GITHUB_REF="refs/pull/1/merge")


@pytest.mark.parametrize(("old", "new", "due"), [("src/a", "b", True), ("b", "src/a", True), ("b", "c", False)])
def test_both_ends_of_a_rename_count(checkout, old, new, due):
    base = checkout.commit({old: "text\n" * 20, "src/kept": ""})
    checkout.git("mv", old, new)
    checkout.commit({})
    assert merged_is_due(checkout, base) == due


def test_a_submodules_new_commit_counts_though_gitmodules_ignores_it(checkout):
    base = checkout.commit({".gitmodules": '[submodule "ops"]\npath = src/ops\nurl = ../ops\nignore = all\n'})
    checkout.git("update-index", "--add", "--cacheinfo", f"160000,{base},src/ops")
    checkout.git("commit", "--allow-empty", "--message", "Add a submodule")
    assert merged_is_due(checkout, base)


@pytest.mark.slow
def test_a_file_counts_behind_3000_others_whatever_its_name(checkout):
    base = checkout.commit({})
    checkout.commit({f"docs/{number}": "" for number in range(3001)} | {'src/é "a"\n.py': ""})
    assert merged_is_due(checkout, base)


@pytest.mark.parametrize(("below", "due"), [("src/a.py", True), ("docs/b.md", False)])
def test_a_stacked_pull_request_counts_what_it_would_bring_if_it_were_retargeted(checkout, below, due):
    main, base, _ = (checkout.commit(files) for files in ({}, {below: ""}, {"docs/a.md": ""}))
    assert merged_is_due(checkout, base, "topic", main) == due


def test_a_retargeted_pull_request_is_not_planned_while_github_still_merges_it_into_the_old_base(checkout):
    main, old_base, _ = (checkout.commit(files) for files in ({}, {"docs/b.md": ""}, {"docs/a.md": ""}))
    with pytest.raises(AssertionError, match="Push a commit, to test it on main"):
        merged_is_due(checkout, old_base, "main", main)


def test_what_has_reached_the_base_since_the_merge_does_not_count(checkout):
    base, main = checkout.commit({}), checkout.commit({"src/a.py": ""})
    checkout.git("switch", "--detach", base)
    checkout.commit({"docs/a.md": ""})
    assert not merged_is_due(checkout, base, main=main)


def test_a_push_counts_all_of_its_commits_and_a_new_branch_counts_everything(checkout):
    first, second, _ = (checkout.commit({path: ""}) for path in ("a", "src/a", "b"))
    assert [is_due("push", "push", {"before": before}) for before in (first, second, "0" * 40)] == [True, False, True]


@pytest.mark.parametrize(("changed_by", "builds"), [("base", False), ("topic", True)])
def test_what_others_merged_since_the_events_base_is_not_the_pull_requests_change(checkout, changed_by, builds):
    stale, tips = checkout.commit({}), {}
    for branch in ("base", "topic"):
        checkout.git("switch", "--create", branch, stale)
        checkout.commit({"docker/Dockerfile": "new"} if branch == changed_by else {})
        tips[branch] = checkout.commit({f"{branch}.py": ""})
    assert merged_is_due(checkout, tips["base"], pipeline="pr-docker", told=stale) == builds


@pytest.mark.parametrize(("base", "builds"), [("lower", True), ("release/1", False)])
def test_a_stacked_pull_request_stages_the_images_that_it_would_change_if_it_were_retargeted(checkout, base, builds):
    main, lower, _ = (checkout.commit(files) for files in ({}, {"docker/Dockerfile": "RUN false"}, {"README.md": ""}))
    checkout.git("update-ref", f"refs/remotes/origin/{base}", lower)
    assert merged_is_due(checkout, lower, base, main, "pr-docker") == builds


@pytest.fixture
def from_a_fork(checkout, tmp_path):
    """Commits files where only `git fetch` finds them, and others to the base. Returns the pull request."""

    def commit(files, since=None):
        subprocess.run(["git", "clone", "--quiet", ".", tmp_path / "origin"], check=True)
        checkout.git("remote", "add", "origin", str(tmp_path / "origin"))
        checkout.git("update-ref", "refs/remotes/origin/main", base := checkout.commit(since or {}))
        with contextlib.chdir(tmp_path / "origin"):
            return pull_request(base, "main", checkout.commit(files), repo="eve/lib")

    return commit


@pytest.mark.parametrize(("path", "due"), [("src/a", True), ("docs/a", False)])
def test_the_privileged_trigger_sees_a_forks_change_without_checking_it_out(from_a_fork, path, due):
    assert is_due("pr-gpu-secrets", "pull_request_target", from_a_fork({path: ""})) == due
    assert not Path(path).exists()


@pytest.mark.parametrize("changer", ["fork", "base"])
def test_git_tells_a_fork_that_changes_a_leg_with_secrets_from_one_that_is_behind_its_base(from_a_fork, changer):
    changed = {library.PATH: FILES[library.PATH].replace("pytest", "env")}
    event = from_a_fork(changed) if changer == "fork" else from_a_fork({"src/a": ""}, since=changed)
    ran = plan("pr-gpu-secrets", "pull_request_target", event)
    assert (ran.ok, "a fork cannot add or change" in ran.log) == (changer == "base", changer == "fork")
