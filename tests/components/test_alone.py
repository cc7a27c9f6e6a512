"""Each public component in a program that has no stack file, with providers of its own."""

import base64
import inspect
import json
import pickletools
import re
import runpy
from functools import partial

import boto3
import pulumi
import pulumi_aws as aws
import pulumi_github as github
import pytest

from slipway import components
from slipway.components import (
    EnvironmentArgs,
    ManagedFiles,
    ManagedFilesArgs,
    Protection,
    ProtectionArgs,
    Repository,
    RepositoryArgs,
    SecretArgs,
    Secrets,
    SecretsArgs,
    StagingRegistry,
    StagingRegistryArgs,
    StagingRoleArgs,
    TeamArgs,
    TrustedRepo,
)
from tests.components.account import Session
from tests.components.engine import run
from tests.sandbox.projects import CHECKOUT

RUNNERS_ALONE = CHECKOUT / "examples/programs/runners_alone.py"


def alone(component, args):
    """Declare one component, and check that each of its resources goes through the caller's providers."""

    def program():
        providers = [github.Provider("mine", owner="acme"), aws.Provider("mine", region="us-west-2")]
        providers.append(pulumi.ProviderResource("pulumi-python", "mine"))
        component("model", args, pulumi.ResourceOptions(providers=providers))

    declared = run(program)
    assert providers_used(declared) == {"mine"}
    return declared


def providers_used(declared):
    children = [each for each in declared.resources if each.request.custom and "providers" not in each.request.type]
    return {each.request.provider.split("::")[3] for each in children}


def test_a_repository_is_private_never_deleted_and_has_a_read_only_token():
    declared = alone(Repository, RepositoryArgs(name="big-model", teams={"ml": TeamArgs(id=5, permission="push")}))
    [repo] = declared.of("Repository").values()
    assert (repo.inputs["name"], repo.inputs["visibility"]) == ("big-model", "private")
    assert repo.request.retainOnDelete
    assert list(declared.inputs("TeamRepository").values()) == [
        {"repository": "big-model", "teamId": "5", "permission": "push"}
    ]
    [token] = declared.inputs("WorkflowRepositoryPermissions").values()
    assert token["defaultWorkflowPermissions"] == "read"


@pytest.mark.parametrize(
    ("args", "given"),
    [
        (partial(ProtectionArgs, deployment="a", repository="b"), "required_checks"),
        (partial(ManagedFilesArgs, owner="a", repository="b", branch="c", files={}), "remove_last"),
        (EnvironmentArgs, "branches"),
        (StagingRoleArgs, "subjects"),
    ],
)
def test_one_text_in_place_of_a_list_is_refused_and_not_split_into_letters(args, given):
    with pytest.raises(pulumi.RunError, match=rf"Args.{given} takes a list. Write \['lint'\]"):
        args(**{given: "lint"})


def test_an_adopted_repository_keeps_each_setting_that_the_arguments_leave_out():
    [repo] = alone(Repository, RepositoryArgs(name="old", description="Ours", adopt=True)).of("Repository").values()
    assert repo.request.importId == "old"
    assert {"visibility", "description", "hasIssues"} & set(repo.request.ignoreChanges) == {"visibility", "hasIssues"}


def test_an_adopted_repository_copies_no_imported_setting_that_the_provider_would_warn_of_or_refuse():
    """Pulumi copies an ignored setting into the inputs. A newly deprecated one in the SDK fails this test."""
    deprecated = set(re.findall(r"(\w+) is deprecated: ", inspect.getsource(inspect.getmodule(github.RepositoryArgs))))
    [repo] = alone(Repository, RepositoryArgs(name="old", adopt=True)).of("Repository").values()
    ignored = {re.sub("[A-Z]", r"_\g<0>", name).lower() for name in repo.request.ignoreChanges}
    never_imported = {"pages", "ignore_vulnerability_alerts_during_read"}
    assert ignored & {*deprecated, "security_and_analysis"} == {*never_imported, "has_downloads"}


def test_protection_needs_reviews_and_the_callers_checks_and_guards_tags():
    args = ProtectionArgs(deployment="ml", repository="model", branches=["stable"], reviews=2, required_checks=["test"])
    rulesets = {each["name"]: each for each in alone(Protection, args).inputs("RepositoryRuleset").values()}
    assert set(rulesets) == {"slipway/ml: reviews", "slipway/ml: release tags", "slipway/ml: test"}
    reviews = rulesets["slipway/ml: reviews"]
    assert reviews["conditions"]["refName"]["includes"] == ["~DEFAULT_BRANCH", "refs/heads/stable"]
    assert (reviews["rules"]["pullRequest"]["requiredApprovingReviewCount"], reviews["bypassActors"]) == (2, [])
    required = rulesets["slipway/ml: test"]["rules"]["requiredStatusChecks"]["requiredChecks"]
    assert required == [{"context": "test", "integrationId": 15368}]


def test_a_secret_is_stored_only_after_its_environments_limits():
    args = SecretsArgs(
        repository="model",
        environments={"pypi": EnvironmentArgs(tags=["v*"], reviewer_team_ids=[5])},
        secrets=[SecretArgs(name="token", value="hunter2", environment="pypi"), SecretArgs(name="HF", value="x")],
        variables={"REGION": "eu"},
    )
    declared = alone(Secrets, args)
    [secret], [limit] = (
        declared.of(kind).values() for kind in ("ActionsEnvironmentSecret", "RepositoryEnvironmentDeploymentPolicy")
    )
    assert (secret.inputs["secretName"], limit.inputs["tagPattern"]) == ("TOKEN", "v*")
    assert declared.comes_after(secret, limit)
    assert pulumi.runtime.rpc.is_rpc_secret(secret.inputs["value"])
    assert [each["secretName"] for each in declared.inputs("ActionsSecret").values()] == ["HF"]
    assert [each["value"] for each in declared.inputs("ActionsVariable").values()] == ["eu"]


def test_a_secret_for_an_environment_that_was_not_given_is_refused():
    args = SecretsArgs(repository="model", secrets=[SecretArgs(name="TOKEN", value="x", environment="pypi")])
    with pytest.raises(pulumi.RunError, match='the secret TOKEN is for the environment "pypi"'):
        alone(Secrets, args)


MAIN = {"owner": "acme", "repository": "model", "branch": "main"}


def test_managed_files_are_one_resource_whose_provider_is_stored_by_name_and_holds_nothing():
    declared = alone(ManagedFiles, ManagedFilesArgs(**MAIN, files={"a": "1", "b/c": "2"}, remove_last=["a"]))
    [files], [late] = declared.of("Files").values(), declared.of("LateRemoval").values()
    assert (files.inputs["files"], late.inputs["paths"]) == ({"a": "1", "b/c": "2"}, ["a", "b/c"])
    assert declared.comes_after(files, late)
    for resource in (files, late):
        # Users' state holds this pickle, so these names cannot change.
        pickled = pickletools.genops(base64.b64decode(resource.inputs["__provider"]))
        assert [text for _, text, _ in pickled if isinstance(text, str)] == ["slipway.dynamic.files", resource.kind]


def test_managed_files_share_one_provider_where_none_is_given():
    def program():
        for name in ("a", "b"):
            ManagedFiles(name, ManagedFilesArgs(**MAIN, files={name: ""}))

    for declared in (run(program), run(program)):
        assert (providers_used(declared), declared.of("LateRemoval")) == ({"python"}, {})
        [provider] = declared.of("pulumi-python").values()
        assert provider.urn.split("::")[2] == "pulumi:providers:pulumi-python"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"files": {"./a": ""}}, 'git cannot hold the path "./a"'),
        ({"files": {"/a": ""}}, 'git cannot hold the path "/a"'),
        ({"files": {"a": ""}, "remove_last": ["b"]}, "remove_last names b, which files lacks"),
    ],
)
def test_a_bad_path_of_a_managed_file_is_refused(args, message):
    with pytest.raises(pulumi.RunError, match=message):
        alone(ManagedFiles, ManagedFilesArgs(**MAIN, **args))


def test_a_staging_registry_expires_its_images_and_trusts_the_jobs_named():
    repo = TrustedRepo(oidc_provider_arn="arn:provider", owner="acme", owner_id=7, name="model", id=42)
    roles = {"ci": StagingRoleArgs(subjects=["ref:refs/heads/*"], push=["trusted"])}
    declared = alone(StagingRegistry, StagingRegistryArgs(deployment="ml", repo=repo, roles=roles, keep_days=3))
    assert {each["name"] for each in declared.inputs("Repository").values()} == {
        "ci-staging/ml/model/pr",
        "ci-staging/ml/model/trusted",
    }
    rules = [json.loads(each["policy"])["rules"][0] for each in declared.inputs("LifecyclePolicy").values()]
    assert [(rule["action"]["type"], rule["selection"]["countNumber"]) for rule in rules] == [("expire", 3)] * 2
    [role] = declared.inputs("Role").values()
    [trust] = json.loads(role["assumeRolePolicy"])["Statement"]
    assert list(trust["Condition"]["StringLike"].values()) == [
        ["repo:acme/model:ref:refs/heads/*", "repo:acme@7/model@42:ref:refs/heads/*"]
    ]


def test_the_example_of_runners_alone_declares_a_pool_and_hooks_its_repo(monkeypatch):
    monkeypatch.setattr(boto3, "Session", Session)
    secrets = {"RUNNER_APP_PRIVATE_KEY": "key", "RUNNER_WEBHOOK_SECRET": "secret"}
    declared = run(lambda: runpy.run_path(RUNNERS_ALONE) and None, config={"RUNNER_APP_ID": "7"}, secrets=secrets)
    assert providers_used(declared) == {"team"}
    assert [each["repository"] for each in declared.inputs("RepositoryWebhook").values()] == ["trainer"]
    assert [each["name"] for each in declared.inputs("LaunchTemplate").values()] == [
        "slipway-research.gpu.us-west-2a.plain"
    ]
    assert declared.outputs["alarm_topic"].endswith("slipway-research-alarms")


@pytest.mark.exhaustive
def test_the_example_of_runners_alone_deploys_and_then_is_quiet(new_sandbox):
    runners = {"monthly_budget_usd": 1, "pools": {"gpu": {"instance_types": ["g6.xlarge"], "max_nodes": 1}}}
    place = {"github": {"owner": "acme", "deploy_app": 1}, "aws": {"region": "us-west-2", "account": "123456789012"}}
    box = new_sandbox({**place, "runners": runners})  # This stack file only tells the sandbox what to seed.
    (box.project / "stacks/sandbox.yaml").unlink()
    (box.project / "__main__.py").write_text(RUNNERS_ALONE.read_text())
    box.api.post("/orgs/acme/repos", json={"name": "trainer", "auto_init": True}).raise_for_status()
    box.up()
    assert [hook["events"] for hook in box.github.hooks("acme/trainer") if "workflow_job" in hook["events"]]
    box.up("--refresh", "--expect-no-changes")


@pytest.mark.parametrize("name", components.__all__)
def test_the_manual_names_each_public_name(name):
    assert f"`{name}" in (CHECKOUT / "docs/python.md").read_text()


def test_each_public_component_has_a_docstring_of_its_own():
    public = [each for each in vars(components).values() if inspect.isclass(each) and issubclass(each, pulumi.Resource)]
    assert len(public) >= 5
    assert [each.__name__ for each in public if not each.__doc__] == []
