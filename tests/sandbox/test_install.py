"""Slipway as a user installs it: in a clean environment outside the checkout, from a wheel or from a git URL."""

import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from slipway.sandbox import example
from slipway.sandbox.sandbox import Sandbox
from slipway.workflows.tools import tools_commit
from tests.sandbox.projects import CHECKOUT
from tests.spec.projects import HEAD, write

pytestmark = pytest.mark.slow

UV = Path(sys.executable).with_name("uv")


def run(*argv, cwd, status=0):
    env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    result = subprocess.run(argv, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == status, result.stdout
    return result.stdout


def commit_all(folder):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "--message", "Everything"]):
        run("git", *command, cwd=folder)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repo of the checkout as it is now, with what is not committed yet."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).splitlines():
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    commit_all(folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    """Built by way of the sdist."""
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    [path] = source.glob("dist/*.whl")
    return path


def install(folder, requirement):
    """Into the folder's own environment, at the versions of the lock file."""
    if not (folder / "env").exists():
        run(UV, "venv", "--python", sys.executable, "env", cwd=folder)
    run(
        UV, "pip", "install", "--python", "env", "--constraint", CHECKOUT / "requirements.lock", requirement, cwd=folder
    )
    return folder / "env" / "bin" / "slipway"


def assert_the_sandbox_comes_up(slipway, project):
    box = Sandbox(project)
    try:
        output = run(slipway, "sandbox", "up", cwd=project)
        run(slipway, "sandbox", "exec", "--", "git", "clone", "https://github.com/acme/trainer", cwd=project)

        assert "GitHub repo acme/trainer" in output
        assert (project / "trainer/.github/workflows/pr-cpu.yaml").exists()
        assert {name: (project / "trainer" / name).read_bytes() for name in example.files()} == example.files()
        assert (project / ".venv").resolve() == slipway.parents[1].resolve()
    finally:
        box.stop()


def test_the_wheel_has_one_top_level_name_and_every_file_of_the_product(wheel, source):
    names = set(zipfile.ZipFile(wheel).namelist())
    homes = {"slipway": "slipway", "components": "slipway/components", "examples/trainer": "slipway/sandbox/trainer"}

    expected = {
        home + name.removeprefix(folder)
        for folder, home in homes.items()
        for name in run("git", "ls-files", folder, cwd=source).splitlines()
    }
    assert {name for name in names if ".dist-info/" not in name} == expected


def test_the_wheel_delivers_the_same_tools_commit_as_the_checkout(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    program = "from slipway.workflows import tools; print(tools.__file__, tools.tools_commit())"
    file, commit = run(sys.executable, "-c", program, cwd=tmp_path).split()
    assert (Path(file).is_relative_to(tmp_path), commit) == (True, tools_commit())


def test_the_tools_repo_installs_a_command_that_lists_a_librarys_legs(tmp_path):
    project = write(tmp_path, prod=HEAD + "repos: {lib: {tests: {unit: {python: '3.12', run: pytest}}}}")
    run(Path(sys.executable).with_name("slipway"), "render", "--stack", "prod", "--out", tmp_path, cwd=project)
    for name in ("slipway-prod", "lib"):
        commit_all(tmp_path / name)
    slipway = install(tmp_path, f"git+file://localhost{tmp_path}/slipway-prod")
    assert "unit" in run(slipway, "legs", "--base", "HEAD", cwd=tmp_path / "lib")


@pytest.mark.exhaustive
def test_from_a_wheel_the_sandbox_says_how_to_add_its_extra_and_then_runs(wheel, tmp_path):
    slipway, project = install(tmp_path, wheel), tmp_path / "my-infra"
    run(slipway, "init", "my-infra", cwd=tmp_path)
    run(slipway, "check", cwd=project)
    assert (project / "requirements.txt").read_text() == f"slipway-ci @ {wheel.as_uri()}\n"

    message = run(slipway, "sandbox", "up", cwd=project, status=1)
    assert message.startswith("This command needs the sandbox extra")
    install(tmp_path, shlex.split(message.splitlines()[-1])[-1])

    assert_the_sandbox_comes_up(slipway, project)


@pytest.mark.exhaustive
def test_from_a_git_url_a_new_project_runs_and_pins_the_commit(source, tmp_path):
    url = f"git+file://localhost{source}"  # The form in docs/install.md.
    slipway, project = install(tmp_path, f"slipway-ci[sandbox] @ {url}"), tmp_path / "my-infra"
    run(slipway, "init", "my-infra", cwd=tmp_path)

    commit = run("git", "rev-parse", "HEAD", cwd=source)
    assert (project / "requirements.txt").read_text() == f"slipway-ci @ {url}@{commit}"
    assert_the_sandbox_comes_up(slipway, project)
