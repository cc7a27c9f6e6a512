"""examples/stacks/peft.yaml and its library's files, as they are."""

import pytest

from tests.rehearsal.fixtures import needs_engine, on_x86_linux
from tests.rehearsal.libraries import PEFT, deployed, ended, said

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, needs_engine, on_x86_linux]

CHANGE = {"peft/layers.py": ""}
PYTHONS = ("3.10", "3.11", "3.12", "3.13")
NO_SLACK = "no stand-in for huggingface/hf-workflows/.github/actions/post-slack"


@pytest.fixture(scope="module")
def rehearsal(module_sandbox, tmp_path_factory):
    return deployed(module_sandbox, tmp_path_factory.mktemp("offline"), "peft", PEFT)


@pytest.mark.parametrize(("fork", "given"), [(False, " a token"), (True, "")], ids=["own", "fork"])
def test_a_pull_request_is_tested_on_linux_and_only_the_repos_own_gets_the_token(rehearsal, fork, given):
    outcome = rehearsal.pull_request(CHANGE, fork=fork)
    units = {f"unit-ubuntu-latest-{python}": f"make test with{given}" for python in PYTHONS}
    assert said(outcome) == {"quality-3.11 / Python 3.11": "quality", **units}
    elsewhere = {"pr-docs / build_pr_documentation.yml", *(f"unit-windows-latest-{python}" for python in PYTHONS)}
    assert ended(outcome, "not run").keys() == elsewhere
    assert "pr-cpu gate" in ended(outcome, "provisional")


def test_the_manual_legs_run_on_a_branch(rehearsal):
    rehearsal.box.github.commit(rehearsal.repo, "topic", CHANGE)
    inputs = {"legs": "compile integration", "env": "TORCH_NIGHTLY=1"}
    outcome = rehearsal.dispatch("daily.yaml", ref="topic", inputs=inputs)
    assert said(outcome) == {
        "compile": "make tests_torch_compile with yes in peft",
        "integration-transformers": "transformers",
        "integration-transformers-main": "transformers",
        "integration-diffusers-main": "diffusers",
    }
    assert "already satisfied: torch" in outcome.unskipped["daily: compile"].log
    assert outcome.ok
    assert not [item for item in outcome.published if "/ci-staging:" not in item.name]


def test_each_night_the_images_are_tested_on_the_runner_groups_and_become_latest(rehearsal):
    outcome = rehearsal.schedule()
    make = "make --keep-going tests_common_gpu tests_examples_{0}_gpu tests_core_{0}_gpu {1} with {2} yes in peft"
    assert said(outcome) == {
        "gpu-single": make.format("single", "tests_regression", "0"),
        "gpu-multi": make.format("multi", "tests_training", "0,1"),
    }
    images = {item.name: item.digest for item in outcome.published if "/ci-staging:" not in item.name}
    assert images.keys() == {"docker.io/acme/peft-cpu:latest", "docker.io/acme/peft-gpu:latest"}
    assert images["docker.io/acme/peft-gpu:latest"] in outcome.unskipped["daily: gpu-single"].log
    assert ended(outcome, "not run") == {"slack / Post": NO_SLACK}


def test_a_push_is_tested_on_the_main_branch_of_transformers_up_to_its_message(rehearsal):
    outcome = rehearsal.push("main", CHANGE)
    assert said(outcome)["transformers-main"] == "make test with a token"
    assert ended(outcome, "not run")["transformers-main"] == NO_SLACK
    assert "docs / build_main_documentation.yml" in ended(outcome, "not run")
