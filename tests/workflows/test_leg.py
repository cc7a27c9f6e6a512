"""The scripts that run a leg and sum up a pipeline."""

import json
from pathlib import Path

import pytest

from tests.workflows.scripts import script

AWKWARD = 'it\'s "$(touch ran)" `touch ran` ${{ x }}\n\\ 100%'


@pytest.fixture
def leg(checkout, docker):
    checkout.write({"m.yaml": "- {IMAGE_NAME: cpu, TAGS: [acme/base:cpu]}\n"})
    settings = {
        "LEG": "unit",
        "IMAGE": "cpu",
        "COMMAND": "true",
        "IMAGE_CONFIG": "m.yaml",
        "DOCKERFILE": "D",
        "CONTEXT": ".",
    }
    return lambda **env: script("run_leg", **settings | env)


def test_a_leg_pulls_the_published_tag(leg, docker):
    docker.registry["acme/base:cpu"] = "sha256:1"
    assert "Running unit in acme/base:cpu" in leg().log
    assert docker.builds == []


def test_a_runners_own_python_variable_does_not_take_a_leg_out_of_its_image(leg):
    assert "Running unit in acme/base:cpu" in leg(IMAGE="acme/base:cpu", PYTHON="/usr/bin/python3").log


def test_it_builds_an_image_that_is_not_published_yet_and_pushes_nothing(leg, docker):
    assert "Running unit in slipway-local/" in leg().log
    assert ["--push" in argv for argv in docker.builds] == [False]


def test_it_builds_an_image_that_the_pull_request_changes(leg, docker, checkout):
    docker.registry["acme/base:cpu"] = "sha256:1"
    base = checkout.commit({})
    checkout.commit({"D": "FROM scratch"})
    assert "Running unit in slipway-local/" in leg(BASE_COMMIT=base, DOCKER_PATHS="D\n").log


def test_a_staged_leg_runs_on_the_digest_or_not_at_all(leg, checkout):
    assert not leg(USE_STAGED="true", STAGED="staged").ok
    checkout.write({"staged/cpu.txt": "ecr/x@sha256:2\n"})
    assert "Running unit in ecr/x@sha256:2" in leg(USE_STAGED="true", STAGED="staged").log


@pytest.mark.parametrize("where", [{}, {"NODES": "2"}], ids=["hosted", "pool"])
def test_values_reach_the_command_as_text_and_secrets_stay_out_of_its_arguments(leg, docker, where):
    secrets = f'TOKEN={json.dumps("hush" + AWKWARD)}\nOTHERS=""\n'
    command = 'printf %s "$A|$TOKEN|${OTHERS-unset}" > seen'
    ran = leg(IMAGE="python:3.12", COMMAND=command, LEG_ENV=json.dumps({"A": AWKWARD}), LEG_SECRETS=secrets, **where)
    assert Path("seen").read_text() == f"{AWKWARD}|hush{AWKWARD}|unset"
    assert not Path("ran").exists()
    assert "hush" not in str(docker.calls)
    assert all(line.startswith("::add-mask::") for line in ran.log.splitlines() if "hush" in line)
    assert "::add-mask::\\ 100%25\n" in ran.log
    assert docker.calls[-1][0] == ("slipway-node" if where else "docker")


@pytest.mark.parametrize("command", ["false\ntrue", "false | cat", "exit 3"])
def test_any_failing_part_of_the_command_fails_the_leg(leg, command):
    assert not leg(COMMAND=command).ok


@pytest.mark.parametrize(
    ("result", "due", "passes"),
    [
        ("success", "", True),
        ("skipped", "job=false", True),
        ("skipped", "job=true", False),
        ("skipped", "job=", False),
        ("skipped", "other=false", False),
        ("failure", "job=false", False),
        ("cancelled", "job=false", False),
        ("", "", False),
    ],
)
def test_a_gate_passes_only_success_and_a_skip_with_a_reason(result, due, passes):
    needs = {"other": {"result": "success"}, "job": {"result": result}}
    assert script("gate", NEEDS=json.dumps(needs), DUE=due).ok == passes
