"""What `slipway eject` writes to GitHub, on a repo that is set up as a deployment leaves it."""

import pytest
import yaml

from slipway import marks
from slipway.adoption.run import import_repo
from slipway.ci.settings import Settings
from slipway.controller.label import APPROVAL_ENVIRONMENT
from slipway.ejection.plan import plan_ejection
from slipway.ejection.state import StoredState, without_repo
from slipway.ejection.steps import hand_over, summary
from slipway.errors import UserError
from slipway.observe import pulumi_cli
from slipway.observe.github.api import GitHubApi
from slipway.observe.github.commits import commit_message
from slipway.observe.github.repo import observe_repo
from slipway.observe.report import Report
from slipway.observe.state import Kind, StackState
from slipway.sandbox.github import DEPLOY
from slipway.spec import library
from slipway.workflows import derive_repo
from tests.doctor.helpers import AWS, stack
from tests.github.helpers import GATE, REVIEWS, checks, ok, ruleset
from tests.observe.states import held, held_files, held_library
from tests.platform.branches import History, required_checks
from tests.platform.release import RELEASES, recorded_state

APP = 77
WORKFLOWS = ".github/workflows"
THEIR_OWNERS = b"* @acme/ml-eng  # caf\xe9\n"
RUNNERS = {"monthly_budget_usd": 1, "pools": {"gpu": {"instance_types": ["g6.xlarge"], "max_nodes": 1}}}
ENTRY = {
    "visibility": "public",
    "protect": ["release/*"],
    "teams": {"infra": "admin"},
    "images": {"matrix": "images.yaml"},
    "tests": {
        "cpu": {"python": "3.12", "run": "pytest"},
        "gpu": {"image": "cuda", "pool": "gpu", "run": "pytest", "when": "daily"},
    },
}


def requiring(check):
    return checks(required_status_checks=[GATE | {"context": check}])


class Deployed:
    def __init__(self, org, **more):
        self.repo, self.hub = org.repo(), org.hub
        self.key = self.repo.name.partition("/")[2]
        self.stack = stack({"deploy_app": APP}, aws=AWS, runners=RUNNERS, repos={self.key: ENTRY | more})
        self.derived = derive_repo(self.stack, self.key)
        files = self.derived.files
        self.commit({**files, marks.CODE_OWNERS: THEIR_OWNERS + files[marks.CODE_OWNERS].encode()})
        for variable in self.derived.requirements.variables:
            ok(self.repo("POST", "/actions/variables", {"name": variable.name, "value": "a"}))
        self.protect("slipway/prod: reviews", REVIEWS, "deletion", "non_fast_forward")
        for gate in self.derived.requirements.gates:
            self.protect(f"slipway/prod: {gate.check}", requiring(gate.check))
        self.resources = [
            held_library(self.key),
            held(Kind.REPOSITORY, self.key, name=self.key, repoId=ok(self.repo("GET"))["id"]),
            held(Kind.SECRET, f"{self.key}/secrets/HF_TOKEN", secretName="HF_TOKEN"),
            held_files(self.key, files),
        ]

    def commit(self, files, branch="main"):
        self.hub.commit(self.repo.name, branch, files)

    def protect(self, name, *rules, bypass=True):
        actors = [{"actor_id": APP, "actor_type": "Integration", "bypass_mode": "always"}] if bypass else []
        body = ruleset(*rules, name=name, refs=["refs/heads/main", "refs/heads/release/*"]) | {"bypass_actors": actors}
        ok(self.repo("POST", "/rulesets", body))

    def plan(self):
        return plan_ejection(self.stack, self.key, StackState(self.resources))

    def eject(self):
        hand_over(plan := self.plan(), plan.live)

    def history(self):
        return History(self.hub, self.hub.snapshots(), self.repo.name)

    def files(self, branch="main"):
        return self.hub.files(self.repo.name, branch)

    def rulesets(self):
        return {
            each["name"]: ok(self.repo("GET", f"/rulesets/{each['id']}")) for each in ok(self.repo("GET", "/rulesets"))
        }

    def refusals_of_an_update(self):
        observe_repo(
            self.stack, self.key, self.derived, StackState(self.resources), GitHubApi("acme"), report := Report()
        )
        return "\n".join(problem.message for problem in report.problems)


@pytest.fixture(scope="module")
def token(org):
    org.hub.create_app(APP, "acme", DEPLOY | {"pull_requests": "write"})
    return org.hub.app_token(APP)


@pytest.fixture
def deploy(org, token, monkeypatch, aimed_at_the_stand_ins):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    return lambda **more: Deployed(org, **more)


def test_the_repo_keeps_its_rules_and_owns_its_files(deploy):
    lib = deploy()
    lib.protect("reviews", "required_linear_history", bypass=False)
    copy = {f"{WORKFLOWS}/mine.yaml": lib.files()[f"{WORKFLOWS}/coverage.yaml"]}
    lib.commit(copy)
    said = "\n".join(summary(lib.plan()))
    lib.eject()

    for words in ("these pools: gpu", "has left: gpu.", '"pr-docker gate" is no longer required', "share:\n  HF_TOKEN"):
        assert words in said
    files, rulesets = lib.files(), lib.rulesets()
    assert [name.partition(" (")[0] for name in rulesets] == ["reviews", "pr-cpu gate", "reviews"]
    assert [each["bypass_actors"] for each in rulesets.values()] == [[]] * 3
    assert [path for path, data in files.items() if marks.GENERATED.encode() in data] == [*copy]
    ours = lib.derived.files[marks.CODE_OWNERS].splitlines(keepends=True)[1:-1]
    assert files[marks.CODE_OWNERS] == THEIR_OWNERS + "".join(ours).encode()
    assert (
        ok(lib.repo("GET", f"/environments/{APPROVAL_ENVIRONMENT}"))["protection_rules"][0]["type"]
        == "required_reviewers"
    )
    terms = Settings.parse(files[".github/slipway.lock"].decode()).terms
    assert [*library.read_library(files[library.PATH], terms).tests] == ["cpu", "gpu"]


@pytest.mark.slow
def test_stopped_after_any_write_it_finishes_and_each_branch_stays_protected_and_mergeable(deploy):
    lib = deploy()
    lib.commit({"NEWS": "1"}, "release/1")
    lib.hub.keep_snapshots()
    runs = 0
    while "slipway/prod: being ejected" in lib.rulesets() or not runs:
        runs += 1
        # A tree or a commit that no branch holds changes nothing.
        lib.hub.inject("error", "WRITE", r"/repos/.*/(rulesets|environments|git/refs)", skip=1, times=1000)
        try:
            lib.eject()
        except UserError:
            lib.hub.clear_faults()
            if marks.HANDED_OVER.encode() in lib.files()[".github/slipway.lock"]:
                assert "is half ejected" in lib.refusals_of_an_update()
        assert runs < 20

    assert runs == 8
    assert [lib.history().faults(branch) for branch in ("main", "release/1")] == [[], []]
    assert [*lib.rulesets()] == ["reviews", "pr-cpu gate"]
    assert lib.plan().commits == []


def test_a_branch_that_takes_no_push_gets_a_pull_request_and_the_repo_stays_until_the_merge(deploy):
    lib = deploy()
    lib.protect("theirs", REVIEWS, bypass=False)
    earlier = {f"{WORKFLOWS}/pr-cpu.yaml": "an earlier proposal"}
    lib.hub.commit(lib.repo.name, "slipway-files/main", earlier, commit_message([], [*earlier], []))
    ok(
        lib.repo(
            "POST",
            "/pulls",
            {"title": "Update", "head": "slipway-files/main", "base": "main"},
            lib.hub.api(lib.hub.app_token(APP)),
        )
    )
    before = lib.files()
    with pytest.raises(UserError, match="Merge what slipway-files/main proposes"):
        lib.eject()
    [pull] = ok(lib.repo("GET", "/pulls"))
    assert (pull["title"], lib.files()) == ("Hand Slipway's files over to this repo", before)
    assert "half ejected" not in lib.refusals_of_an_update()

    lib.commit(dict.fromkeys(before) | lib.files("slipway-files/main") | {f"{WORKFLOWS}/daily.yaml": "# Ours.\n"})
    merged, refusals = lib.files(), lib.refusals_of_an_update()
    assert ("is half ejected" in refusals, "hand-written" in refusals) == (True, False)
    lib.eject()
    assert (lib.files(), ok(lib.repo("GET", "/pulls"))) == (merged, [])
    assert [name for name in lib.rulesets() if name.startswith("slipway/")] == []


def test_the_plan_says_that_tokens_do_not_get_back_the_right_to_open_pull_requests(deploy):
    lib = deploy()
    ok(lib.repo("PUT", "/actions/permissions/workflow", {"can_approve_pull_request_reviews": False}))
    assert "open or approve" not in "".join(lib.plan().stops)
    number = ok(lib.repo("GET"))["id"]
    lib.resources.append(held(Kind.CLAIM, f"{lib.key}/claims/token", thing="token", found="true", repositoryId=number))
    assert "open or approve" in "".join(lib.plan().stops)


def test_a_branch_that_is_too_old_for_the_workflows_is_excused_from_the_gates(deploy):
    lib = deploy()
    lib.commit({library.PATH: None}, "release/0")
    assert "release/0 are too old" in "".join(lib.plan().stops)
    lib.hub.keep_snapshots()
    lib.eject()
    last = lib.history().last
    assert [len(required_checks(last, branch)) for branch in ("release/0", "main")] == [0, 1]


def test_an_ejected_repo_is_imported_with_all_that_its_workflows_do(deploy):
    lib = deploy(
        release={"pypi": "token"}, setup=["make vendor"], tests={"cpu": ENTRY["tests"]["cpu"] | {"secrets": "HF_TOKEN"}}
    )
    ok(lib.repo.set_secret("HF_TOKEN", "kept"))
    lib.eject()
    imported = import_repo(lib.stack.model_copy(update={"repos": {}}), lib.key)
    entry = yaml.safe_load(imported.text)["repos"][lib.key]
    assert (imported.problems, entry["release"], entry["setup"]) == ([], {"pypi": "token"}, ["make vendor"])
    assert entry["protect"] == ["release/*"]
    assert {"secrets/HF_TOKEN", f"{WORKFLOWS}/release.yaml"} < {*entry["overwrite"]}


def test_pull_requests_true_is_respected(deploy):
    assert [commit.by_pull_request for commit in deploy(pull_requests=True).plan().commits] == [True]


CALLER = "on: push\njobs: {soak: {uses: ./.github/workflows/pytest-gpu.yaml}}\n"
MESSAGES = {"type": "commit_message_pattern", "parameters": {"operator": "starts_with", "pattern": "feat"}}
OBSTACLES = {
    "push.yaml on main is the repo's own": lambda lib: lib.commit({f"{WORKFLOWS}/push.yaml": "on: push\n"}),
    "could no longer start: that file goes": lambda lib: lib.commit({f"{WORKFLOWS}/soak.yaml": CALLER}),
    'requires "pr-docker gate" on main': lambda lib: lib.protect("theirs", requiring("pr-docker gate")),
    "would refuse the commit message": lambda lib: lib.protect("theirs", MESSAGES, bypass=False),
    "Put the entry of": lambda lib: lib.stack.repos.clear(),
    "Run `pulumi up`, and then": lambda lib: lib.resources.append(held_files(lib.key, {".github/bin/gate.py": ""})),
}


def test_a_leg_on_an_image_in_the_stacks_ecr_must_move_first(deploy):
    image = f"{AWS['account']}.dkr.ecr.{AWS['region']}.amazonaws.com/shared:1"
    with pytest.raises(UserError, match=f'legs on main could no longer pull "{image}"'):
        deploy(tests={"cpu": {"image": image, "run": "pytest"}}).plan()


@pytest.mark.parametrize("refusal", OBSTACLES)
def test_what_cannot_work_is_refused_by_the_plan(deploy, refusal):
    OBSTACLES[refusal](lib := deploy())
    with pytest.raises(UserError, match=refusal):
        lib.plan()


def test_a_repo_that_is_archived_or_whose_name_another_has_taken_is_only_forgotten(deploy):
    lib = deploy()
    lib.stack.repos.clear()
    ok(lib.repo("PATCH", "", {"archived": True}))
    assert (lib.plan().live, lib.plan().secrets) == (None, ["HF_TOKEN"])

    ok(lib.repo("PATCH", "", {"archived": False}))
    lib.resources[1]["outputs"]["repoId"] += 1
    assert "another repo has its name" in next(summary(lib.plan()))
    assert lib.plan().secrets == ["HF_TOKEN"]


def test_a_stack_that_was_never_deployed_is_said_to_have_no_repo(monkeypatch, tmp_path):
    monkeypatch.setattr(pulumi_cli, "output", lambda *_: '{"version": 3, "deployment": null}')
    with pytest.raises(UserError, match="has never been deployed"):
        StoredState(tmp_path, "prod").read()


def test_a_repo_that_another_project_manages_is_only_forgotten(deploy):
    (lib := deploy()).protect("slipway/prod: managed by project other")
    assert "of another project. The stack only forgets it" in next(summary(lib.plan()))


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("hooks", [["RepositoryWebhook"], []])
def test_a_state_forgets_all_of_a_repo_on_github_and_nothing_in_aws(release, hooks):
    before = recorded_state(release)
    after = without_repo(before, "trainer", keep_webhook=bool(hooks))

    def of(package, resources):
        return [each["type"].rpartition(":")[2] for each in resources if each["type"].startswith(package)]

    assert (of(("github:", "pulumi-python:"), after), of("aws:", after)) == (hooks, of("aws:", before))
    by_property = [urns or () for each in after for urns in each.get("propertyDependencies", {}).values()]
    named = {urn for each in after for urn in each.get("dependencies", ())}.union(*by_property)
    assert named <= {each["urn"] for each in after}
    assert StackState(after).ejected == {"trainer"}
