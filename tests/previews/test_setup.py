"""The `previews` section's checks, what is observed of the infrastructure repo, and the workflow's file."""

import subprocess
import sys
from pathlib import Path

import pytest

from slipway.components.previews import policy
from slipway.observe.backend import Backend
from slipway.previews import workflow
from slipway.spec import Stack
from slipway.spec.validation import validate
from slipway.workflows import config_keys
from slipway.workflows.previews import requirements_of

ROOT = Path(__file__).parents[2]
GITHUB = {"owner": "acme", "deploy_app": 123456}
AWS = {"region": "us-west-2", "account": "123456789012"}


def stack(name="prod", repo="infra", state="pulumi-cloud", **more):
    return Stack(name=name, **{"github": GITHUB, "previews": {"repo": repo, "state": state}, **more})


@pytest.mark.parametrize(
    ("data", "paths"),
    [
        ({"previews": {"repo": "infra", "state": "s3"}}, [("previews", "state")]),
        ({"previews": {"repo": "infra", "state": "s3"}, "aws": AWS}, []),
        ({"previews": {"repo": "infra"}, "repos": {"infra": {"reviews": 0}}}, [("repos", "infra", "reviews")]),
        ({"previews": {"repo": "infra"}, "repos": {"infra": {}, "other": {"reviews": 0}}}, []),
    ],
)
def test_cross_checks(data, paths):
    assert [problem.path for problem in validate("prod", {"github": GITHUB, **data})[1]] == paths


def test_only_pulumi_cloud_needs_a_token():
    keys = [[each.key for each in config_keys.settings_of(stack(state=state))] for state in ("s3", "pulumi-cloud")]
    assert keys == [["PREVIEW_APP_ID", "PREVIEW_APP_PRIVATE_KEY"], [*keys[0], "PREVIEW_PULUMI_TOKEN"]]


def test_stacks_that_share_the_repo_share_no_name():
    one, other = (requirements_of(stack(name), "main") for name in ("dev", "dev-2"))
    assert one.environments[0].name != other.environments[0].name
    assert one.variables[0].name != other.variables[0].name
    assert all(secret.environment == one.environments[0].name for secret in one.secrets)


def backend(folder, url=None, key=None):
    (folder / "stacks").mkdir()
    (folder / "Pulumi.yaml").write_text("name: infra\n" + (f"backend: {{url: '{url}'}}\n" if url else ""))
    (folder / "stacks/Pulumi.prod.yaml").write_text(f"secretsprovider: '{key}'\n" if key else "encryptionsalt: x\n")
    return Backend.read(folder, "prod")


@pytest.mark.parametrize(
    ("key", "resource"),
    [
        ("awskms://12ab", "arn:aws:kms:us-west-2:123456789012:key/12ab"),
        ("awskms://alias/a/b?region=eu-west-1", "arn:aws:kms:eu-west-1:123456789012:key/*"),
        (
            "awskms:///arn:aws:kms:eu-west-1:999999999999:key/12ab?awssdk=v2",
            "arn:aws:kms:eu-west-1:999999999999:key/12ab",
        ),
    ],
)
def test_each_way_of_naming_a_key_gives_that_key_alone(tmp_path, key, resource):
    statements = policy.statements(stack(state="s3", aws=AWS), backend(tmp_path, "s3://state", key))
    (decrypt,) = (each for each in statements if each["Action"] == ["kms:Decrypt"])
    assert decrypt["Resource"] == [resource]
    assert ("'alias/a/b'" in str(decrypt.get("Condition"))) == resource.endswith("*")
    assert any("arn:aws:s3:::state/.pulumi/stacks/infra/prod.json*" in each["Resource"] for each in statements)


@pytest.mark.parametrize(
    ("state", "url", "key", "said"),
    [
        ("s3", None, "awskms://1", "backend: {url: s3://BUCKET}"),
        ("s3", "s3://state", None, "change-secrets-provider"),
        ("pulumi-cloud", "s3://state", None, "Say state: s3"),
        ("pulumi-cloud", None, "awskms://1", "needs an aws section"),
    ],
)
def test_a_backend_that_a_preview_could_not_read_is_refused(tmp_path, state, url, key, said):
    (problem,) = backend(tmp_path, url, key).problems(stack(state=state))
    assert said in problem.message


@pytest.mark.slow
def test_secrets_go_only_to_a_repo_that_guards_them(hub, tmp_path):
    from slipway.observe.github.api import GitHubApi
    from slipway.observe.github.infrastructure import observe_infrastructure
    from slipway.observe.report import Report
    from slipway.observe.state import StackState
    from tests.previews.infra import ok

    token = hub.app_token(123456)
    deploy = hub.api(token)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GITHUB_TOKEN", token)
        api = GitHubApi("acme")

    pulumi_cloud = backend(tmp_path)

    def said(stack):
        report = Report()
        observe_infrastructure(stack, pulumi_cloud, StackState(), api, report)
        return " ".join(problem.message for problem in report.problems)

    assert said(stack()) == ""
    assert "there is no acme/absent" in said(stack(repo="absent"))
    assert "free plan" in said(stack(github=GITHUB | {"plan": "free"}))

    ok(deploy.post("/orgs/acme/repos", json={"name": "open", "auto_init": True}))
    assert "anyone who can push to main of acme/open" in said(stack(repo="open"))
    assert said(stack(repo="open", repos={"open": {"adopt": True}})) == ""
    classic = dict.fromkeys(("required_status_checks", "enforce_admins", "restrictions"))
    for approvals, dismissed in ((0, True), (1, False), (1, True)):
        reviews = {"required_approving_review_count": approvals, "dismiss_stale_reviews": dismissed}
        body = classic | {"required_pull_request_reviews": reviews}
        ok(deploy.put("/repos/acme/open/branches/main/protection", json=body))
        assert (said(stack(repo="open")) == "") == bool(approvals and dismissed)

    environment = "/repos/acme/open/environments/slipway-preview-prod"
    listed = {"protected_branches": False, "custom_branch_policies": True}
    ok(deploy.put(environment, json={"deployment_branch_policy": listed}))
    ok(deploy.post(f"{environment}/deployment-branch-policies", json={"name": "main", "type": "tag"}))
    assert 'also admits the tag "main"' in said(stack(repo="open"))


def test_this_repos_own_workflow_is_current():
    assert (ROOT / workflow.PATH).read_text() == workflow.text_for(ROOT), (
        "run python -m slipway.previews write-workflow"
    )


@pytest.mark.slow
def test_the_written_workflow_passes_the_linters_with_one_reasoned_suppression(tmp_path):
    from slipway.sandbox.toolchain import tool

    for name in ("Pulumi.yaml", "requirements.txt"):
        (tmp_path / name).touch()
    commands = (
        [sys.executable, "-m", "slipway.previews", "write-workflow"],
        [tool("actionlint"), "-shellcheck", tool("shellcheck"), workflow.PATH],
        [Path(sys.executable).with_name("zizmor"), "--offline", "--persona=pedantic", workflow.PATH],
    )
    for command in commands:
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    (suppressed,) = (line for line in (tmp_path / workflow.PATH).read_text().splitlines() if "zizmor:" in line)
    assert "ignore[dangerous-triggers] only the default branch" in suppressed
