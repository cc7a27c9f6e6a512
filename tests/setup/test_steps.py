"""The steps that need no sandbox. A script on PATH plays a Pulumi that has no stack, or has an empty one."""

import json
import os

import pytest
import typer

from slipway.cli.init import init
from slipway.errors import UserError
from slipway.observe.state import Kind
from slipway.setup.project import Project
from slipway.setup.steps import steps
from tests.observe.states import held

NO_STACK = "echo \"error: no stack named 'prod' found\" >&2; exit 255"


@pytest.fixture
def project_with(tmp_path, monkeypatch):
    def make(pulumi, more=""):
        init(tmp_path / "infra")
        with (tmp_path / "infra/stacks/prod.yaml").open("a") as file:
            file.write(more)
        (tmp_path / "pulumi").write_text(f"#!/bin/sh\n{pulumi}\n")
        (tmp_path / "pulumi").chmod(0o755)
        return Project(tmp_path / "infra", "prod")

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return make


def test_a_stack_whose_config_holds_secrets_is_not_created_a_second_time(project_with):
    project = project_with(NO_STACK)
    (project.folder / "stacks/Pulumi.prod.yaml").write_text("config:\n  slipway:PYPI_TOKEN:\n    secure: AAAB\n")
    with pytest.raises(UserError, match=r"Pulumi\.prod\.yaml holds secrets.*pulumi login"):
        list(steps(project))


def test_a_new_project_does_not_take_over_the_deployed_stack_of_another(project_with):
    state = json.dumps({"deployment": {"resources": [held(Kind.REPOSITORY, "theirs")]}})
    project = project_with(f"if [ $2 = export ]; then echo '{state}'; else echo {{}}; fi")
    with pytest.raises(UserError, match=r"a stack prod that manages theirs.*Rename stacks/prod\.yaml"):
        list(steps(project))
    project.fill_in("github.deploy_app", "7")
    assert "the private key of the deploy App, 7" in [step.missing for step in steps(project)]


def test_what_is_missing_is_listed_without_aws_credentials(project_with, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "absent")
    project = project_with(NO_STACK, 'aws: {region: us-west-2, account: "123456789012"}\n')
    found = {step.missing: step for step in steps(project)}
    assert {"aws.account in the stack file", "the Pulumi stack prod", "the deploy App"} <= set(found)
    with pytest.raises(UserError, match="cannot sign in to AWS"):
        found["aws.account in the stack file"].supply()


@pytest.mark.parametrize(("typed", "is_kept"), [("pypi-1", True), ("-----BEGIN OPENSSH PRIVATE KEY-----", False)])
def test_the_first_line_of_a_pasted_key_is_not_kept_as_the_secret(project_with, monkeypatch, typed, is_kept):
    project = project_with("echo {}")
    monkeypatch.setattr(typer, "prompt", lambda *_, **__: typed)
    next(step for step in steps(project) if step.missing.startswith("PYPI_TOKEN")).supply()
    assert ("PYPI_TOKEN" in project.config) == is_kept
