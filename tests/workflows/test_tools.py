"""What the tools repo holds, and the commit by which workflows name it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from slipway.workflows.tools import AUTHOR, MESSAGE, tools_commit, tools_files

ROOT = Path(__file__).parents[2]


def write_out(folder):
    for path, text in tools_files().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())


def test_git_gives_the_files_the_same_commit(tmp_path):
    write_out(tmp_path)
    people = {f"GIT_{role}_{key.upper()}": AUTHOR[key] for role in ("AUTHOR", "COMMITTER") for key in AUTHOR}
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **people}

    def git(*arguments, stdin=None):
        return subprocess.check_output(["git", *arguments], cwd=tmp_path, env=env, input=stdin, text=True).strip()

    git("init", "--quiet")
    git("add", ".")
    assert git("commit-tree", git("write-tree"), stdin=MESSAGE) == tools_commit()


def test_line_ends_modes_and_leftovers_of_an_install_do_not_move_the_commit(tmp_path):
    package = Path(shutil.copytree(ROOT / "slipway", tmp_path / "slipway", ignore=shutil.ignore_patterns("*.pyc")))
    (package / "errors.py").write_bytes((package / "errors.py").read_bytes().replace(b"\n", b"\r\n"))
    (package / "errors.py").chmod(0o755)
    (package / "ci/__pycache__").mkdir(exist_ok=True)
    for leftover in ("ci/__pycache__/job.cpython-312.pyc", "spec/.DS_Store"):
        (package / leftover).write_bytes(b"\xff")
    program = "from slipway.workflows import tools; print(tools.__file__, tools.tools_commit())"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == [str(package / "workflows/tools.py"), tools_commit()]


def test_it_holds_the_actions_at_its_root_and_the_projects_license():
    files = tools_files()
    assert {"start/action.yaml", "slipway/ci/job.py", "slipway/spec/library.py"} <= files.keys()
    assert files["LICENSE"] == (ROOT / "LICENSE").read_text()
