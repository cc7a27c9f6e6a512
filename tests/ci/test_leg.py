"""How a job learns what its leg is, finds its image, and hands it its values."""

import json
import shutil
import sys
import venv
from pathlib import Path

import pytest

from slipway.ci.tasks import LegDefinition
from tests.ci.legs import own_call, planned
from tests.ci.steps import TOOLS
from tests.ci.wheels import wheel

AWKWARD = 'it\'s "$(touch ran)" `touch ran` ${{ x }}\n\\ 100%'
IMAGES = {"images": {"config": "m.yaml", "changes": ["D"], "dockerfile": "D"}}
POOL = {"pool": "gpu", "nodes": 2}


@pytest.fixture
def leg(checkout, docker):
    checkout.write({"m.yaml": "- {IMAGE_NAME: cpu, TAGS: [acme/base:cpu]}\n"})
    return lambda inputs=None, **env: own_call(
        {"image": "cpu", "command": "true"} | (inputs or {}), "leg", IMAGES, **env
    )


def test_a_leg_pulls_the_published_tag(leg, docker, checkout):
    docker.labels = {"org.opencontainers.image.revision": checkout.commit({})}
    docker.registry["acme/base:cpu"] = "sha256:1"
    assert "Running unit in acme/base:cpu" in leg().log
    assert docker.builds == []


def test_a_leg_that_is_given_an_image_and_a_python_runs_in_the_image(leg):
    inputs = {"image": "acme/base:cpu", "python": "3.12"}
    assert "Running unit in acme/base:cpu" in leg(inputs, LEG_PYTHON="/usr/bin/python3").log


def test_it_builds_an_image_that_is_not_published_yet_and_pushes_nothing(leg, docker):
    assert "Running unit in slipway-local/" in leg().log
    assert [("--push" in argv, argv[argv.index("--builder") + 1]) for argv in docker.builds] == [
        (False, "desktop-linux")
    ]


def test_it_builds_an_image_that_the_pull_request_changes(leg, docker, checkout, tmp_path):
    docker.registry["acme/base:cpu"] = "sha256:1"
    pull = {"number": 7, "base": {"sha": checkout.commit({})}, "head": {"ref": "a", "sha": "b"}}
    docker.labels = {"org.opencontainers.image.revision": pull["base"]["sha"]}
    checkout.commit({"D": "FROM scratch"})
    (tmp_path / "event").write_text(json.dumps({"pull_request": pull}))
    assert "Running unit in slipway-local/" in leg(GITHUB_EVENT_PATH=tmp_path / "event").log


def test_a_staged_leg_runs_on_the_digest_or_not_at_all(leg, checkout):
    assert not leg({"staged": True}).ok
    checkout.write({"../staged/cpu.txt": "ecr/x@sha256:2\n"})
    assert "Running unit in ecr/x@sha256:2" in leg({"staged": True}).log


@pytest.mark.parametrize("where", [{}, POOL], ids=["hosted", "pool"])
def test_values_reach_the_command_as_text_and_secrets_stay_out_of_its_arguments(leg, docker, where):
    secrets = f'TOKEN={json.dumps("hush" + AWKWARD)}\nOTHERS=""\n'
    command = 'printf %s "$A|$TOKEN|${OTHERS-unset}" > seen'
    inputs = {"image": "python:3.12", "command": command, "env": json.dumps({"A": AWKWARD}), **where}
    ran = leg(inputs, LEG_SECRETS=secrets)
    assert Path("seen").read_text() == f"{AWKWARD}|hush{AWKWARD}|unset"
    assert not Path("ran").exists()
    assert "hush" not in str(docker.calls)
    assert all(line.startswith("::add-mask::") for line in ran.log.splitlines() if "hush" in line)
    assert "::add-mask::\\ 100%25\n" in ran.log
    assert docker.calls[-1][0] == ("slipway-node" if where else "docker")


@pytest.mark.parametrize("command", ["false\ntrue", "false | cat", "exit 3"])
def test_any_failing_part_of_the_command_fails_the_leg(leg, command):
    assert not leg({"command": command}).ok


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({}, ["--workdir=/src", "--device=/dev/kfd", "--shm-size=1g"]),
        (POOL, ["--workdir=/src", "--option=--device=/dev/kfd", "--nodes=2", "--keep-entrypoint", "--collect=b/**/*"]),
    ],
    ids=["hosted", "pool"],
)
def test_every_input_works_for_a_caller_whatever_the_stacks_legs_use(leg, docker, where, expected):
    inputs = {"image": "python:3.12", "workdir": "/src", "keep-entrypoint": "true", "artifacts": "a\nb/\n", **where}
    inputs |= {"docker-options": "--device=/dev/kfd\n--shm-size=1g\n", "cache": "ccache\n", "command": "true"}
    leg(inputs)
    [argv] = [argv for argv in docker.calls if argv[1] == "run" and "--pull=never" not in argv]
    assert [word for word in expected if word not in argv] == []
    assert "--entrypoint=sh" not in argv
    assert [word for word in argv if word.endswith("ccache:/slipway-cache/ccache")]
    assert own_call(inputs, "read-leg").outputs["artifacts"] == "a\nb/"


def test_the_action_is_told_which_of_its_steps_a_leg_needs(checkout):
    plain = planned(LegDefinition("unit", "true", image="python:3.12"), "read-leg").outputs
    assert {name: value for name, value in plain.items() if value} == {"runs": "true"}
    full = LegDefinition("unit", "true", python="3.10", artifacts=["a", "b/"], cache=["pip"], staged=True, wheel=True)
    needed = dict.fromkeys(["staged", "wheel", "restores-cache", "saves-cache"], "true")
    assert planned(full, "read-leg").outputs == plain | needed | {"python": "3.10", "artifacts": "a\nb/"}


def test_a_callers_own_wheel_is_tested_in_place_of_the_checkouts_code(checkout, tmp_path):
    checkout.commit({"gizmo/__init__.py": "source = 'the checkout'\n"})
    command = "python -c \"import gizmo; assert gizmo.source == 'the wheel'\""
    inputs = {"python": "3", "command": command, "wheel": True}
    env = {"LEG_PYTHON": tmp_path / "venv/bin/python", "HOME": tmp_path}
    venv.create(tmp_path / "venv", symlinks=True)
    assert "the run's artifact dist has no wheel" in own_call(inputs, **env).log
    wheel(tmp_path / "built", {"gizmo/__init__.py": "source = 'the wheel'\n"})
    (tmp_path / "dist").mkdir()
    shutil.copy(next((tmp_path / "built").rglob("*.whl")), tmp_path / "dist")
    assert own_call(inputs, **env).ok


@pytest.mark.parametrize(
    ("inputs", "env", "message"),
    [
        ({"env": "A=1"}, {}, "The input `env` must be a JSON object"),
        ({"env": '{"a b": "1"}'}, {}, "The input `env` must be a JSON object"),
        ({"command": ""}, {}, "Give it the input `command`"),
        ({"image": "cpu"}, {}, "the repo has no `images`"),
        ({}, {"LEG_SECRETS": "TOKEN=hush"}, "Each line of LEG_SECRETS must be NAME=<JSON string>"),
    ],
)
def test_a_callers_mistake_is_named(checkout, docker, inputs, env, message):
    ran = own_call({"image": "python:3.12", "command": "true"} | inputs, **env)
    assert (ran.ok, message in ran.log, "hush" in ran.log) == (False, True, False)


def test_a_planned_leg_gets_only_the_secrets_that_it_names(checkout):
    leg = LegDefinition(
        "unit", 'echo "$MINE ${OTHERS-unset} ${EMPTY-unset}" > seen', python="3", secrets=["MINE", "EMPTY"]
    )
    assert planned(leg, LEG_PYTHON=sys.executable, LEG_SECRETS='MINE="a"\nOTHERS="b"\nEMPTY=\n=\n').ok
    assert Path("seen").read_text() == "a unset unset\n"


def test_a_failed_leg_of_the_librarys_file_says_how_to_repeat_it(checkout):
    leg, env = LegDefinition("unit-3.12", "false", python="3"), {"LEG_PYTHON": sys.executable}
    log = planned(leg, **env).log
    assert "  slipway run unit-3.12\n" in log
    assert f"  pipx install git+https://github.com/{TOOLS}\n" in log
    assert "slipway run" not in planned(leg, settings={"builds": {"unit-3.12": {}}}, **env).log
    assert "slipway run" not in own_call({"python": "3", "command": "false"}, **env).log
    assert "slipway run" not in planned(LegDefinition("unit", "true", python="3"), **env).log
