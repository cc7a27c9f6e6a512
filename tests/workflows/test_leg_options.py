"""How a leg's optional keys, and the table of legs, reach the workflows."""

import re
from functools import cache

import pytest

from tests.workflows import dry_run
from tests.workflows.dry_run import EVENTS, Deployed
from tests.workflows.scripts import module
from tests.workflows.specs import FULL, stack_of

EVERYWHERE = ["pr", "pr-docker", "push", "daily", "release"]
PLAIN = {"image": "python:3.12", "run": "pytest"}


def deployed(tests, **repo):
    return Deployed(stack_of({"teams": FULL["teams"], "tests": tests, **repo}))


@cache
def cached():
    """Every leg of the full stack has a cache, as has one with no image."""
    tests = {name: leg | {"cache": ["pip"], "when": EVERYWHERE} for name, leg in FULL["tests"].items()}
    tests["bare"] = {"python": "3.12", "run": "pytest", "cache": ["uv"], "artifacts": ["out/"], "when": EVERYWHERE}
    return Deployed(stack_of(FULL | {"tests": tests, "fork_secrets": True}))


@pytest.fixture(autouse=True)
def every_leg_changes_its_cache(monkeypatch):
    steer = dry_run._steer

    def outputs(step, *more):
        return {"cache-changed": "true"} if step.get("id") == "leg" else steer(step, *more)

    monkeypatch.setattr(dry_run, "_steer", outputs)


def legs_of(walked):
    return [job for job in walked.started if job.env("run_leg")]


@pytest.mark.slow
@pytest.mark.parametrize("occasion", EVENTS)
def test_a_release_and_pull_request_target_use_no_cache_and_a_fork_writes_none(occasion):
    for job in legs_of(cached().walks[occasion]):
        reads = job.run.event.name != "pull_request_target" and not job.run.workflow.startswith("release")
        reads &= not job.run.event.ref.startswith("refs/tags/")
        hosted = job.file != "pytest-gpu.yaml"
        writes = reads and hosted and not job.run.event.fork and occasion != "queue"
        env = job.env("run_leg")
        used = (env.get("USE_STORE"), job.inputs("actions/cache/restore"), job.inputs("actions/cache/save"))
        assert tuple(map(bool, used)) == (reads and not hosted, reads and hosted, writes), (job.run.file, env["LEG"])


@pytest.mark.slow
@pytest.mark.parametrize("occasion", EVENTS)
def test_a_run_with_legs_has_one_table_after_them_all(occasion):
    walked = cached().walks[occasion]
    for run in walked.runs:
        started = [job for job in walked.started if job.run is run]
        order = "".join("leg " if job.env("run_leg") else "table " if job.env("report") else "" for job in started)
        assert re.fullmatch("(leg )+table |(table )?", order), (run.file, order)


@pytest.mark.slow
def test_a_leg_on_the_runner_inherits_none_of_the_steps_variables():
    names = {name for job in legs_of(cached().walks["pr"]) for name in job.env("run_leg")}
    assert [name for name in names - {"NODES", "USE_STORE"} if not module("leg_places")._SETTINGS.fullmatch(name)] == []


def test_the_table_waits_for_an_optional_leg_and_the_gate_waits_for_neither():
    jobs = deployed({"unit": PLAIN, "soak": PLAIN | {"required": False}}).workflows["pr-cpu.yaml"]["jobs"]
    assert {"test-unit", "test-soak"} <= set(jobs["report"]["needs"])
    assert not {"test-soak", "report"} & set(jobs["gate"]["needs"])


def test_each_key_reaches_its_own_leg_as_text():
    options = ["--device=/dev/kfd", "--label=${{ github.token }}"]
    rocm = {"runner": ["self-hosted", "rocm"], "docker_options": options, "workdir": "/src", "keep_entrypoint": True}
    tests = {
        "rocm": PLAIN | rocm,
        "plain": PLAIN,
        "bare": {"python": "3.10", "run": "pytest", "artifacts": ["a", "b/"]},
    }
    jobs = {job.env("run_leg")["LEG"]: job for job in legs_of(deployed(tests).walk("schedule"))}
    keys = ("DOCKER_OPTIONS", "WORKDIR", "KEEP_ENTRYPOINT")
    assert [jobs["rocm"].env("run_leg")[key] for key in keys] == ["\n".join(options), "/src", "true"]
    assert [jobs["plain"].env("run_leg")[key] for key in keys] == ["", "", ""]
    assert [jobs[name].runner for name in tests] == [["self-hosted", "rocm"], "ubuntu-24.04", "ubuntu-24.04"]
    assert [len(jobs[name].inputs("actions/setup-python")) for name in tests] == [0, 0, 1]
    assert jobs["bare"].inputs("actions/setup-python")[0]["python-version"] == "3.10"
    uploads = {name: jobs[name].inputs("actions/upload-artifact")[1:] for name in tests}
    assert uploads == {
        "rocm": [],
        "plain": [],
        "bare": [{"name": "artifacts-bare", "path": "a\nb/", "overwrite": True}],
    }


def test_a_repo_gets_no_step_and_no_file_for_a_key_that_it_does_not_use():
    repo = deployed({"unit": PLAIN})
    steps = [step["name"] for step in repo.workflows["pytest-cpu.yaml"]["jobs"]["test"]["steps"]]
    assert not [name for name in steps if re.search("cache|Python|artifacts", name)]
    assert ".github/bin/leg_cache.py" not in repo.files
    assert ".github/bin/leg_cache.py" in cached().files
