"""What `pulumi up` of the example stack leaves, read back by git, the GitHub API and boto3."""

import base64
import json
import subprocess

import pytest

from slipway.workflows import files_of
from tests.platform.branches import ACTIONS_APP, is_protected, reported_checks, required_checks
from tests.platform.stacks import now

pytestmark = pytest.mark.slow

REPO = "/repos/acme/trainer"
GATES = {"pr-cpu gate", "pr-gpu gate", "pr-docker gate"}


@pytest.fixture(scope="module")
def repo(example):
    return now(example)["acme/trainer"]


def test_the_repo_has_its_settings_teams_and_a_read_only_token(example):
    settings = example.api.get(REPO).json()
    assert (settings["visibility"], settings["default_branch"]) == ("public", "dev")
    teams = {team["slug"]: team["permission"] for team in example.api.get(f"{REPO}/teams").json()}
    assert teams == {"ml-eng": "push", "infra": "admin"}
    token = example.api.get(f"{REPO}/actions/permissions/workflow").json()
    assert token == {"default_workflow_permissions": "read", "can_approve_pull_request_reviews": False}


@pytest.mark.parametrize("branch", ["dev", "main"])
def test_a_clone_holds_what_render_writes_in_one_commit(example, tmp_path, branch):
    example.run("git", "clone", "--branch", branch, "https://github.com/acme/trainer", tmp_path / "clone")
    example.run("slipway", "render", "--stack", "sandbox", "--out", tmp_path)
    subprocess.run(
        ["diff", "-r", "-x", "slipway.yaml", tmp_path / "trainer/.github", tmp_path / "clone/.github"], check=True
    )
    ours = (".github", ":!.github/slipway.yaml")  # The example's library keeps that file itself.
    log = example.run("git", "log", "--format=%x00%B", "--name-only", "--", *ours, cwd=tmp_path / "clone").stdout
    [commit] = log.split("\0")[1:]
    assert commit.startswith(f"Add {len(files_of(example.stack, 'trainer'))} files that Slipway manages")
    assert "skip ci" not in log


@pytest.mark.parametrize("branch", ["dev", "main"])
def test_only_the_gates_are_required_from_the_actions_app_and_each_is_reported(example, repo, branch):
    assert is_protected(repo, branch)
    assert required_checks(repo, branch) == dict.fromkeys(GATES, ACTIONS_APP)
    assert reported_checks(repo, example.github.files("acme/trainer", branch)) >= GATES


def test_patterns_are_protected_at_any_depth_and_other_branches_are_not(repo):
    assert [is_protected(repo, name) for name in ("release/1", "release/1/fix", "feature")] == [True, True, False]


@pytest.mark.parametrize("ref", ["refs/heads/dev", "refs/heads/release/9", "refs/tags/v9.0.0"])
def test_a_member_cannot_push_to_a_protected_branch_make_one_or_tag_a_release(example, tmp_path, ref):
    url = example.github.clone_url("acme/trainer", example.github.user_token("ml-eng-member"))
    example.run("git", "clone", url, tmp_path)
    example.run("git", "commit", "--allow-empty", "--message", "Unreviewed", cwd=tmp_path)
    push = example.run("git", "push", url, f"HEAD:{ref}", cwd=tmp_path, check=False)
    assert push.returncode != 0
    assert "rule" in push.stderr.lower()


def test_publishing_credentials_are_the_configs_and_live_only_in_guarded_environments(example, repo):
    homes = {"pypi": "PYPI_TOKEN", "test-pypi": "TEST_PYPI_TOKEN", "release-images": "DOCKERHUB_TOKEN"}
    assert repo.secrets == {}
    stored = {name: secrets for name, secrets in repo.environment_secrets.items() if secrets}
    assert stored == {home: {name: example.setting(name)} for home, name in homes.items()}
    for home in homes:
        environment = example.api.get(f"{REPO}/environments/{home}").json()
        [review] = [rule for rule in environment["protection_rules"] if rule["type"] == "required_reviewers"]
        assert [entry["reviewer"]["slug"] for entry in review["reviewers"]] == ["infra"]
        assert environment["can_admins_bypass"] is False
        assert environment["deployment_branch_policy"]["custom_branch_policies"] is True
    policies = example.api.get(f"{REPO}/environments/pypi/deployment-branch-policies").json()["branch_policies"]
    assert [(policy["type"], policy["name"]) for policy in policies] == [("tag", "v*")]


def test_both_staging_repositories_expire_their_images(example, repo):
    ecr = example.aws("ecr")
    found = {each["repositoryName"]: each["repositoryUri"] for each in ecr.describe_repositories()["repositories"]}
    assert found == {
        "ci-staging/sandbox/trainer/pr": repo.variables["STAGING_PR_REPOSITORY"],
        "ci-staging/sandbox/trainer/trusted": repo.variables["STAGING_TRUSTED_REPOSITORY"],
    }
    for name in found:
        [rule] = json.loads(ecr.get_lifecycle_policy(repositoryName=name)["lifecyclePolicyText"])["rules"]
        assert (rule["action"]["type"], rule["selection"]["countNumber"]) == ("expire", 14)


def test_no_secret_is_in_the_clear_in_state_previews_logs_user_data_or_files(example):
    config = json.loads(example.pulumi("config", "--json", "--show-secrets").stdout)
    secrets = [max(entry["value"].splitlines(), key=len) for entry in config.values() if entry["secret"]]
    assert len(secrets) >= 5
    ec2 = example.aws("ec2")
    templates = [
        version["LaunchTemplateData"]["UserData"]
        for template in ec2.describe_launch_templates()["LaunchTemplates"]
        for version in ec2.describe_launch_template_versions(LaunchTemplateId=template["LaunchTemplateId"])[
            "LaunchTemplateVersions"
        ]
    ]
    places = {
        "state": "".join(p.read_text(errors="replace") for p in example.state.backend.rglob("*") if p.is_file()),
        "config": example.state.config_file("sandbox").read_text(),
        "preview": example.pulumi("preview", "--json", "--show-sames", "--show-config").stdout,
        "user data": "".join(base64.b64decode(data).decode(errors="replace") for data in templates),
        "functions": str(example.aws("lambda").list_functions()["Functions"]),
        "files": str(example.github.files("acme/trainer", "dev")),
        "variables": str(now(example)["acme/trainer"].variables),
    }
    assert all(places.values())
    places["log"] = (example.folder / "services.log").read_text()  # it holds only errors, so it may be empty
    assert [place for place, text in places.items() if any(secret in text for secret in secrets)] == []
