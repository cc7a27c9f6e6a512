import json
import re
from types import SimpleNamespace

import jsonschema
import pytest
import yaml

from slipway.cli import origin
from slipway.cli.init import init
from slipway.errors import UserError
from slipway.sandbox import example
from slipway.spec import load_stack
from slipway.spec.library import PATH, read_library, terms
from tests.sandbox.projects import CHECKOUT


@pytest.fixture
def project(tmp_path):
    init(tmp_path / "new" / "infra")
    return tmp_path / "new" / "infra"


def test_a_new_project_has_valid_stacks_that_need_no_aws_account(project):
    for name in ("prod", "sandbox"):
        stack = load_stack(project, name)
        assert (list(stack.repos), stack.aws) == (["trainer"], None)


def test_the_lines_that_are_commented_out_work(project):
    for path in project.glob("stacks/*.yaml"):
        path.write_text(re.sub(r"(?m)^( *)# (?=pools:|secrets:|aws:|runners:|  )", r"\1", path.read_text()))

    for name in ("prod", "sandbox"):
        grants = load_stack(project, name).repos["trainer"].grants
        assert (list(grants.pools), grants.secrets) == (["gpu"], ("HF_TOKEN",))


def test_its_sandbox_gets_the_legs_that_its_readme_shows(project):
    stack = load_stack(project, "sandbox")
    legs = example.own_legs(stack)

    assert f"```yaml\n{legs.decode()}```" in (project / "README.md").read_text()
    assert list(read_library(legs, terms(stack, "trainer")).wheel_legs) == ["cpu"]


def test_the_checkouts_sandbox_gets_the_examples_own_legs():
    assert example.own_legs(load_stack(CHECKOUT, "sandbox")) == (example.FOLDER / PATH).read_bytes()


def test_each_stack_file_names_a_schema_that_accepts_it(project):
    files = sorted(project.glob("stacks/*.yaml"))
    assert len(files) == 3
    for path in files:
        _, schema = path.read_text().splitlines()[0].split("# yaml-language-server: $schema=")
        validator = jsonschema.Draft202012Validator(json.loads((path.parent / schema).read_text()))
        validator.validate(yaml.safe_load(path.read_text()))
        assert not validator.is_valid({"repo": {}})


@pytest.mark.parametrize("name", ["Pulumi.yaml", "__main__.py"])
def test_the_program_is_the_one_that_is_tested_here(project, name):
    assert (project / name).read_text() == (CHECKOUT / name).read_text()


def test_the_requirement_names_where_slipway_came_from(project):
    assert (project / "requirements.txt").read_text().startswith("slipway-ci @ file://")


@pytest.mark.parametrize(
    ("recorded", "written"),
    [
        ("file:///src/slipway", "file://localhost/src/slipway"),
        ("file://localhost/src/slipway", "file://localhost/src/slipway"),
        ("https://example.com/slipway", "https://example.com/slipway"),
    ],
)
def test_a_git_url_always_has_the_host_that_an_older_pip_needs(monkeypatch, recorded, written):
    record = json.dumps({"url": recorded, "vcs_info": {"vcs": "git", "commit_id": "abc"}})
    monkeypatch.setattr(origin, "distribution", lambda _: SimpleNamespace(read_text=lambda _: record))
    assert origin.requirement() == f"slipway-ci @ git+{written}@abc"


def test_a_project_is_never_overwritten(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("mine")

    with pytest.raises(UserError, match=r"already has Pulumi\.yaml"):
        init(tmp_path)

    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("Pulumi.yaml", "mine")]


def test_a_fresh_clone_keeps_its_readme_and_ignore_rules(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    (tmp_path / ".gitignore").write_text("*.log")

    init(tmp_path)

    assert (tmp_path / "README.md").read_text() == "mine"
    assert {"*.log", ".venv", "stacks/Pulumi.sandbox.yaml"} <= set((tmp_path / ".gitignore").read_text().splitlines())


def test_a_file_in_the_folders_place_is_named(tmp_path):
    (tmp_path / "infra").touch()

    with pytest.raises(UserError, match=r"Cannot write .*infra"):
        init(tmp_path / "infra")
