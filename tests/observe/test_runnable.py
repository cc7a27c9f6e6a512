"""Settings of GitHub under which the workflows could not work are refused, and those that work are not."""

import itertools
import re
from functools import cache

import pytest

from slipway.observe.backend import Backend
from slipway.observe.github.api import GitHubApi
from slipway.observe.github.infrastructure import observe_infrastructure
from slipway.observe.github.live import LiveRepo
from slipway.observe.github.runnable import refuse_custom_subject, refuse_unrunnable_library
from slipway.observe.report import Report
from slipway.observe.state import StackState
from slipway.previews import workflow
from slipway.sandbox.github import DEPLOY
from slipway.spec import library
from slipway.workflows import derive_repo
from tests.doctor.helpers import AWS, stack
from tests.github.helpers import REVIEWS, ok, ruleset

NUMBERS = itertools.count(7000)
OWN_JOB = ".github/workflows/docs.yaml"
RUNNERS = {"monthly_budget_usd": 900, "pools": {"gpu": {"instance_types": ["g6.12xlarge"], "max_nodes": 1}}}
SPECS = {
    "plain": {"tests": {"cpu": {"python": "3.12", "run": "pytest", "when": "pr"}}},
    "bare": {},
    "daily": {"tests": {"cpu": {"python": "3.12", "run": "pytest", "when": "daily"}}},
    "grants": {"grants": {}},
    "own job": {"jobs": {"docs": {"uses": OWN_JOB}}},
    "pool": {"tests": {"gpu": {"image": "python:3.12", "run": "pytest", "pool": "gpu"}}},
    "ecr": {"teams": {"infra": "admin"}, "images": {"matrix": "m.yaml"}},
}
SUBJECT = "oidc/customization/sub"
SELECTED = {"allowed_actions": "selected"}


class Organization:
    """An organization of its own, with one repo, `lib`."""

    def __init__(self, hub):
        self.hub, self.number = hub, next(NUMBERS)
        self.name = f"org{self.number}"
        hub.create_org(self.name, "team")
        hub.create_app(self.number, self.name, DEPLOY)
        self.token = hub.app_token(self.number)
        self.owner = hub.api(hub.user_token("olga", ("repo", "admin:org"), owner_of=self.name))
        self.repo_id = ok(self.owner.post(f"/orgs/{self.name}/repos", json={"name": "lib", "auto_init": True}))["id"]
        self.places = {"org": f"/orgs/{self.name}", "repo": f"/repos/{self.name}/lib"}

    def set(self, level, setting, **values):
        required = {"enabled": True} if (level, setting) == ("repo", "permissions") else {}
        ok(self.owner.put(f"{self.places[level]}/actions/{setting}", json=required | values))

    def allow(self, level, *patterns, **more):
        self.set(level, "permissions", **SELECTED)
        more = {"github_owned_allowed": False, "patterns_allowed": patterns} | more
        self.set(level, "permissions/selected-actions", **more)

    def add_policy(self, rule, repos="~ALL", excluded=()):
        conditions = {"workflow_path": {"include": ["~ALL"], "exclude": excluded}}
        conditions["repository_name"] = {"include": [repos], "exclude": []}
        policy = {"name": "strict", "enforcement": "active", "conditions": conditions, "rules": [rule]}
        return ok(self.owner.post(f"{self.places['org']}/actions/policies", json=policy))

    def commit(self, files):
        self.hub.commit(f"{self.name}/lib", "main", files)

    def turn_issues_off(self):
        ok(self.owner.patch(self.places["repo"], json={"has_issues": False}))

    def api(self):
        return GitHubApi(self.name, self.token)

    def told(self, kind="plain", key="lib"):
        declared, api, report = stack_of(self.name, key, kind), self.api(), Report()
        refuse_unrunnable_library(declared, key, derived(self.name, key, kind), api, LiveRepo.find(api, key), report)
        return lines_of(report)


def stack_of(owner, key, kind):
    return stack({"owner": owner}, aws=AWS, runners=RUNNERS, repos={key: SPECS[kind]})


@cache
def derived(owner, key, kind):
    return derive_repo(stack_of(owner, key, kind), key)


def lines_of(report):
    warnings = (f"warn {text}" for text in dict.fromkeys(report.warnings))
    return "\n".join([*(f"refused {problem.message}" for problem in report.problems), *warnings])


def to_allow(message):
    return re.findall(r"[\w./-]+@\*", message)


@pytest.fixture
def place(org):
    return Organization(org.hub)


@pytest.mark.parametrize(("level", "key"), [("org", "lib"), ("org", "new"), ("repo", "lib")])
@pytest.mark.parametrize("allowed", ["local_only", "selected"])
def test_the_lines_that_a_refusal_gives_are_enough_and_each_is_needed(place, level, key, allowed):
    place.allow(level)
    place.set(level, "permissions", allowed_actions=allowed)
    refusal = place.told(key=key)
    assert refusal.startswith(f"refused {place.name}{'/lib' * (level == 'repo')} would stop the workflows")
    lines = to_allow(refusal)
    assert "actions/cache/restore@*" in lines  # Only the tools repo's actions use it.
    place.allow(level, *lines[1:])
    assert to_allow(place.told(key=key)) == lines[:1]
    place.allow(level, *lines)
    assert place.told(key=key) == ""


@pytest.mark.parametrize(
    ("patterns", "more", "told"),
    [
        ([], {"github_owned_allowed": True}, ""),
        (["Actions/*"], {}, ""),
        (["*", "!docker/*"], {}, ""),
        (["actions/*@v4"], {}, "refused .* add these"),
        (["*", "!actions/upload-artifact@*"], {}, r"refused .* take these blocks off .*: !actions/upload-artifact@\*$"),
        (["actions/*", "!*/slipway-prod/*"], {}, "refused .* take these blocks off"),
        ([], {"verified_allowed": True}, "warn .* only if their creators are verified"),
    ],
)
def test_a_list_is_read_as_github_reads_it(place, patterns, more, told):
    place.allow("org", *patterns, **more)
    assert re.match(told or "$", place.told())


def test_a_repo_with_no_workflows_is_never_refused(place):
    place.set("org", "permissions", enabled_repositories="none", allowed_actions="local_only")
    assert place.told("bare") == ""


def test_actions_must_be_on(place):
    place.set("org", "permissions", enabled_repositories="none")
    assert "has turned GitHub Actions off" in place.told(key="new")
    place.set("org", "permissions", enabled_repositories="selected")
    assert "Create new with a README, say adopt: true" in place.told(key="new")
    assert "only in selected repos. Select it" in place.told()
    place.set("org", "permissions/repositories", selected_repository_ids=[place.repo_id])
    assert place.told() == ""
    place.set("repo", "permissions", enabled=False)
    assert f"{place.name}/lib has GitHub Actions turned off" in place.told()


def test_pinning_stops_only_what_an_own_job_uses_by_a_tag_however_deep(place, org):
    theirs = org.repo()
    org.hub.commit(theirs.name, "main", {"tool/action.yml": "runs:\n  steps:\n  - uses: 'deep/inside@v1'\n"})
    steps = f"steps:\n- {{uses: {theirs.name}/tool@{theirs.head()}}}\nuses: a/b/.github/workflows/c.yml@v2\n"
    place.commit({OWN_JOB: steps})
    place.set("org", "permissions", sha_pinning_required=True)
    assert place.told() == ""
    assert place.told("own job").endswith("pin these where they are used: deep/inside@v1")


def test_the_list_also_holds_for_a_stacks_hooks_and_all_that_its_jobs_call(place, org, monkeypatch):
    theirs, pin = org.repo(private=False), "1" * 40
    files = {
        OWN_JOB: "jobs:\n  a: {uses: ./.github/workflows/b.yml}",
        ".github/workflows/b.yml": "- uses: in/called@v1",
    }
    org.hub.commit(theirs.name, "main", files)
    place.commit({"own/action.yml": "- uses: ./own/more\n- uses: ./own", "own/more/action.yaml": "- uses: in/own@v1"})
    leg = {"python": "3.12", "run": "pytest", "before": [{"uses": f"a/hook@{pin}"}], "finally": [{"uses": "./own"}]}
    jobs = {"docs": {"uses": f"{theirs.name}/{OWN_JOB}@{theirs.head()}"}}
    monkeypatch.setitem(SPECS, "wide", {"tests": {"cpu": leg}, "jobs": jobs})
    place.allow("org", github_owned_allowed=True)
    lines = to_allow(place.told("wide"))
    assert lines == ["a/hook@*", f"{theirs.name}/{OWN_JOB}@*", "in/called@*", "in/own@*"]
    place.allow("org", *lines, github_owned_allowed=True)
    assert place.told("wide") == ""


def test_credentials_that_cannot_read_the_organization_say_so_and_still_see_the_repo(place):
    granted = {name: level for name, level in DEPLOY.items() if name != "organization_administration"}
    place.hub.create_app(number := next(NUMBERS), place.name, granted)
    place.token = place.hub.app_token(number)
    [warning] = place.told("pool").splitlines()
    assert warning.startswith("warn these credentials may not read the Actions settings")
    place.allow("repo")
    assert place.told().startswith("refused")


def test_a_required_lockfile_is_refused_until_the_files_are_locked(place):
    place.add_policy({"type": "require_lockfile"})
    assert "requires a lockfile" in place.told(key="new")
    files = re.findall(r"\.github/\S+\.yaml", place.told())
    assert ".github/workflows/pr-cpu.yaml" in files
    texts = derived(place.name, "lib", "plain").files
    place.commit({".github/workflows/actions.lock": "\n".join(f"{path}: {texts[path]}" for path in files)})
    assert place.told() == ""


def test_a_policy_that_leaves_out_the_files_or_the_repo_stops_nothing(place):
    place.add_policy({"type": "require_lockfile"}, "l*", excluded=[*derived(place.name, "lib", "plain").files])
    assert place.told() == place.told("daily", key="new") == ""


def test_a_policy_against_manual_runs_alone_only_warns(place):
    place.add_policy({"type": "restrict_action_events", "parameters": {"allowed_events": ["schedule"]}})
    assert place.told("daily").startswith("warn nobody can start a run by hand")
    assert re.match("refused .* stops .github/workflows/pr-cpu.yaml on pull_request", place.told())


@pytest.mark.parametrize(
    ("own", "inherited", "subjects", "is_refused"),
    [
        ({"use_default": True}, ["actor"], ["environment:a"], False),
        ({"use_default": False}, None, ["environment:a"], False),
        ({"use_default": False}, ["repository_id"], ["environment:a"], True),
        ({"use_default": False, "include_claim_keys": ["repo", "context"]}, ["actor"], ["pull_request"], False),
        ({"use_default": False, "include_claim_keys": ["context", "repo"]}, None, ["pull_request"], True),
        ({"use_default": False, "include_claim_keys": ["repo", "environment"]}, None, ["environment:a"], False),
        ({"use_default": False, "include_claim_keys": ["repo", "environment"]}, None, ["pull_request"], True),
    ],
)
def test_a_subject_template_must_give_what_the_roles_trust(place, own, inherited, subjects, is_refused):
    place.set("repo", SUBJECT, **own)
    if inherited:
        place.set("org", SUBJECT, include_claim_keys=inherited)
    refuse_custom_subject(LiveRepo.find(place.api(), "lib"), subjects, report := Report())
    assert (bool(report.problems), report.warnings) == (is_refused, [])


def test_the_subject_matters_only_to_a_repo_with_a_role(place):
    place.set("repo", SUBJECT, use_default=False, include_claim_keys=["actor"])
    assert place.told() == ""
    assert place.told("ecr").endswith(f"PUT repos/{place.name}/lib/actions/{SUBJECT} -F use_default=true")


def test_issues_are_needed_only_where_something_runs_daily(place):
    place.turn_issues_off()
    place.commit({library.PATH: "tests: {cpu: {python: '3.12', run: pytest, when: pr}}"})
    assert place.told() == place.told("grants") == ""
    assert "has issues turned off" in place.told("daily")
    place.commit({library.PATH: "tests: {cpu: {python: '3.12', run: pytest, when: daily}}"})
    assert "has issues turned off" in place.told("grants")


def test_a_repo_with_pool_legs_must_be_able_to_register_a_runner(place):
    for setting in ("none", "selected"):
        place.set("org", "permissions/self-hosted-runners", enabled_repositories=setting)
        assert place.told("pool").startswith(f"refused {place.name} does not let lib have self-hosted runners")
        assert place.told() == ""
    assert place.told("pool", key="new").startswith("warn ")
    place.set("org", f"permissions/self-hosted-runners/repositories/{place.repo_id}")
    assert place.told("pool") == ""
    runner = {"name": "one", "runner_group_id": 1, "labels": ["gpu"]}
    ok(place.owner.post(f"{place.places['repo']}/actions/runners/generate-jitconfig", json=runner))


def test_the_previews_workflow_is_held_to_the_same(place):
    place.commit({workflow.PATH: workflow.text()})
    ok(place.owner.post(f"{place.places['repo']}/rulesets", json=ruleset(REVIEWS)))
    place.allow("org", github_owned_allowed=True)
    place.set("repo", SUBJECT, use_default=False, include_claim_keys=["actor"])
    place.add_policy({"type": "require_lockfile"})
    place.turn_issues_off()
    declared = stack({"owner": place.name}, aws=AWS, runners=RUNNERS, previews={"repo": "lib"})
    observe_infrastructure(declared, Backend("infra"), StackState(), place.api(), report := Report())
    actions, lockfile, subject, issues = lines_of(report).splitlines()
    assert to_allow(actions) == ["aws-actions/configure-aws-credentials@*", "pulumi/actions@*"]
    assert "requires a lockfile" in lockfile
    assert "OIDC subject" in subject
    assert "told of drift" in issues
