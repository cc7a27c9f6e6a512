"""The GitHub relay's answers to the engine's calls, where they must be those of pulumi-github 6.15."""

import itertools
import json

import pytest
from pulumi.runtime.proto import provider_pb2 as pb

from slipway.sandbox import github
from slipway.sandbox.relay.aws import Aws
from slipway.sandbox.relay.github import GitHub
from slipway.sandbox.relay.server import Relay
from slipway.sandbox.relay.values import PULUMI_UNKNOWN, from_struct, reveal, to_struct

pytestmark = pytest.mark.slow

NAMES = (f"repo-{number}" for number in itertools.count())


class RefusedError(Exception):
    pass


class Context:
    def abort(self, code, message):
        raise RefusedError(message)


def configured(**settings):
    relay = Relay(GitHub())
    relay.Configure(pb.ConfigureRequest(args=to_struct({"owner": "acme", **settings})), Context())
    return relay


class Resource:
    def __init__(self, relay, kind, **inputs):
        self.relay, self.inputs = relay, inputs
        self.urn = f"urn:pulumi:s::p::parent:a:B$github:index/{kind[0].lower()}{kind[1:]}:{kind}::name"

    def check(self):
        return self.relay.Check(pb.CheckRequest(urn=self.urn, news=to_struct(self.inputs)), Context())

    def create(self, preview=False):
        request = pb.CreateRequest(urn=self.urn, properties=self.check().inputs, preview=preview)
        self.state = self.relay.Create(request, Context()).properties
        return self

    def diff(self, **edits):
        return self.relay.Diff(
            pb.DiffRequest(urn=self.urn, olds=self.state, news=to_struct(self.inputs | edits)), Context()
        )

    def update(self, **edits):
        self.inputs |= edits
        request = pb.UpdateRequest(urn=self.urn, olds=self.state, news=to_struct(self.inputs))
        self.state = self.relay.Update(request, Context()).properties

    def read(self, import_id=None):
        known = {"id": import_id} if import_id else {"properties": self.state, "inputs": to_struct(self.inputs)}
        reply = self.relay.Read(pb.ReadRequest(urn=self.urn, **known), Context())
        self.state = reply.properties
        return reply

    def delete(self):
        self.relay.Delete(pb.DeleteRequest(urn=self.urn, properties=self.state), Context())

    @property
    def outputs(self):
        return reveal(from_struct(self.state))


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with github.serve(tmp_path_factory.mktemp("github")) as hub, pytest.MonkeyPatch.context() as patch:
        for name in ("OWNER", "APP_ID", "APP_INSTALLATION_ID", "APP_PEM_FILE"):
            patch.delenv(f"GITHUB_{name}", raising=False)
        hub.create_org("acme", plan="enterprise", teams={"infra": ["alice"]})
        hub.app = hub.create_app(1, "acme", github.DEPLOY)
        yield hub


@pytest.fixture(scope="module")
def relay(hub):
    return configured(baseUrl=f"{hub.url}/", token=hub.app_token(1), writeDelayMs="1", retryDelayMs="1")


@pytest.fixture
def api(hub):
    yield hub.api(hub.app_token(1))
    hub.clear_faults()


def new_repo(api):
    return api.post("/orgs/acme/repos", json={"name": next(NAMES), "auto_init": True}).json()["name"]


@pytest.fixture
def repo(api):
    return new_repo(api)


@pytest.fixture
def declare(relay, repo):
    return lambda kind, **inputs: Resource(relay, kind, repository=repo, **inputs)


RULESET = {
    "name": "rules",
    "target": "tag",
    "enforcement": "active",
    "conditions": {"refName": {"includes": ["refs/tags/v*"], "excludes": []}},
    "bypassActors": [
        {"actorId": 5, "actorType": "RepositoryRole", "bypassMode": "always"},
        {"actorId": 1, "actorType": "Integration", "bypassMode": "always"},
    ],
    "rules": {"update": True},
}
FILE = {"file": "a.txt", "branch": "main", "content": "one"}


def outcome(diff):
    if diff.changes == pb.DiffResponse.DIFF_NONE:
        return "same"
    return "update" if not diff.replaces else "delete first" if diff.deleteBeforeReplace else "create first"


@pytest.mark.parametrize(
    ("kind", "inputs", "edits", "expected"),
    [
        ("ActionsSecret", {"secretName": "A", "value": "1"}, {"value": "2"}, "update"),
        ("ActionsSecret", {"secretName": "A", "value": "1"}, {"secretName": "B"}, "create first"),
        (
            "ActionsEnvironmentSecret",
            {"environment": "e", "secretName": "A", "value": "1"},
            {"secretName": "B"},
            "delete first",
        ),
        ("RepositoryFile", FILE, {"file": "b.txt"}, "create first"),
        ("RepositoryFile", FILE, {"repository": "not-yet"}, "update"),
        ("RepositoryFile", FILE, {"repository": PULUMI_UNKNOWN}, "update"),
        ("Branch", {"branch": "dev"}, {"repository": "not-yet"}, "create first"),
        ("TeamRepository", {"teamId": "infra"}, {"repository": "not-yet"}, "create first"),
        ("RepositoryRuleset", RULESET, {"bypassActors": RULESET["bypassActors"][::-1]}, "same"),
        ("RepositoryRuleset", RULESET, {"repository": "not-yet"}, "update"),
        (
            "RepositoryEnvironmentDeploymentPolicy",
            {"environment": "e", "tagPattern": "v*"},
            {"tagPattern": "w*"},
            "update",
        ),
        (
            "RepositoryEnvironmentDeploymentPolicy",
            {"environment": "e", "tagPattern": "v*"},
            {"tagPattern": None, "branchPattern": "main"},
            "create first",
        ),
    ],
)
def test_what_an_edit_leads_to(declare, kind, inputs, edits, expected):
    policy = {"protectedBranches": False, "customBranchPolicies": True}
    declare("RepositoryEnvironment", environment="e", deploymentBranchPolicy=policy).create()
    resource = declare(kind, **inputs).create()
    resource.read()
    assert outcome(resource.diff()) == "same"
    assert outcome(resource.diff(**edits)) == expected


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        ("RepositoryFile", FILE),
        ("ActionsSecret", {"secretName": "A", "value": "1"}),
        ("ActionsVariable", {"variableName": "A", "value": "1"}),
    ],
)
def test_a_move_to_another_repo_is_a_replacement(api, declare, kind, inputs):
    assert declare(kind, **inputs).create().diff(repository=new_repo(api)).replaces == ["repository"]


def test_the_last_bypass_actor_can_be_removed(api, repo, declare):
    ruleset = declare("RepositoryRuleset", **RULESET).create()
    ruleset.update(bypassActors=[])
    assert api.get(f"/repos/acme/{repo}/rulesets/{ruleset.outputs['id']}").json()["bypass_actors"] == []


def test_a_new_name_renames_a_branch(hub, api, repo, declare):
    branch = declare("Branch", branch="dev").create()
    sha = hub.commit(f"acme/{repo}", "dev", {"work": "in progress"})
    assert outcome(branch.diff(branch="develop")) == "update"
    branch.update(branch="develop")
    heads = {head["name"]: head["commit"]["sha"] for head in api.get(f"/repos/acme/{repo}/branches").json()}
    assert heads.keys() == {"main", "develop"}
    assert heads["develop"] == sha


def test_a_secret_written_by_hand_shows_only_in_its_timestamps(declare):
    ours = declare("ActionsSecret", secretName="A", value="1").create()
    ours.state["updatedAt"] = ours.state["remoteUpdatedAt"] = "2020-01-01 00:00:00 +0000 UTC"
    ours.read()
    assert ours.outputs["updatedAt"] == "2020-01-01 00:00:00 +0000 UTC" < ours.outputs["remoteUpdatedAt"]
    assert outcome(ours.diff()) == "same"


def test_a_deleted_repo_fails_the_refresh_of_its_token_settings_but_not_of_its_secrets(api, repo, declare):
    token = declare("WorkflowRepositoryPermissions", defaultWorkflowPermissions="read").create()
    secret = declare("ActionsSecret", secretName="A", value="1").create()
    api.delete(f"/repos/acme/{repo}").raise_for_status()
    assert secret.read().id == ""
    with pytest.raises(RefusedError, match="404"):
        token.read()


def test_an_environment_is_made_on_a_plan_that_has_no_reviewers(hub, api, relay):
    hub.create_org("acme", plan="team")
    try:
        api.post("/orgs/acme/repos", json={"name": "private", "private": True}).raise_for_status()
        Resource(relay, "RepositoryEnvironment", repository="private", environment="e").create()
    finally:
        hub.create_org("acme", plan="enterprise")
    assert api.get("/repos/acme/private/environments/e").is_success


def test_a_failure_is_not_taken_for_a_missing_or_deleted_file(hub, repo, declare):
    file = declare("RepositoryFile", **FILE).create()
    hub.commit(f"acme/{repo}", "main", {"a.txt": "edited"})
    with pytest.raises(RefusedError, match="409"):
        file.delete()
    hub.inject("error", path="/contents/", times=8)
    with pytest.raises(RefusedError, match="502"):
        file.read()
    hub.commit(f"acme/{repo}", "main", {"a.txt": None})
    assert file.read().id == ""


@pytest.mark.parametrize("fault", ["error", "rate_limit", "secondary_rate_limit"])
def test_passing_faults_are_sat_out(hub, repo, declare, fault):
    hub.inject(fault, method="PUT", seconds=1)
    declare("RepositoryFile", **FILE).create()
    assert hub.files(f"acme/{repo}", "main")["a.txt"] == b"one"


@pytest.mark.parametrize(
    ("kind", "inputs", "import_id"),
    [
        ("RepositoryRuleset", RULESET, "{repository}:{id}"),
        ("ActionsVariable", {"variableName": "A", "value": "1"}, "{repository}:A"),
        ("RepositoryEnvironmentDeploymentPolicy", {"environment": "e", "tagPattern": "v*"}, "{id}"),
        ("RepositoryFile", FILE, "{repository}:a.txt:main"),
    ],
)
def test_an_imported_resource_matches_its_declaration(declare, kind, inputs, import_id):
    policy = {"protectedBranches": False, "customBranchPolicies": True}
    declare("RepositoryEnvironment", environment="e", deploymentBranchPolicy=policy).create()
    made = declare(kind, **inputs).create()
    found = declare(kind, **inputs)
    assert found.read(import_id.format(**made.outputs)).id == made.outputs["id"]
    assert outcome(found.diff()) == "same"


def test_a_preview_writes_nothing_and_leaves_ids_unknown(hub, relay):
    hub.clear_requests()
    outputs = Resource(relay, "Repository", name="planned").create(preview=True).outputs
    assert (outputs["name"], outputs["repoId"]) == ("planned", PULUMI_UNKNOWN)
    assert hub.requests() == []


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("Repository", {}, 'does not make up names: set "name"'),
        ("Repository", {"name": "a b"}, "alphanumeric"),
        ("RepositoryRuleset", {**RULESET, "repository": "r", "rules": {"maxFileSize": {}}}, '"rules.maxFileSize"'),
        ("RepositoryPages", {}, "has no github:index/repositoryPages:RepositoryPages"),
    ],
)
def test_what_cannot_be_relayed_is_refused_by_name(relay, kind, inputs, message):
    with pytest.raises(RefusedError, match=message):
        Resource(relay, kind, **inputs).check()


def test_a_function_fails_with_the_reason(relay):
    request = pb.InvokeRequest(tok="github:index/getTeam:getTeam", args=to_struct({"slug": "nobody"}))
    with pytest.raises(RefusedError, match=r"^GET \S+/teams/nobody: 404"):
        relay.Invoke(request, Context())


def test_an_app_signs_in_from_the_environment(hub, repo, monkeypatch):
    monkeypatch.setenv("GITHUB_APP_ID", "1")
    monkeypatch.setenv("GITHUB_APP_INSTALLATION_ID", str(hub.app.installation_id))
    monkeypatch.setenv("GITHUB_APP_PEM_FILE", hub.app.private_key)
    Resource(configured(baseUrl=hub.url, writeDelayMs="1"), "RepositoryFile", repository=repo, **FILE).create()
    assert hub.files(f"acme/{repo}", "main")["a.txt"] == b"one"


def test_a_key_in_the_settings_becomes_a_secret(relay):
    settings = {"owner": "acme", "appAuth": json.dumps({"pem_file": "key"})}
    checked = from_struct(relay.CheckConfig(pb.CheckRequest(news=to_struct(settings)), Context()).inputs)
    assert [key for key in settings if checked[key] != settings[key]] == ["appAuth"]
    assert reveal(checked) == settings


def test_a_provider_is_replaced_only_for_a_new_aws_region():
    def diff(package, key):
        request = pb.DiffRequest(old_inputs=to_struct({key: "old"}), news=to_struct({key: "new"}))
        return outcome(Relay(package).DiffConfig(request, Context()))

    assert diff(Aws(), "region") == "create first"
    assert diff(Aws(), "profile") == diff(GitHub(), "owner") == "update"


def test_a_setting_that_would_have_no_effect_is_refused(hub):
    with pytest.raises(RefusedError, match='no property "cachePath"'):
        configured(baseUrl=hub.url, token="t", cachePath="cache")
