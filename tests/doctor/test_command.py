import json
import sys
from pathlib import Path

import pytest

from tests.doctor.helpers import CPU, GITHUB

pytestmark = pytest.mark.slow
SLIPWAY = Path(sys.executable).with_name("slipway")
STACK = {
    "github": GITHUB,
    "repos": {"lib": {**CPU, "visibility": "public", "teams": {"infra": "admin"}, "release": {"pypi": "token"}}},
}


def doctor(box, stack="sandbox", **env):
    done = box.run(SLIPWAY, "doctor", "--stack", stack, check=False, env=env)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="module")
def box(module_sandbox):
    return module_sandbox(STACK)


def test_the_deployed_example_is_healthy_and_is_only_read(example):
    token = example.github.app_token(example.stack.github.deploy_app)
    before = len(example.github.requests(bodies=False))
    done = doctor(example, GITHUB_TOKEN=token)
    assert done.returncode == 0, done.stdout
    assert {"Pulumi", "GitHub", "AWS"} <= {*done.stdout.splitlines()}
    assert "1 warned, 0 failed" in done.stdout
    assert "warn  pool efa can pull from Docker Hub" in done.stdout  # The library's own legs may name any image.
    writes = [request.path for request in example.github.requests(before) if request.write]
    assert [path for path in writes if "git-receive-pack" not in path] == []  # Other tests try pushes meanwhile.


def test_what_an_interrupted_update_may_have_left_is_named_until_it_is_cleared(box, tmp_path):
    def creating(kind, title, **inputs):
        urn = f"urn:pulumi:sandbox::slipway::{kind}::{title}"
        return {"type": "creating", "resource": {"urn": urn, "type": kind, "custom": True, "inputs": inputs}}

    # `pulumi stack import` drops pending operations, so they go straight into the backend's file.
    (file,) = box.folder.rglob("stacks/*/sandbox.json")
    state = json.loads(file.read_text())
    state["checkpoint"]["latest"] = {
        "manifest": {"time": "2026-01-01T00:00:00Z", "magic": "", "version": ""},
        **(state["checkpoint"].get("latest") or {}),
        "pending_operations": [
            creating("aws:iam/role:Role", "lib/staging/roles/pr", name="slipway-sandbox_lib_pr"),
            creating("aws:ec2/natGateway:NatGateway", "runners"),
            creating("github:index/repositoryWebhook:RepositoryWebhook", "runners.lib", repository="lib"),
            creating("github:index/repositoryRuleset:RepositoryRuleset", "lib/protection/reviews", repository="lib"),
        ],
    }
    file.write_text(json.dumps(state))
    said = doctor(box).stdout
    assert "while it created the iam Role slipway-sandbox_lib_pr" in said
    assert "while it created the ec2 NatGateway runners" in said
    assert "while it created the runner controller's webhook on lib" in said
    assert "3 failed" in said
    box.pulumi(*said.partition("run: pulumi ")[2].splitlines()[0].split(), "--yes", "--skip-preview")
    assert "pending_operations" not in file.read_text()


def test_every_fault_is_reported_in_one_run_with_its_place(box):
    assert doctor(box).returncode == 0
    box.pulumi("config", "rm", "TEST_PYPI_TOKEN")
    done = doctor(box, GITHUB_OWNER="other", GITHUB_TOKEN=box.github.user_token("admin"))
    assert done.returncode == 1
    assert "pulumi config set --secret --stack sandbox TEST_PYPI_TOKEN" in done.stdout
    assert 'stacks/sandbox.yaml:2: github.owner: is "acme", but GITHUB_OWNER is set to "other"' in done.stdout
    assert "3 failed" in done.stdout


def test_without_pulumi_or_a_good_token_it_says_so(box):
    output = doctor(box, PATH="/nonexistent", GITHUB_TOKEN="expired").stdout
    assert "the pulumi command is not on PATH" in output
    assert "Bad credentials" in output


def test_a_stack_that_was_never_created_is_named(box):
    (box.project / "stacks/prod.yaml").write_text("extends: sandbox.yaml\n")
    output = doctor(box, "prod", GITHUB_TOKEN="").stdout
    assert "pulumi stack init prod" in output
    assert "no GitHub credentials" in output


def test_a_backend_that_cannot_be_opened_leaves_the_repos_unchecked(box):
    output = doctor(box, PULUMI_BACKEND_URL=f"file://{box.project}/absent").stdout
    assert "Pulumi cannot open the stack" in output
    assert "the repos were not checked" in output
