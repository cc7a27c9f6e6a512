"""The check for an admin and the GitHub release, against the stand-in."""

import time
from itertools import count
from pathlib import Path

import pytest

from slipway.sandbox.github import DEPLOY, serve
from tests.ci.steps import step
from tests.ci.wheels import describe

pytestmark = pytest.mark.slow

NUMBERS = count()


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("github")) as hub:
        hub.create_org("acme", teams={"infra": ["alice"], "ml": ["bob"]})
        hub.create_app(1, "acme", DEPLOY)
        yield hub


class Repo:
    def __init__(self, hub):
        self.hub, self.name = hub, f"acme/lib{next(NUMBERS)}"
        self.api = hub.api(hub.user_token("olive", owner_of="acme"))
        self.api.post("/orgs/acme/repos", json={"name": self.name[5:], "auto_init": True}).raise_for_status()
        for team, permission in (("infra", "admin"), ("ml", "maintain")):
            self.api.put(
                f"/orgs/acme/teams/{team}/repos/{self.name}", json={"permission": permission}
            ).raise_for_status()

    def get(self, path):
        return self.api.get(f"/repos/{self.name}{path}").raise_for_status().json()

    def run(self, name, permissions, **env):
        return step(
            name,
            GITHUB_API_URL=f"{self.hub.url}/api/v3",
            GITHUB_SERVER_URL=self.hub.url,
            GITHUB_REPOSITORY=self.name,
            GITHUB_TOKEN=self.hub.workflow_token(self.name, permissions),
            GITHUB_SHA="abc",
            **env,
        )


@pytest.fixture
def repo(hub):
    return Repo(hub)


@pytest.mark.parametrize(("actor", "ok"), [("alice", True), ("bob", False), ("eve", False)])
def test_only_an_admin_passes_the_actor_check(repo, actor, ok):
    assert repo.run("require-admin", {"contents": "read"}, GITHUB_TRIGGERING_ACTOR=actor).ok == ok


def test_a_passing_error_from_github_is_tried_again(repo, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    repo.hub.inject("error", path="/permission", times=2)
    assert repo.run("require-admin", {"contents": "read"}, GITHUB_TRIGGERING_ACTOR="alice").ok


def release(repo, tag, text, names=("a",)):
    files = [Path(f"../dist/{name}-1.0-py3-none-any.whl") for name in names]
    files[0].parent.mkdir(exist_ok=True)
    for file in files:
        file.write_text(text)
    describe(files[0].parent, *files)
    env = {"settings": {"packages": {"": {"to": "github"}}}, "GITHUB_REF_NAME": tag, "RUNNER_TEMP": ".."}
    return repo.run("github-release", {"contents": "write"}, **env)


def test_a_release_of_images_alone_has_no_files(repo, checkout):
    checkout.tag("v1.0.0")
    assert repo.run("github-release", {"contents": "write"}, settings={}, GITHUB_REF_NAME="v1.0.0").ok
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
