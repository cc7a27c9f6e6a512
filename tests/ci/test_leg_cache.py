"""What a leg's cache holds, who may use it, and when to save it. test_leg_engine.py tries it in containers."""

import json
import os
import shutil
import sys
import tarfile
import time
from dataclasses import replace
from pathlib import Path

import pytest

from slipway.ci import web
from slipway.ci.tasks import LegDefinition
from slipway.node.store import FOR_FORKS
from tests.ci.legs import own_call, planned
from tests.ci.steps import step

TOKEN = "hf_" + "k3y" * 11
FETCH = "mkdir -p $HF_HUB_CACHE; echo gated weights > $HF_HUB_CACHE/model"
FINDS, LACKS = "grep gated $HF_HUB_CACHE/model", "test ! -e $HF_HUB_CACHE/model"


@pytest.fixture
def leg(checkout, tmp_path):
    (tmp_path / "home").mkdir()
    settings = {"LEG_PYTHON": sys.executable, "HOME": tmp_path / "home"}

    def leg(cache, command, **secrets):
        """Like actions/checkout, it then removes the link that the leg has left in the checkout."""
        packed = "".join(f"{name}={json.dumps(value)}\n" for name, value in secrets.items())
        ran = own_call({"python": "3", "cache": cache, "command": command}, **settings, LEG_SECRETS=packed)
        shutil.rmtree(tmp_path / "unsealed-cache", ignore_errors=True)
        Path("data/sets").unlink(missing_ok=True)
        return ran

    return leg


@pytest.mark.parametrize(
    ("entry", "folder"),
    [
        ("pip", "$PIP_CACHE_DIR"),
        ("uv", "$UV_CACHE_DIR"),
        ("huggingface", "$HF_HUB_CACHE"),
        ("ccache", "$CCACHE_DIR"),
        ("./data/sets/", "data/sets"),
        ("~/.cache/torch", "~/.cache/torch"),
    ],
)
def test_a_cache_is_saved_only_when_the_leg_has_added_to_it(leg, tmp_path, entry, folder):
    assert leg(entry, f"mkdir -p {folder}; echo a > {folder}/kept").outputs == {"cache-changed": "true"}
    assert len(list((tmp_path / "cache").rglob("kept"))) == 1
    assert leg(entry, f"cat {folder}/kept").outputs == {"cache-changed": "false"}
    assert leg(entry, f"echo b > {folder}/more").outputs == {"cache-changed": "true"}


def test_a_failed_leg_saves_nothing(leg):
    assert leg("pip", "touch $PIP_CACHE_DIR/a; false").outputs == {}


def test_what_is_a_month_old_or_no_longer_asked_for_is_dropped(leg, tmp_path):
    leg("pip\nuv", "touch $PIP_CACHE_DIR/a $UV_CACHE_DIR/b")
    assert leg("pip", "test -e $PIP_CACHE_DIR/a -a ! -e $PIP_CACHE_DIR/../uv").ok
    os.utime(tmp_path / "cache/created", (0, time.time() - 31 * 86400))
    assert leg("pip", "test ! -e $PIP_CACHE_DIR/a && touch $PIP_CACHE_DIR/c").ok
    assert leg("pip", "test -e $PIP_CACHE_DIR/c").ok


def test_a_cache_may_not_hide_files_of_the_checkout(leg, checkout):
    checkout.commit({"data/labels.csv": "a"})
    assert "::error::The cache would hide what the checkout has at ./data" in leg("./data", "true").log
    assert Path("data/labels.csv").exists()


def test_a_folder_that_a_hook_or_a_download_has_filled_is_used_as_it_is_and_not_saved(leg, checkout, tmp_path):
    checkout.write({"data/labels.csv": "gated"})
    ran = leg("./data\npip", "grep gated data/labels.csv; touch data/more $PIP_CACHE_DIR/wheel")
    assert (ran.ok, "::warning::./data is not cached, because" in ran.log) == (True, True)
    assert [word for word in (b"gated", b"more", b"wheel") if word in saved(tmp_path)] == [b"wheel"]


@pytest.mark.parametrize("glob", ["out/weights/", "out", "out/weights/*.bin", "**/*.bin", "*/*/a.bin"])
def test_the_files_of_a_cached_folder_are_handed_on_when_fetched_and_when_restored(checkout, tmp_path, glob):
    for command, is_changed in (("echo a > out/weights/a.bin; cd /; exit 0", "true"), ("true", "false")):
        keys = {"cache": ["./out/weights"], "artifacts": [glob, "gen.py"], "handed_on": True}
        leg = LegDefinition("fetch", f"touch gen.py; {command}", python="3", **keys)
        assert planned(leg, LEG_PYTHON=sys.executable).outputs == {"cache-changed": is_changed}
        with tarfile.open(planned(leg, "end-leg").outputs["files"]) as archive:
            assert archive.getnames() == ["gen.py", "out/weights/a.bin"]
        checkout.git("clean", "-fdxq")


@pytest.mark.parametrize(
    ("glob", "is_copied"), [("data/*.log", True), (".", True), ("**/*.log", False), ("data.log", False)]
)
def test_a_failed_leg_keeps_its_status_and_copies_only_a_folder_that_its_artifacts_name(checkout, glob, is_copied):
    command = "touch data/a.log; (exit 7) | cat; touch data/b.log"
    ran = planned(
        LegDefinition("a", command, python="3", cache=["./data"], artifacts=[glob]), LEG_PYTHON=sys.executable
    )
    assert ("failed with status 7" in ran.log, os.listdir("data")) == (True, ["a.log"])  # noqa: PTH208
    assert Path("data").is_symlink() != is_copied


def test_a_leg_that_keeps_no_cache_finds_its_folders_and_neither_restores_nor_saves(checkout, docker):
    leg = LegDefinition("unit", "echo x > data/set.csv", python="3", cache=["./data"], keeps_cache=False)
    nightly = {"GITHUB_WORKFLOW": "daily", "GITHUB_EVENT_NAME": "schedule", "LEG_PYTHON": sys.executable}
    outputs = planned(leg, "read-leg", **nightly).outputs
    assert (outputs["restores-cache"], outputs["saves-cache"]) == ("", "")
    assert planned(leg, **nightly).ok
    checkout.git("clean", "-fdxq")
    assert planned(replace(leg, image="a:1", nodes=1, command="test -d data/"), **nightly).ok
    assert "--cache=" not in str(docker.called("slipway-node", "run"))


def test_a_folder_that_a_runner_has_already_is_left_alone(leg, tmp_path, capfd):
    (tmp_path / "home/models").mkdir()
    (tmp_path / "home/models/own").touch()
    assert leg("~/models", "test -e ~/models/own").ok
    assert "::warning::~/models is not cached" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("workflow", "event", "ref_type", "head", "restores", "saves"),
    [
        ("push", "push", "branch", None, True, True),
        ("daily", "schedule", "branch", None, True, True),
        ("pr-cpu", "pull_request", "branch", {"full_name": "acme/lib"}, True, True),
        ("pr-cpu", "pull_request", "branch", {"full_name": "mallory/lib"}, True, False),
        ("pr-cpu", "pull_request", "branch", None, True, False),
        ("pr-cpu", "merge_group", "branch", None, True, False),
        ("pr-gpu-secrets", "pull_request_target", "branch", {"full_name": "acme/lib"}, False, False),
        ("release", "push", "tag", None, False, False),
        ("release-docker", "workflow_dispatch", "branch", None, False, False),
        ("Release notes", "workflow_dispatch", "branch", None, False, False),
        ("daily", "workflow_dispatch", "tag", None, False, False),
    ],
)
def test_a_release_and_pull_request_target_use_no_cache_and_a_fork_writes_none(
    checkout, docker, tmp_path, workflow, event, ref_type, head, restores, saves
):
    pull = {"number": 7, "head": {"ref": "a", "sha": "b", "repo": head}}
    (tmp_path / "event").write_text(json.dumps({"pull_request": pull} if event.startswith("pull") else {}))
    run = {"GITHUB_WORKFLOW": workflow, "GITHUB_EVENT_NAME": event, "GITHUB_REF_TYPE": ref_type}
    run |= {"GITHUB_REPOSITORY": "acme/lib", "GITHUB_EVENT_PATH": tmp_path / "event"}
    hosted = LegDefinition("unit", "true", image="python:3.12", cache=["ccache"])
    on_pool = replace(hosted, nodes=1)
    for leg, expected in ((hosted, (restores, saves)), (on_pool, (False, False))):
        outputs = planned(leg, "read-leg", **run).outputs
        assert (bool(outputs["restores-cache"]), bool(outputs["saves-cache"])) == expected
    planned(on_pool, **run)
    [argv] = docker.called("slipway-node", "run")
    assert any(word.startswith("--cache=") for word in argv) == restores


def saved(tmp_path):
    """All that a fork sees if it restores the entry with a workflow of its own."""
    return b"".join(bytes(file) + file.read_bytes() for file in (tmp_path / "cache").rglob("*") if file.is_file())


def test_what_a_secret_fetched_is_saved_only_for_jobs_with_that_secret(leg, tmp_path):
    assert leg("huggingface", "touch $HF_HUB_CACHE").outputs == {"cache-changed": "true"}
    assert leg("huggingface", FETCH, HF_TOKEN=TOKEN).outputs == {"cache-changed": "true"}
    assert not [word for word in (b"gated", b"model", TOKEN.encode()) if word in saved(tmp_path)]
    shutil.copytree(tmp_path / "cache", tmp_path / "entry")
    for command, secret in ((FINDS, TOKEN), (LACKS, TOKEN + "2"), (LACKS, "")):
        shutil.copytree(tmp_path / "entry", tmp_path / "cache", dirs_exist_ok=True)
        assert leg("huggingface", command, HF_TOKEN=secret).outputs == {"cache-changed": str(secret != TOKEN).lower()}


def test_what_a_leg_with_secrets_writes_beside_the_sealed_file_is_not_saved(leg, tmp_path):
    assert leg("huggingface", f"{FETCH}; cp -r $HF_HUB_CACHE $RUNNER_TEMP/cache", HF_TOKEN=TOKEN).ok
    assert b"gated" not in saved(tmp_path)


def test_a_secret_that_could_be_guessed_seals_nothing(leg, tmp_path):
    ran = leg("huggingface", FETCH, PASSWORD="hunter2")
    assert (ran.ok, ran.outputs, saved(tmp_path)) == (True, {"cache-changed": "false"}, b"")
    assert "::warning::The cache is not saved" in ran.log


def test_the_checkouts_token_is_a_secret_of_every_leg(leg, tmp_path):
    github = {"GITHUB_SERVER_URL": "http://127.0.0.1", "GITHUB_REPOSITORY": "acme/lib"}
    assert step("fetch-files", **github, RUNNER_TEMP=tmp_path, CHECKOUT_TOKEN=TOKEN).ok
    assert leg("huggingface", FETCH).outputs == {"cache-changed": "true"}
    assert b"gated" not in saved(tmp_path)
    assert leg("huggingface", FINDS).ok


@pytest.mark.parametrize(("secret", "name"), [(TOKEN, "pip"), ("", f"{FOR_FORKS}pip")])
def test_on_a_pool_only_a_job_without_secrets_uses_the_caches_that_forks_read(checkout, docker, secret, name):
    on_pool = LegDefinition("gpu", "true", image="python:3.12", nodes=1, cache=["pip"], secrets=["HF_TOKEN"])
    planned(on_pool, LEG_SECRETS=f"HF_TOKEN={json.dumps(secret)}")
    [argv] = docker.called("slipway-node", "run")
    assert [word for word in argv if word.startswith("--cache=")] == [f"--cache={name}:/slipway-cache/pip"]


def test_the_entries_of_the_last_release_are_deleted_and_no_others(monkeypatch):
    keys = ["leg/notes", "leg-cache/unit/9-1", *(f"leg/unit-3.12/{run}-1" for run in range(130))]
    entries = dict(enumerate(keys))

    def answer(method, path, body):
        if method == "DELETE":
            return entries.pop(int(path.removeprefix("/actions/caches/"))) and None
        start = (int(path.split("&page=")[1][0]) - 1) * 100
        page = [{"id": id, "key": key} for id, key in entries.items()][start : start + 100]
        return json.dumps({"actions_caches": page}).encode()

    monkeypatch.setattr(web, "github_bytes", answer)
    assert step("delete-older-caches").ok
    assert list(entries.values()) == keys[:2]


@pytest.mark.parametrize(("variables", "saves"), [("", True), (None, True), ("PIP_INDEX_URL=http://other", False)])
def test_a_manual_run_with_variables_saves_no_cache_on_a_runner_or_a_pool(checkout, docker, tmp_path, variables, saves):
    (tmp_path / "event").write_text(json.dumps({"inputs": {"legs": "unit", "env": variables}}))
    run = {"GITHUB_EVENT_NAME": "workflow_dispatch", "GITHUB_EVENT_PATH": tmp_path / "event"}
    leg = LegDefinition("unit", "true", image="python:3.12", cache=["uv"])
    outputs = planned(leg, "read-leg", **run).outputs
    assert (bool(outputs["restores-cache"]), bool(outputs["saves-cache"])) == (True, saves)
    assert planned(replace(leg, nodes=1), **run).ok
    assert ("--cache=" in str(docker.called("slipway-node", "run"))) == saves
