"""What a job writes for a leg's hooks. tests/node/test_runner_hooks.py runs that on GitHub's runner."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from slipway.ci.legs import composite
from slipway.ci.tasks import LegDefinition
from slipway.workflows.tools import tools_files
from tests.ci.legs import planned, record, uploaded
from tests.ci.test_leg_on_a_pool import DEBUGGED
from tests.judges import action_errors

STEP = {"run": "true", "shell": "bash"}
BOTH = {"before": [STEP], "finally": [STEP]}


def written(hook, **step):
    return yaml.safe_load(composite.action(hook, [STEP | step], {"N": "env.N || '1'"}))["runs"]["steps"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${{ SECRETS.a_b }} ${{secrets[ 'c' ]}}", "${{ steps.slipway.outputs.A_B }} ${{steps.slipway.outputs.C}}"),
        ("${{ format('}} secrets.A', secrets.github_token) }}", "${{ format('}} secrets.A', github.token) }}"),
        ("cat secrets.txt ${{ steps.secrets.outputs.a }} ${{ steps.my-secrets.outcome }} ${{ env.N }}", None),
    ],
)
def test_only_an_expressions_own_reading_of_a_secret_changes(text, expected):
    *first, step = written("before", run=text)
    assert step["run"] == (expected or text)
    assert len(first) == ("steps.slipway" in step["run"])


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("a || b", "always() && (a || b)"),
        ("${{ env.A == 'failure()' }}", "always() && ((env.A == 'failure()'))"),
        ("!Failure ()", "!(job.status == 'failure' || failure())"),
        ("${{ !cancelled() }}", "(!cancelled())"),
    ],
)
def test_a_condition_in_finally_is_about_the_whole_job(condition, expected):
    assert written("finally", **{"if": condition})[0]["if"] == f"${{{{ {expected} }}}}"


@pytest.mark.slow
def test_githubs_parser_accepts_the_actions():
    steps = [STEP | {"if": "secrets.A != '' && failure()"}, {"uses": "./own", "with": {"a": "\x85\x7f\u2028 é"}}]
    texts = {f"{hook}/action.yml": composite.action(hook, steps, {"N": composite.quoted("'${{\n")}) for hook in BOTH}
    assert action_errors(texts) == []
    assert yaml.safe_load(texts["before/action.yml"])["runs"]["steps"][2]["with"] == steps[1]["with"]


@pytest.mark.parametrize("taken", [".git", ".git/slipway-finally", ".git/slipway-finally/action.yml"])
def test_a_link_that_the_command_left_is_not_followed(checkout, tmp_path, taken):
    leg = LegDefinition("unit", "true", image="a:1", hooks=BOTH)
    planned(leg, "write-hooks", PART="set-up")
    subprocess.run(["sh", "-c", f"mkdir ../other; rm -rf {taken}; ln -s {tmp_path}/other {taken}"], check=True)
    assert planned(leg, "write-hooks", PART="run").outputs == {"before": "true", "finally": "true"}
    assert (Path(".git/slipway-finally/action.yml").is_file(), list((tmp_path / "other").iterdir())) == (True, [])


def test_a_workflow_that_calls_no_hooks_does_not_pass_a_leg_without_them(checkout):
    ran = planned(LegDefinition("unit", "true", image="a:1", hooks=BOTH), "read-leg")
    assert (ran.ok, "run `pulumi up`" in ran.log) == (False, True)


def test_a_leg_that_is_cancelled_in_its_before_is_in_the_table_as_stopped(checkout):
    leg = LegDefinition("unit", "true", image="a:1", hooks=BOTH)
    for command in ("read-leg", "set-up-leg"):
        planned(leg, command, PART="set-up")
    assert planned(leg, "end-leg", OUTCOMES="success cancelled skipped success").outputs == {"amended": "true"}
    assert record()["outcome"] == "stopped"


def test_a_hold_leaves_time_for_finally_and_its_containers_go_before_that_is_written(checkout, docker):
    leg, began = LegDefinition("gpu", "false", image="a:1", nodes=1, timeout_minutes=60, hooks=BOTH), time.time()
    assert planned(leg, **DEBUGGED).outputs == {"held": "true"}
    assert began < json.loads(Path("../hold.json").read_text())["until"] - 58 * 60 < time.time()
    planned(leg, "write-hooks", PART="set-up", **DEBUGGED)
    planned(leg, "write-hooks", PART="run")
    assert docker.called("slipway-node", "hold") == []
    planned(leg, "write-hooks", PART="run", **DEBUGGED)
    assert docker.called("slipway-node", "hold") == [["slipway-node", "hold", "--until=0"]]


@pytest.mark.parametrize("name", ["python3", "python"])
def test_our_program_keeps_its_python_and_libraries_and_what_it_starts_gets_the_jobs(checkout, tmp_path, name):
    steps = yaml.safe_load(tools_files()["start/action.yaml"])["runs"]["steps"]
    [script] = [step["run"] for step in steps if "slipway-bin" in step.get("run", "")]
    python = f'#!/bin/sh\necho "ours: $LD_LIBRARY_PATH" >&2\nexec {sys.executable} "$@"\n'
    checkout.write({"../a bin/python3": "#!/bin/sh\nexit 9", f"../a bin/{name}": python})
    for program in (tmp_path / "a bin").iterdir():
        program.chmod(0o755)
    env = {"RUNNER_TEMP": tmp_path, "GITHUB_PATH": os.devnull, "GITHUB_SERVER_URL": "a", "GITHUB_REPOSITORY": "a/b"}
    first = {"PATH": f"{tmp_path}/a bin:{os.defpath}", "GITHUB_ACTION_PATH": Path(composite.__file__).parents[2]}
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=env | first | {"LD_LIBRARY_PATH": "/a b"}, check=True)
    argv = [tmp_path / "slipway-bin/slipway-ci", "set-up", "env | grep -E 'LD_LIB|MSYS|KEPT'"]
    ran = subprocess.run(argv, env=env | {"PATH": os.defpath, "LD_LIBRARY_PATH": "/b"}, capture_output=True, text=True)
    assert (ran.stderr, ran.stdout) == ("ours: /a b\n", "LD_LIBRARY_PATH=/b\n")


def test_what_before_exports_is_masked_in_the_results_but_for_paths_and_short_values(checkout, tmp_path):
    hidden = {"AUTH": "minted-1", "OLD": "second-value", "SLASHED": "/K7MDENG/bPxRfiCY"}
    shown = {"SHORT": "3.12.1", "CACHE": f"{tmp_path}/not/yet", "LIBS": f"/usr/lib:{tmp_path}", "SAME": "as-it-was"}
    words = " ".join(f"${name}" for name in [*hidden, *shown, "FLAGS"])
    leg = LegDefinition("unit", f"mkdir test-results; echo {words} > test-results/out", python="3", hooks=BOTH)
    first = {"OLD": "first-value", "SAME": "as-it-was", "SLIPWAY_PYTHON": sys.executable}
    planned(leg, "write-hooks", PART="set-up", **first)
    assert planned(leg, **first | hidden | shown, FLAGS=f"-I{tmp_path} --login=minted-2").ok
    expected = [*["***"] * 3, *shown.values(), f"-I{tmp_path}", "***"]
    assert (uploaded() / "test-results/out").read_text().split() == expected


def test_a_hook_that_extends_the_jobs_path_leaves_that_of_the_legs_container(checkout, docker):
    leg = LegDefinition("unit", "true", image="a:1", env={"PATH": "/opt/conda/bin:/usr/bin:/bin"}, hooks=BOTH)
    planned(leg, "write-hooks", PART="set-up")
    planned(leg, PATH=f"/opt/uv:{os.environ['PATH']}")
    assert "export PATH=/opt/conda/bin:/usr/bin:/bin\n" in docker.called("docker", "run")[0][-1]


@pytest.mark.parametrize("name", ["PART", "INPUTS", "LEG_PYTHON"])
def test_the_variables_of_our_own_steps_do_not_replace_the_legs(checkout, docker, name):
    leg = LegDefinition("unit", f'test "${name}" = 2', image="a:1", env={name: "2"}, hooks=BOTH)
    planned(leg, "write-hooks", PART="set-up")
    assert planned(leg, LEG_PYTHON="/a/python").ok
    planned(leg, "write-hooks", PART="run")
    [step] = yaml.safe_load(Path(".git/slipway-finally/action.yml").read_text())["runs"]["steps"]
    assert step["env"][name] == "${{ '2' }}"
