"""The check for an admin and the GitHub release, against the stand-in."""

import time
from pathlib import Path

import pytest

from slipway.ci.packages import github_release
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


def release(repo, tag, text, names=("a",), to="github"):
    files = [Path(f"../dist/{to}/{name}-1.0-py3-none-any.whl") for name in names]
    files[0].parent.mkdir(parents=True, exist_ok=True)
    for file in files:
        file.write_text(text)
    describe(Path("../dist"), *files)
    env = {"settings": {"packages": {"": {"to": to}}}, "GITHUB_REF_NAME": tag, "RUNNER_TEMP": ".."}
    return repo.step("github-release", {"contents": "write"}, **env)


def test_a_release_of_images_alone_has_no_files(repo, checkout):
    checkout.tag("v1.0.0")
    assert repo.step("github-release", {"contents": "write"}, settings={}, GITHUB_REF_NAME="v1.0.0").ok
    assert repo.get("/releases/latest")["assets"] == []


def test_with_nightlies_the_notes_are_asked_for_since_the_last_release(repo, checkout, monkeypatch):
    for tag in ("v1.0.0", "v1.1.0rc1", "nightly-20260314061700", "v1.1.0", "v2.0.0"):
        checkout.tag(tag)
    real, asked = github_release.github, []
    monkeypatch.setattr(github_release, "github", lambda *call: asked.append(call[-1]) or real(*call))
    assert repo.step(
        "github-release", {"contents": "write"}, settings={"nightly": "github"}, GITHUB_REF_NAME="v1.1.0"
    ).ok
    assert {"tag_name": "v1.1.0", "previous_tag_name": "v1.0.0"} in asked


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


def test_notes_that_are_too_long_are_cut_at_a_line_and_keep_their_link(repo, checkout):
    checkout.tag("v1.0.0")
    for number in range(3):
        change = {"message": f"{number} {'é' * 50_000}", "content": ""}
        repo.api.put(f"/repos/{repo.name}/contents/{number}", json=change).raise_for_status()
    assert release(repo, "v1.0.0", "wheel").ok
    kept, gap, link = repo.get("/releases/latest")["body"].split("\n\n")
    assert (kept[3:], gap) == (f" {'é' * 50_000}", "The rest is left out.")
    assert link.startswith("**Full Changelog**")


def test_a_release_whose_notes_cannot_be_generated_goes_without(repo, checkout):
    checkout.tag("v1.0.0")
    repo.hub.inject("error", path="/generate-notes")
    assert "::warning::The release has no notes" in release(repo, "v1.0.0", "wheel").log
    assert len(repo.get("/releases/latest")["assets"]) == 1


def by_hand(repo, tag, **fields):
    """In a repo whose published releases are immutable."""
    repo.api.put(f"/repos/{repo.name}/immutable-releases").raise_for_status()
    return repo.api.post(f"/repos/{repo.name}/releases", json={"tag_name": tag, **fields}).raise_for_status().json()


def can_take_files(repo, tag):
    return repo.step("check-github-release", {"contents": "read"}, GITHUB_REF_NAME=tag)


def test_a_draft_made_by_hand_keeps_its_notes_and_a_run_can_be_repeated_once_it_is_immutable(repo, checkout):
    checkout.tag("v1.0.0rc1")
    by_hand(repo, "v1.0.0rc1", draft=True, body="Ours")
    for text in ("1", "22"):
        assert can_take_files(repo, "v1.0.0rc1").ok
        ran = release(repo, "v1.0.0rc1", text)
        assert (ran.ok, ran.log) == (True, "Released v1.0.0rc1\n")
    [found] = repo.get("/releases")
    assert (found["body"], found["prerelease"], found["immutable"]) == ("Ours", True, True)
    assert [asset["size"] for asset in found["assets"]] == [1]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_immutable_release_made_by_hand_fails_only_a_run_whose_files_go_nowhere_else(repo, checkout, is_deleted):
    checkout.tag("v1.0.0")
    made = by_hand(repo, "v1.0.0")
    refused = can_take_files(repo, "v1.0.0")
    assert not refused.ok
    assert "is published already and immutable" in refused.log
    if is_deleted:
        repo.api.delete(made["url"]).raise_for_status()
    finished, failed = release(repo, "v1.0.0", "wheel", to="pypi"), release(repo, "v1.0.0", "wheel")
    assert (finished.ok, failed.ok) == (True, False)
    assert "are on the index alone" in finished.log
    assert "keeps a-1.0-py3-none-any.whl from GitHub" in failed.log


def test_an_immutable_release_is_refused_first_though_someone_attached_an_archive(repo, checkout):
    checkout.tag("v1.0.0")
    made = by_hand(repo, "v1.0.0", draft=True)
    repo.api.post(made["upload_url"].partition("{")[0] + "?name=weights.tar.gz", content=b"1").raise_for_status()
    repo.api.patch(made["url"], json={"draft": False}).raise_for_status()
    assert "is published already and immutable" in can_take_files(repo, "v1.0.0").log


def test_a_hotfix_after_a_release_of_another_form_is_not_the_latest_and_says_why(repo, checkout):
    checkout.tag("2.0.0", "v1.9.1")
    repo.api.post(f"/repos/{repo.name}/releases", json={"tag_name": "2.0.0"}).raise_for_status()
    assert "1.9.1 is not the latest, since the tag 2.0.0 is higher" in release(repo, "v1.9.1", "wheel").log
    assert repo.get("/releases/latest")["tag_name"] == "2.0.0"
