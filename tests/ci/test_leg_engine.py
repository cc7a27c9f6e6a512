"""A leg in real containers: on a hosted runner, and on each of a pool's two nodes."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from slipway.node.waiting import output_of
from tests.ci.legs import RUN, own_call, record, uploaded
from tests.ci.steps import MAIN, write_settings
from tests.node.machines import PROJECT
from tests.node.test_engine import image  # noqa: F401
from tests.rehearsal.fixtures import needs_engine

pytestmark = [pytest.mark.slow, needs_engine]

ACTIVATE = '#!/bin/sh\\ncd /; PATH=$1:$PATH; shift; exec "$@"\\n'
OWN_FILES = f"""
mkdir -p /workspace/env /opt/env /home/dev; chown 4321 /home/dev
printf '{ACTIVATE}' > /activate; cp /bin/true /workspace/env/in-workspace; cp /bin/true /opt/env/activated
chmod +x /activate
"""
ORPHAN = """
import os, subprocess, time
orphan = int(subprocess.check_output(["sh", "-c", "true & echo $!"]))
for _ in range(600):
    if not os.path.exists(f"/proc/{orphan}"):
        break
    time.sleep(0.05)
else:
    raise SystemExit("The orphan stays a zombie")
"""


@pytest.fixture(scope="module")
def own_image(image):  # noqa: F811
    """An image with files at /workspace, an entrypoint that extends PATH, a home for user 4321, and no pip cache."""
    name = f"slipway-test/{secrets.token_hex(4)}"
    container = name.replace("/", "-")
    output_of("docker", "run", f"--name={container}", image, "sh", "-ec", OWN_FILES)
    changes = ['--change=ENTRYPOINT ["/activate", "/opt/env"]', "--change=ENV PIP_NO_CACHE_DIR=1"]
    output_of("docker", "commit", *changes, container, name)
    output_of("docker", "rm", container)
    yield name
    subprocess.run(["docker", "rmi", name], capture_output=True)


@pytest.fixture
def leg(own_image, checkout, tmp_path):
    (node := tmp_path / "slipway-node").write_text(f'#!/bin/sh\nexec {sys.executable} -m slipway.node.local "$@"\n')
    node.chmod(0o755)
    settings = {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
    settings |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": PROJECT}

    def leg(command, *options, env=None, **inputs):
        inputs = {name.replace("_", "-"): value for name, value in inputs.items()}
        inputs |= {"image": own_image, "command": command, "docker-options": "\n".join(options)}
        return own_call(inputs, **settings | (env or {}))

    return leg


def as_another_users(folder):
    """A hosted runner's files are uid 1001's, and the container's user is root."""
    if not os.geteuid():
        output_of("chown", "-R", "1001", folder)


def this_machines_git():
    git = shutil.which("git")
    words = output_of("ldd", git).split()
    libraries = [word for word in words if word.startswith("/") and "libc." not in word and "/ld-" not in word]
    return [
        f"--volume={git}:/usr/bin/git",
        *(f"--volume={path}:/usr/local/lib/{Path(path).name}" for path in libraries),
    ]


@pytest.mark.parametrize("where", [{}, {"pool": "gpu", "nodes": 2}], ids=["hosted", "pool"])
def test_a_container_reaps_orphans_has_many_files_and_can_keep_its_entrypoint_and_its_workspace(leg, checkout, where):
    checkout.write({"orphan.py": ORPHAN})
    command = """
    python orphan.py; test $(ulimit -n) = 4000; activated; /workspace/env/in-workspace; test $PWD = /src
    mkdir -p out/deep; touch out/deep/made.txt; touch $CCACHE_DIR/a data/a
    """
    keys = {"workdir": "/src", "keep_entrypoint": "true", "artifacts": "out/\n**.log", "cache": "ccache\n./data"}
    assert leg(command, "--ulimit=nofile=1024:4000", **keys, **where).ok
    assert {file.name for file in Path("out/deep").iterdir()} == {"made.txt", *(["made.rank1.txt"] if where else [])}


def this_machines_pytest():
    return f"--volume={Path(pytest.__file__).parents[1]}:/libraries:ro", "--env=PYTHONPATH=/libraries"


ON_EACH_RANK = """
import os
def test_passes(): pass
def test_last_rank():
    if int(os.environ.get("NODE_RANK", 0)) == int(os.environ.get("NNODES", 1)) - 1:
        os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("where", [{}, {"pool": "gpu", "nodes": 2}], ids=["hosted", "pool"])
def test_every_ranks_tests_summary_and_coverage_come_back_from_any_user(leg, checkout, where):
    checkout.write({"sub/test_a.py": ON_EACH_RANK})
    command = """
    umask 077; cd sub; echo "rank ${NODE_RANK:-0}" | tee .coverage >> $GITHUB_STEP_SUMMARY
    PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q
    """
    ran = leg(command, "--user=4321", "--read-only", "--tmpfs=/tmp", *this_machines_pytest(), **where)
    assert "status 137 (SIGKILL" in record()["cause"]
    assert record()["cause"].endswith("while running sub/test_a.py::test_last_rank. Until then: 1 passed.")
    assert ran.summary.split() == ["rank", "0", *(["rank", "1"] if where else [])]
    assert {file.name for file in uploaded().glob("sub/*")} == {".coverage", *([".coverage.rank1"] if where else [])}


@pytest.mark.parametrize("where", [{}, {"pool": "gpu", "nodes": 2}], ids=["hosted", "pool"])
def test_a_cached_folder_that_artifacts_names_is_in_the_checkout_afterwards(leg, where):
    command = "echo a > weights/a.bin; grep slipway-cache /proc/mounts"
    assert leg(command, "--user=4321", cache="./weights", artifacts="weights/", **where).ok
    assert {file.name: file.read_text() for file in Path("weights").iterdir()} == {"a.bin": "a\n"}


def test_a_pool_leg_that_may_use_no_cache_still_finds_its_folders(leg, capfd):
    command = "touch $PIP_CACHE_DIR/a data/sets/a ~/models/a; ! grep slipway-cache /proc/mounts"
    assert leg(command, cache="pip\n./data/sets\n~/models", pool="gpu", env={"GITHUB_WORKFLOW": "release"}).ok
    assert "::warning::" not in capfd.readouterr().out


def test_a_failure_before_any_test_passes_says_what_the_mount_hid_and_that_the_entrypoint_was_not_run(leg):
    log = leg("activated || /workspace/env/in-workspace").log
    assert (
        "::warning::"
        not in leg("""mkdir -p test-results; echo '<testcase name="a"/>' > test-results/a.xml; false""").log
    )
    assert "::warning::The checkout is mounted at /workspace, which hides the image's own env." in log
    assert "::notice::The image's entrypoint, /activate /opt/env, was not run." in log


@pytest.mark.parametrize("user", ["--user=0", "--user=999"])
def test_git_trusts_the_checkout_without_its_variables(leg, checkout, user):
    checkout.tag("v1")
    as_another_users(".")
    assert leg("env -u GIT_CONFIG_COUNT git describe --tags", user, *this_machines_git()).ok


def test_a_cancelled_leg_leaves_no_container_and_is_recorded_as_stopped(own_image, checkout):
    write_settings({})
    inputs = {"name": "unit", "image": own_image, "command": "echo started; sleep 600"}
    env = os.environ | RUN | {"INPUTS": json.dumps(inputs), "RUNNER_TEMP": str(Path.cwd().parent)}
    with subprocess.Popen([sys.executable, "-I", "-B", MAIN, "leg"], env=env, stdout=subprocess.PIPE) as step:
        assert b"started\n" in step.stdout
        step.send_signal(signal.SIGINT)
        assert b"::error::The leg unit was cancelled" in step.stdout.read()
    assert output_of("docker", "ps", "--quiet", f"--filter=ancestor={own_image}").strip() == ""
    assert record()["outcome"] == "stopped"


def test_a_cache_serves_any_user_and_the_runner_gets_its_files_back(leg, tmp_path):
    cache = "pip\n./data/sets\n~/.cache/torch\n/models"
    files = "$(pip cache dir)/a data/sets/a ~/.cache/torch/a /models/a"
    dev = ("--user=4321", "--env=HOME=/home/dev")
    first = leg(f"umask 077; echo 1 | tee {files} ~/.cache/other data/other", *dev, cache=cache)
    assert first.outputs == {"cache-changed": "true"}
    assert {path.lstat().st_uid for path in tmp_path.rglob("*")} == {os.geteuid()}
    for user in ("--user=0", "--user=999"):
        as_another_users(tmp_path / "cache")
        assert leg(f"cat {files} | tee seen; touch $PIP_CACHE_DIR/a", user, cache=cache).ok
        assert Path("seen").read_text() == "1\n" * 4
