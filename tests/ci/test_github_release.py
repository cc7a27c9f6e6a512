"""The check for an admin and the GitHub release, against the stand-in."""

import time
from pathlib import Path

import pytest

from slipway.sandbox.github import DEPLOY, serve
from tests.ci.live_repo import LiveRepo
from tests.ci.wheels import describe

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("github")) as hub:
        hub.create_org("acme", teams={"infra": ["alice"], "ml": ["bob"]})
        hub.create_app(1, "acme", DEPLOY)
        yield hub


@pytest.fixture
def repo(hub):
    repo = LiveRepo(hub)
    for team, permission in (("infra", "admin"), ("ml", "maintain")):
        repo.api.put(f"/orgs/acme/teams/{team}/repos/{repo.name}", json={"permission": permission}).raise_for_status()
    return repo


@pytest.mark.parametrize(("actor", "ok"), [("alice", True), ("bob", False), ("eve", False)])
def test_only_an_admin_passes_the_actor_check(repo, actor, ok):
    assert repo.step("require-admin", {"contents": "read"}, GITHUB_TRIGGERING_ACTOR=actor).ok == ok


def test_a_passing_error_from_github_is_tried_again(repo, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    repo.hub.inject("error", path="/permission", times=2)
    assert repo.step("require-admin", {"contents": "read"}, GITHUB_TRIGGERING_ACTOR="alice").ok


def release(repo, tag, text, names=("a",)):
    files = [Path(f"../dist/{name}-1.0-py3-none-any.whl") for name in names]
    files[0].parent.mkdir(exist_ok=True)
    for file in files:
        file.write_text(text)
    describe(files[0].parent, *files)
    env = {"settings": {"packages": {"": {"to": "github"}}}, "GITHUB_REF_NAME": tag, "RUNNER_TEMP": ".."}
    return repo.step("github-release", {"contents": "write"}, **env)


def test_a_release_of_images_alone_has_no_files(repo, checkout):
    checkout.tag("v1.0.0")
    assert repo.step("github-release", {"contents": "write"}, settings={}, GITHUB_REF_NAME="v1.0.0").ok
    assert repo.get("/releases/latest")["assets"] == []


def test_a_hotfix_or_a_pre_release_does_not_become_the_latest_github_release(repo, checkout):
    for tag in ("v2.0.0", "v1.0.1", "v3.0.0rc1", "v2.0.0"):
        if tag not in checkout.git("tag").split():
            checkout.tag(tag)
        ran = release(repo, tag, "wheel")
        assert ran.ok, ran.log
    releases = {found["tag_name"]: (found["prerelease"], len(found["assets"])) for found in repo.get("/releases")}
    assert releases == {"v2.0.0": (False, 1), "v1.0.1": (False, 1), "v3.0.0rc1": (True, 1)}
    assert repo.get("/releases/latest")["tag_name"] == "v2.0.0"


def test_a_new_build_replaces_the_files_of_a_draft_release_but_not_of_a_published_one(repo, checkout):
    checkout.tag("v1.0.0")
    repo.hub.inject("error_after", method="POST", path="/assets")
    assert [release(repo, "v1.0.0", text, "ab").ok for text in ("1", "22", "333")] == [False, True, True]
    assert [asset["size"] for asset in repo.get("/releases/latest")["assets"]] == [2, 2]
