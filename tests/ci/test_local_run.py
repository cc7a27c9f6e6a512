"""`slipway run`, in a developer's checkout."""

import json
import os
import platform
import subprocess
from pathlib import Path

import pytest

from slipway.ci.legs import local, local_hooks, local_machine, local_step
from slipway.ci.settings import Settings
from slipway.ci.tasks import LegDefinition
from slipway.errors import UserError
from slipway.spec import Leg
from tests.ci.steps import write_settings
from tests.node.test_engine import image  # noqa: F401
from tests.rehearsal.fixtures import needs_engine

PYTHON = ".".join(platform.python_version_tuple()[:2])
GRANTS = {"secrets": ["TOKEN", "UNSET", "OTHERS"], "pools": {"gpu": {"nodes": 2}}}


@pytest.fixture
def run(checkout, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    checkout.commit({".gitignore": "ignored\n*.lock\n", "tracked": "old", "deleted": ""})

    def run(name, file, terms=None, **settings):
        write_settings({"terms": {"stages": 4, "grants": GRANTS, **(terms or {})}, **settings})
        checkout.write({".github/slipway.yaml": json.dumps(file)})
        before = snapshot()
        status = local.run(name, Path())
        assert snapshot() == before
        return status, capfd.readouterr().out

    return run


@pytest.fixture
def without_pip(monkeypatch):
    """Installing pip takes seconds."""
    real = local_machine._output
    monkeypatch.setattr(local_machine, "_output", lambda *argv: real(*argv, *["--without-pip"] * ("venv" in argv)))


def snapshot():
    facts = {path: path.lstat() for path in Path().rglob("*")}
    return {path: (each.st_mode, each.st_uid, path.is_file() and path.read_bytes()) for path, each in facts.items()}


@pytest.mark.slow
def test_a_python_leg_runs_on_a_copy_of_the_work_in_progress_with_a_pip_of_its_own(run, checkout, tmp_path):
    checkout.git("tag", "v1")
    checkout.git("update-ref", "refs/remotes/origin/dev", "HEAD")
    checkout.write({"tracked": "new", "added": "", "ignored": ""})
    Path("deleted").unlink()
    command = """
    test "$(cat tracked) $(git describe --tags origin/dev) $CI $SEED" = "new v1 true 1"
    test -e added -a ! -e ignored -a ! -e deleted; echo "$SLIPWAY_BRANCH $SLIPWAY_COMMIT"; command -v pip
    if git push origin HEAD:refs/heads/stray; then exit 1; fi
    git tag --delete v1; rm tracked; mkdir out; echo kept > out/a; echo said >> $GITHUB_STEP_SUMMARY
    """
    leg = {"python": PYTHON, "run": command, "env": {"SEED": "1"}, "artifacts": "out/"}
    status, log = run("unit", {"tests": {"unit": leg}}, setup=["sudo apt-get install ffmpeg"])
    assert status == 0, log
    assert f"{checkout.git('branch', '--show-current')} {checkout.git('rev-parse', 'HEAD')}\n{tmp_path}/caches/" in log
    assert "so they are not run here. Run any that you need:\n  sudo apt-get install ffmpeg\n" in log
    [folder] = tmp_path.glob("caches/slipway/legs/*/unit")
    assert (folder / "results/out/a").read_text() == "kept\n"
    assert (folder / "results/summary.md").read_text().strip() == "said"
    assert sorted(path.name for path in folder.iterdir()) == ["cache", "results"]


def test_secrets_come_from_the_environment_and_the_log_shows_neither_them_nor_workflow_commands(
    run, monkeypatch, without_pip
):
    monkeypatch.setenv("TOKEN", "hush%0A\nsecond line")
    monkeypatch.setenv("OTHERS", "theirs")
    command = 'echo "got $TOKEN, ${OTHERS-no other}"; echo "::warning::$TOKEN"; echo ::group::a; false'
    status, log = run("unit", {"tests": {"unit": {"python": PYTHON, "run": command, "secrets": ["TOKEN", "UNSET"]}}})
    assert status == 1
    assert "so the leg runs without them: UNSET.\n" in log
    assert "got ***\n***, no other\n" in log
    assert "Error: The leg unit failed with status 1.\n" in log
    assert [text for text in ("hush", "second line", "::") if text in log] == []


def test_a_matrixs_key_runs_each_of_its_legs_and_a_legs_name_only_that(run, without_pip):
    file = {"tests": {"unit": {"matrix": {"n": [1, 2]}, "python": PYTHON, "run": "test {n} = 2"}}}
    status, log = run("unit", file)
    assert (status, log.splitlines()[-2:]) == (1, ["unit-1 failed.", "unit-2 passed."])
    assert run("unit-2", file)[0] == 0


@pytest.mark.parametrize(("keys", "status"), [({}, 1), ({"allow": ["all-skipped"]}, 0)])
def test_a_leg_that_passes_no_test_fails_here_too_unless_it_may(run, without_pip, keys, status):
    leg = {"python": PYTHON, "run": "echo 3 skipped in 0.01s", **keys}
    assert run("unit", {"tests": {"unit": leg}})[0] == status


def test_the_legs_that_one_downloads_run_first_and_once(run, without_pip):
    build = {"python": PYTHON, "run": "mkdir out; echo echo made > out/tool; chmod +x out/tool", "artifacts": "out"}
    unit = {"python": PYTHON, "run": "out/tool", "downloads": "build", "matrix": {"n": [1, 2]}, "env": {"N": "{n}"}}
    status, log = run("unit", {"tests": {"unit": unit, "build": build}})
    assert (status, log.count("Running build"), log.count("\nmade\n")) == (0, 1, 2), log
    assert "unit-1 downloads files, so these run first: build.\n" in log
    status, log = run("unit-1", {"tests": {"unit": unit, "build": build | {"run": "true"}}})
    assert (status, "its `artifacts` match none" in log) == (1, True)
    assert "unit-1 is not run, since it lacks the files of build.\n" in log


def test_the_plain_scripts_of_hooks_run_and_the_other_steps_are_named(run, without_pip):
    script = (
        'mkdir bin; ln -s /bin/echo bin/say; echo $PWD/bin >> $GITHUB_PATH; printf "N<<E\\n$N+\\nE\\n" >> $GITHUB_ENV'
    )
    before = [{"uses": "./own"}, {"run": "echo ${{ runner.os }}"}, {"run": script}]
    last = [{"run": "false"}, {"run": "say last $N"}]
    leg = {"python": PYTHON, "run": "say got $N", "env": {"N": "1"}, "before": before, "finally": last}
    status, log = run("unit", {"tests": {"unit": leg}})
    assert "This step of `before` is left out, since only a runner can run an action:\n  ./own\n" in log
    assert "since only a runner can work out its expressions:\n  echo ${{ runner.os }}\n" in log
    assert (status, "\ngot 1+\n" in log, "\nlast 1+\n" in log) == (1, True, True), log
    assert "The leg unit failed in a step of its `finally`." in log


def test_no_hook_of_a_leg_in_an_image_runs_on_the_developers_machine(checkout, capsys):
    leg = LegDefinition("gpu", "true", image="a:1", hooks={"before": [{"run": "touch ran", "shell": "bash"}]})
    local_hooks.run(leg, "before")
    assert ("on your own machine:\n  touch ran" in capsys.readouterr().out, Path("ran").exists()) == (True, False)


def test_another_systems_leg_says_that_it_runs_on_this_one(run, without_pip):
    status, log = run("unit", {"tests": {"unit": {"python": PYTHON, "run": "true", "runner": "windows-2025"}}})
    assert (status, "unit is for Windows. It runs here, on " in log) == (0, True)


def test_quality_runs_the_lint(run, without_pip):
    status, log = run("quality", {"quality": {"python": PYTHON, "run": "cat tracked; rm tracked; false"}})
    assert (status, log[:3], log.splitlines()[-1]) == (1, "old", f"quality on Python {PYTHON} failed.")


def test_a_python_leg_links_no_cache_into_the_developers_home(run, tmp_path, monkeypatch, without_pip):
    monkeypatch.setenv("HOME", str(tmp_path))
    file = {"tests": {"unit": {"python": PYTHON, "run": "echo a >> data/a; wc -l data/a", "cache": ["~/m", "./data"]}}}
    assert ["2 data/a" in run("unit", file)[1] for _ in range(2)] == [False, True]
    assert not os.path.lexists(tmp_path / "m")


def test_a_python_legs_sudo_leaves_the_developers_machine_alone(run, tmp_path, without_pip):
    (sdk := tmp_path / "sdk").mkdir()
    status, log = run("unit", {"tests": {"unit": {"python": PYTHON, "run": f"sudo rm -r {sdk}"}}})
    assert (status, sdk.exists()) == (0, True)
    assert f"not run here. Run it if you need it: sudo rm -r {sdk}\n" in log


@pytest.mark.slow
def test_a_silent_leg_is_stopped_here_too(run, without_pip, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr(Leg, "most_silent_minutes", 0.01)
    status, log = run("unit", {"tests": {"unit": {"python": PYTHON, "run": "sleep 600"}}})
    assert status == 1
    assert "Error: Stalled: The leg unit stalled" in log
    assert "py-spy is missing: " in log


@pytest.mark.parametrize(("asked", "option"), [(0, "--gpus=4"), (2, "--gpus=2"), (8, "--gpus=4")])
def test_a_pool_leg_gets_no_more_gpus_here_than_it_asks_for(monkeypatch, asked, option):
    monkeypatch.setattr(local_machine, "require_docker", lambda leg: None)
    monkeypatch.setattr(local_machine, "gpus", lambda: 4)
    leg = LegDefinition("gpu", "true", image="a:1", nodes=1, gpus=asked)
    options = local._adapted(leg, Settings("trainer", "acme", "", [], {})).docker_options
    assert {option, f"--env=NPROC_PER_NODE={option[-1]}"} <= set(options)


def test_a_step_that_outlasts_its_time_is_ended_with_all_that_it_started(checkout):
    inputs = json.dumps({"command": "sleep 600 & sleep 600"})
    assert not local_step.passes("lint", Path(), os.environ | {"INPUTS": inputs}, minutes=0.02)


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [
        ("unti", {"tests": {"unit": {"python": PYTHON, "run": "true"}}}, 'has no leg "unti". It has unit.'),
        ("quality", {}, 'has no leg "quality". It has none.'),
        ("unit", {"tests": {"unit": {"python": PYTHON}}}, ".github/slipway.yaml:1"),
        ("unit", {"tests": {"unit": {"python": "3.99", "run": "true"}}}, "`uv python install 3.99`"),
    ],
)
def test_a_mistake_is_named(run, name, file, message):
    with pytest.raises(UserError) as raised:
        run(name, file)
    assert message in str(raised.value)


def test_a_folder_that_is_no_librarys_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"slipway\.lock cannot be read"):
        local.run("unit", tmp_path)


@pytest.mark.slow
@needs_engine
def test_a_pool_leg_runs_here_as_one_node_in_the_pinned_image(run, image, tmp_path):  # noqa: F811
    command = 'echo "$PWD $NNODES $NODE_RANK"; mkdir made; touch made/a'
    leg = {"image": "acme/torch:2", "pool": "gpu", "nodes": 2, "run": command, "docker_options": ["--user=4321"]}
    status, log = run("gpu", {"tests": {"gpu": leg | {"workdir": "/src"}}}, pins={"acme/torch:2": image})
    assert status == 0, log
    assert "as one node in place of 2" in log
    assert "/src 1 0\n" in log
    assert list(tmp_path.glob("caches/slipway/legs/*/gpu/job-*")) == []


@pytest.mark.slow
@needs_engine
def test_the_repos_own_image_is_built_from_the_work_tree(run, checkout, image):  # noqa: F811
    dockerfile = f"FROM {image}\nCOPY tracked /built\n"
    checkout.write({"m.yaml": "- {IMAGE_NAME: cpu, TAGS: [acme/cpu]}", "D": dockerfile, "tracked": "uncommitted\n"})
    images = {"config": "m.yaml", "changes": [], "dockerfile": "D"}
    file = {"tests": {"unit": {"image": "cpu", "run": "cat /built"}}}
    status, log = run("unit", file, {"images": {"matrix": "m.yaml"}}, images=images)
    assert (status, "\nuncommitted\n" in log) == (0, True), log
    subprocess.run(["docker", "rmi", log.partition("Running unit in ")[2].split()[0]], capture_output=True)
