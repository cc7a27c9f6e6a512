"""Changes that GitHub itself makes hard: a repo that was archived or deleted by hand, and one that goes private."""

import re
import shlex

import pytest

from tests.platform.stacks import LEG, edit, now, owner_api, refusal, stack, writes_of_another_up

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]

REPO = {"teams": {"infra": "admin"}, "tests": {"cpu": {**LEG, "when": "pr"}}, "release": {"pypi": "token"}}


def test_the_advice_removes_an_archived_repo_and_a_deleted_one(new_sandbox):
    box = new_sandbox(stack({"archived": REPO, "deleted": REPO}))
    box.up()
    owner = box.github.api(box.github.user_token("admin", ("repo", "delete_repo"), owner_of="acme"))
    owner.patch("/repos/acme/archived", json={"archived": True}).raise_for_status()
    owner.delete("/repos/acme/deleted").raise_for_status()
    edit(box, {})
    advice = refusal(box)

    assert "Unarchive it" in advice
    owner_api(box).patch("/repos/acme/archived", json={"archived": False}).raise_for_status()
    box.run(*shlex.split(re.search(r"run `(pulumi state delete.*?)`", advice)[1]))
    box.up("--refresh")
    assert {name: repo.rulesets for name, repo in now(box).items()} == {"acme/archived": []}
    assert writes_of_another_up(box) == []


def test_a_repo_that_goes_private_on_the_team_plan_settles(new_sandbox):
    github = {"owner": "acme", "deploy_app": 123456, "plan": "team"}
    box = new_sandbox(stack({"model": {**REPO, "visibility": "public"}}, github=github))
    box.up()
    edit(box, {"model": {**REPO, "visibility": "private"}}, github=github)
    box.up("--refresh")
    assert writes_of_another_up(box) == []
