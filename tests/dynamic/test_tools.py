"""The tools repo, through its provider, in the order in which Pulumi calls it."""

import itertools

import pytest

from slipway.dynamic import provider, tools
from slipway.errors import UserError
from slipway.sandbox.github import DEPLOY
from slipway.workflows import tools as contents
from slipway.workflows.tools import tools_commit, tools_files
from tests.github.helpers import APP, REVIEWS, Repo, git, ok

NAMES = (f"tools{number}" for number in itertools.count())
PUBLIC = {"visibility": "public", "access": None, "teams": []}


class Deployment:
    def __init__(self, org):
        self.org, self.state = org, None
        self.inputs = {
            "deployment": "prod",
            "owner": "acme",
            "repository": next(NAMES),
            "visibility": "private",
            "access": "organization",
            "teams": ["infra", "ml-eng"],
            "onlyWriter": float(APP),  # Pulumi has only one kind of number.
            "version": "1",
        }

    @property
    def repo(self):
        return Repo(self.org, f"acme/{self.inputs['repository']}")

    @property
    def differs(self):
        return tools.Tools().diff("tools", self.state, self.inputs).changes

    def up(self, **changes):
        """Return the writes that the update made."""
        self.inputs |= {"commit": tools_commit()} | changes
        before = len(self.org.hub.requests(bodies=False))
        if self.state is None:
            self.state = tools.Tools().create(self.inputs).outs
        elif self.differs:
            self.state = tools.Tools().update("tools", self.state, self.inputs).outs
        return [each for each in self.org.hub.requests(since=before, bodies=False) if each.write]

    def refresh(self):
        found = tools.Tools().read("tools", self.state)
        self.state = found.outs if found.id else None

    def live(self):
        """All that the provider answers for, without what differs from one repo to the next."""
        repo = self.repo
        rulesets = [ok(repo("GET", f"/rulesets/{each['id']}")) for each in ok(repo("GET", "/rulesets"))]
        return {
            "visibility": ok(repo("GET"))["visibility"],
            "rules": sorted(str([each[key] for key in ("name", "enforcement", "bypass_actors")]) for each in rulesets),
            "access": repo("GET", "/actions/permissions/access").json().get("access_level"),
            "teams": {team["slug"]: team["permission"] for team in ok(repo("GET", "/teams"))},
            "tags": {tag["name"]: tag["commit"]["sha"] for tag in ok(repo("GET", "/tags"))},
            "files": {path: data.decode() for path, data in repo.hub.files(repo.name, "main").items()},
        }


@pytest.fixture(autouse=True)
def program(monkeypatch):
    """A program of two files, which `program(text)` upgrades."""

    def forget():
        contents.tools_tree.cache_clear()
        contents.tools_commit.cache_clear()

    def program(text):
        for module in (contents, tools):
            monkeypatch.setattr(module, "tools_files", lambda: {"README.md": "Tools", "start/action.yaml": text})
        forget()

    program("one")
    yield program
    forget()


@pytest.fixture
def deployed(org):
    deployment = Deployment(org)
    deployment.up()
    return deployment


def test_the_real_program_arrives_as_the_commit_that_workflows_name(org, monkeypatch):
    for module in (contents, tools):
        monkeypatch.setattr(module, "tools_files", tools_files)
    deployment = Deployment(org)
    deployment.up()
    live = deployment.live()
    assert (live["files"], live["tags"]) == (tools_files(), {f"program-{tools_commit()[:12]}": tools_commit()})
    assert (live["visibility"], live["access"]) == ("private", "organization")
    assert live["teams"] == {"infra": "pull", "ml-eng": "pull"}
    assert len(str(deployment.state)) < 500


def test_not_even_an_admin_of_the_repo_can_write_a_branch_or_a_tag(deployed):
    repo, [tag] = deployed.repo, deployed.live()["tags"]
    ok(repo.org.clients["deploy"].put(f"/orgs/acme/teams/infra/repos/{repo.name}", json={"permission": "admin"}))
    attempts = [
        repo.write("start/more.yaml", who="alice"),
        repo.create_ref("heads/mine", "alice"),
        repo.create_ref("tags/v1", "alice"),
        repo("DELETE", f"/git/refs/tags/{tag}", who="alice"),
    ]
    assert all("rule violations" in each.text for each in attempts)


@pytest.mark.parametrize("who", ["deploy", "reader"])
def test_a_refresh_takes_eight_requests_and_finds_nothing_to_do(deployed, org, monkeypatch, who):
    monkeypatch.setenv("GITHUB_TOKEN", org.tokens[who])
    provider._client.cache_clear()
    before = len(org.hub.requests(bodies=False))
    deployed.refresh()
    assert len(org.hub.requests(since=before)) == 8
    assert not deployed.differs


def test_an_upgrade_keeps_the_old_version_and_shows_the_new_one(deployed, program):
    old = tools_commit()
    program("two")
    assert len(deployed.up()) == 5
    live, folder = deployed.live(), deployed.org.hub.git_dir(deployed.repo.name)
    assert (set(live["tags"].values()), live["files"]["start/action.yaml"]) == ({old, tools_commit()}, "two")
    assert git(folder, "diff", "--name-only", "main^", "main").stdout == "start/action.yaml\n"
    program("one")
    deployed.up()
    assert deployed.live()["files"]["start/action.yaml"] == "one"


def _first_ruleset(repo):
    return f"/rulesets/{ok(repo('GET', '/rulesets'))[0]['id']}"


DRIFT = {
    "a deleted tag": lambda repo: repo("DELETE", f"/git/refs/tags/program-{tools_commit()[:12]}"),
    "a moved tag": lambda repo: repo("PATCH", f"/git/refs/tags/program-{tools_commit()[:12]}", {"sha": repo.head()}),
    "an edit": lambda repo: repo.write("extra.py"),
    "a deleted ruleset": lambda repo: repo("DELETE", _first_ruleset(repo)),
    "a disabled ruleset": lambda repo: repo("PUT", _first_ruleset(repo), {"enforcement": "disabled"}),
    "a lost bypass": lambda repo: repo("PUT", _first_ruleset(repo), {"bypass_actors": []}),
    "closed to workflows": lambda repo: repo("PUT", "/actions/permissions/access", {"access_level": "none"}),
    "a lost team": lambda repo: repo.org.clients["deploy"].delete(f"/orgs/acme/teams/infra/repos/{repo.name}"),
    "a rename": lambda repo: repo("PATCH", "", {"name": next(NAMES)}),
    "a deleted repo": lambda repo: repo("DELETE"),
}


@pytest.mark.parametrize("drift", DRIFT)
def test_a_refresh_repairs_what_was_changed_by_hand(deployed, drift):
    before = deployed.live()
    ok(DRIFT[drift](deployed.repo))
    deployed.refresh()
    assert deployed.up()
    assert deployed.live() == before
    deployed.refresh()
    assert not deployed.differs


def test_a_creation_that_stops_after_any_write_ends_where_it_would_have(org):
    whole = Deployment(org)
    for done in range(1, len(whole.up())):
        stopped = Deployment(org)
        org.hub.inject("error", "WRITE", skip=done, times=100)
        with pytest.raises(UserError, match="502"):
            stopped.up()
        org.hub.clear_faults()
        stopped.up()
        assert stopped.live() == whole.live()


def test_lost_replies_and_reads_that_lag_do_no_harm(org, deployed):
    unlucky = Deployment(org)
    org.hub.inject("error_after", "POST", times=100, every=2)
    org.hub.inject("lag", "GET", "/git/ref/|/branches", times=2)
    unlucky.up()
    org.hub.clear_faults()
    assert unlucky.live() == deployed.live()


def test_after_a_destroy_the_repo_is_taken_up_again_without_a_write(deployed):
    before = deployed.live()
    tools.Tools().delete("tools", deployed.state)
    deployed.state = None
    assert (deployed.up(), deployed.live()) == ([], before)


def test_a_new_name_leaves_the_old_repo_whole(deployed):
    old, before = deployed.inputs["repository"], deployed.live()
    assert not [each for each in deployed.up(repository=next(NAMES), teams=["infra"]) if f"/{old}/" in f"{each.path}/"]
    assert deployed.live() == before | {"teams": {"infra": "pull"}}


def test_only_the_teams_that_the_stack_named_lose_their_access(org):
    deployment = Deployment(org)
    deployment.up(teams=["infra"])
    ok(org.clients["deploy"].put(f"/orgs/acme/teams/ml-eng/repos/{deployment.repo.name}", json={"permission": "pull"}))
    deployment.up(**PUBLIC)
    assert (deployment.live()["visibility"], deployment.live()["teams"]) == ("public", {"ml-eng": "pull"})
    deployment.refresh()
    assert not deployment.differs


def test_a_public_one_needs_no_paid_plan(org, monkeypatch):
    org.hub.create_app(77, "thrifty", DEPLOY)
    monkeypatch.setenv("GITHUB_TOKEN", org.hub.app_token(77))
    deployment = Deployment(org)
    deployment.up(owner="thrifty", onlyWriter=77, **PUBLIC)
    deployment.refresh()
    assert not deployment.differs


def test_a_strangers_repo_of_that_name_is_left_alone(org, deployed):
    ok(deployed.repo("DELETE"))
    ok(org.clients["deploy"].post("/orgs/acme/repos", json={"name": deployed.inputs["repository"], "auto_init": True}))
    org.hub.clear_requests()
    with pytest.raises(UserError, match="is not this stack's tools repo"):
        deployed.up(version="2")
    assert not [each for each in org.hub.requests() if each.write]


def test_a_commit_that_github_stores_otherwise_fails_the_update(org):
    deployment = Deployment(org)
    with pytest.raises(UserError, match=f"as commit {tools_commit()}, but the workflows would name 0+"):
        deployment.up(commit="0" * 40)
    assert deployment.live()["tags"] == {}


def test_a_ruleset_that_closes_the_default_branch_does_not_stop_an_upgrade(deployed, program, capsys):
    deployed.repo.protect(REVIEWS)
    program("two")
    deployed.up()
    assert tools_commit() in deployed.live()["tags"].values()
    assert f"must install with @{tools_commit()}" in capsys.readouterr().err
    deployed.refresh()
    assert not deployed.differs


def test_a_ruleset_that_forbids_the_tag_stops_it_and_says_what_to_do(deployed, program):
    deployed.repo.protect("creation", refs=["~ALL"], target="tag")
    program("two")
    with pytest.raises(UserError, match="Let the deploy App always bypass that ruleset"):
        deployed.up()
