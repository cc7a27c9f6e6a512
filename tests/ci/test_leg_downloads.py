"""How one leg's files reach the legs that download them."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import pytest

from slipway.ci.tasks import LegDefinition, RunPlan, Task
from tests.ci.legs import own_call, planned, record


@pytest.fixture
def build(checkout, tmp_path):
    """Runs a leg that another downloads, and leaves the checkout as the next job would find it."""
    checkout.commit({"lib/__init__.py": ""})

    def build(command, artifacts, name="build"):
        leg = LegDefinition(name, command, python="3", artifacts=artifacts, handed_on=True)
        planned(leg, LEG_PYTHON=sys.executable)
        ran = planned(leg, "end-leg")
        if file := ran.outputs.get("files"):
            (folder := tmp_path / f"downloads/files-{name}").mkdir(parents=True)
            shutil.move(file, folder)
        checkout.git("clean", "-fdxq")
        return ran

    return build


def downloading(*sources, earlier=(), command="set-up-leg"):
    leg = LegDefinition("gpu", "true", image="a:1", downloads=list(sources))
    tasks = [*(Task("leg", name, name) for name in (*sources, "other")), Task("leg", "gpu", "gpu", asdict(leg))]
    plan = RunPlan("pr-gpu", 1, tasks, {"legs/1": [task.id for task in tasks if task.id not in earlier]})
    with mock.patch.dict(os.environ, RUNNER_TEMP=str(Path.cwd().parent)):
        plan.save()
    ran = own_call({"name": "gpu", "plan": plan.id}, "read-leg")
    return ran if command == "read-leg" else own_call({"name": "gpu", "plan": plan.id}, command)


def leave(path, files):
    (file := Path("../downloads", path)).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(file, "w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, Path):
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content) if entry.size else None)


def untracked():
    return subprocess.check_output(["git", "ls-files", "--others"], text=True).split()


def test_files_come_back_where_they_were_and_programs_still_run(build):
    command = """
    mkdir -p out/bin/.hidden .libs; echo echo ran > out/bin/tool; chmod +x out/bin/tool; echo code > lib/a.so.1
    ln -s a.so.1 lib/a.so; ln -s /etc/passwd out/outside; ln -s ../.git/config out/config
    touch out/.env out/bin/.hidden/key .libs/b.so other
    """
    ran = build(command, ["out/", "lib/*.so*", ".libs", ".git"])
    assert [f"out/{name} is not handed on" in ran.log for name in ("outside", "config")] == [True, True]
    assert downloading("build").ok
    assert untracked() == [".libs/b.so", "lib/a.so", "lib/a.so.1", "out/bin/tool"]
    assert subprocess.check_output("out/bin/tool", shell=True) == b"ran\n"
    assert (Path("lib/a.so").read_text(), os.access("lib/a.so", os.X_OK)) == ("code\n", False)


def test_a_leg_that_has_nothing_to_hand_on_fails(build):
    ran = build("mkdir out", ["out"])
    assert (ran.ok, ran.outputs, record()["outcome"]) == (False, {"amended": "true"}, "failed")
    assert "its `artifacts` match none: out." in record()["cause"]


def test_a_leg_that_failed_hands_on_nothing(build):
    assert build("touch out; false", ["out"]).outputs == {}


@pytest.mark.parametrize(
    ("sources", "earlier", "pattern"),
    [("a", "", "files-a"), ("ab", "", "files-{a,b}"), ("ab", "b", "files-{a,b,.earlier}"), ("", "", "")],
)
def test_only_what_the_leg_needs_is_downloaded(checkout, sources, earlier, pattern):
    assert downloading(*sources, earlier=[*earlier, "other"], command="read-leg").outputs["downloads"] == pattern


def test_an_earlier_runs_files_serve_only_for_a_leg_that_this_run_left_out(checkout):
    leave("files-.earlier/a.tar", {"a": b"old"})
    leave("files-.earlier/b.tar", {"b": b"old"})
    assert not downloading("a", "b", earlier="b").ok
    assert "downloads the files of a, and this run does not have them" in record()["cause"]
    assert "Re-run all jobs" in record()["cause"]
    leave("files-a/a.tar", {"a": b"new"})
    assert downloading("a", "b", earlier="b").ok
    assert (Path("a").read_text(), Path("b").read_text()) == ("new", "old")


def test_two_legs_may_bring_one_file_only_if_they_agree(checkout):
    leave("a.tar", {"first": b"1", "same": b"1", "lib.so": b"1"})
    leave("b.tar", {"same": b"1", "./lib.so": b"2"})
    assert "The legs a and b both bring ./lib.so, and the two differ." in downloading("a", "b").log
    assert untracked() == []
    leave("b.tar", {"same": b"1"})
    assert (downloading("a", "b").ok, untracked()) == (True, ["first", "lib.so", "same"])


@pytest.mark.parametrize(
    "name",
    ["../x", "{top}/x", "a/../../x", ".git/x", ".GIT/x", "sub/.git/x", "up/x", "git/x", ".github/slipway.lock", "."],
)
def test_nothing_is_written_outside_the_checkout_or_in_git(checkout, tmp_path, name):
    Path("up").symlink_to("..")
    Path("git").symlink_to(".git")
    leave("a.tar", {"fine": b"1", name.format(top=tmp_path): b"1"})
    assert "Among the files of the leg a, " in downloading("a").log
    assert (list(tmp_path.rglob("x")), Path("fine").exists()) == ([], False)


def test_a_link_is_neither_made_nor_followed(checkout, tmp_path):
    leave("a.tar", {"link": tmp_path})
    assert "'link' is not a plain file" in downloading("a").log
    Path("link").symlink_to(tmp_path / "x")
    leave("a.tar", {"link": b"1"})
    assert (downloading("a").ok, Path("link").is_symlink(), (tmp_path / "x").exists()) == (True, False, False)


def test_a_damaged_tar_and_a_file_in_the_way_are_named(checkout):
    leave("a.tar", {"out/big": b"1" * 50_000})
    Path("out").touch()
    assert "out/big, of the leg a, cannot be put back" in downloading("a").log
    os.truncate("../downloads/a.tar", 20_000)
    assert "The files of the leg a are damaged" in downloading("a").log
