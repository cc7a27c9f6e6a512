"""A leg that downloads another's files gets them in every pipeline, from a run of that leg on the same commit."""

import json

import pytest

from tests.workflows.dry_run import OWNERS, Deployed, failing, pulls
from tests.workflows.hub import Hub
from tests.workflows.specs import stack_of
from tests.workflows.test_when import CPU, GPU, manual

BUILD = CPU | {"artifacts": "out/", "when": "manual"}
REPO = {"visibility": "public", "teams": {"infra": "admin"}}


def deployed(tests, owner="grants", **more):
    return Deployed(stack_of(REPO | {"tests": tests} | more), owner=owner)


def order(walked):
    return [leg.name for leg in walked.definitions]


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("occasion", ["pr", "fork", "queue", "push", "schedule", "tag"])
def test_a_library_compiles_once_on_a_cpu_and_tests_on_many_gpus(owner, occasion):
    gpu = GPU | {"matrix": {"n": ["1", "2"]}, "downloads": "build", "when": ["pr", "push", "daily", "release"]}
    walked = deployed({"gpu": gpu, "build": BUILD}, owner, release={}).walk(occasion)
    assert (order(walked), walked.failures) == (["build", "gpu-1", "gpu-2"], {})
    assert [(leg.handed_on, leg.downloads) for leg in walked.definitions] == [(True, []), *[(False, ["build"])] * 2]


@pytest.mark.parametrize("condition", [{"paths": "csrc/**"}, {"label": "compile"}])
def test_a_source_runs_whatever_its_own_conditions_but_only_for_a_leg_that_is_due(condition):
    repo = deployed({"build": BUILD | {"when": "pr"} | condition, "t": CPU | {"downloads": "build", "paths": "a.py"}})
    assert order(repo.walk(pulls(changed=("a.py",)))) == ["build", "t"]
    assert order(repo.walk(pulls(changed=("b.py",)))) == []


def test_a_source_that_fails_starts_no_gpu_and_fails_the_gate():
    walked = deployed({"build": BUILD, "gpu": GPU | {"downloads": "build"}}).walk("pr", ending=failing("build"))
    assert order(walked) == ["build"]
    assert "`build` failed" in walked.failures["pr-gpu gate"]


def test_the_source_of_an_optional_leg_fails_no_gate():
    tests = {"unit": CPU, "build": BUILD, "soak": CPU | {"downloads": "build", "required": False}}
    walked = deployed(tests).walk("pr", ending=failing("build"))
    assert (walked.legs, walked.checks["pr-cpu gate"]) == (["build", "unit"], "success")


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_label_repeats_no_source_that_has_passed_unless_its_files_are_gone(has_expired):
    tests = {"build": BUILD, "gpu": GPU | {"downloads": "build"}, "slow": GPU | {"downloads": "build", "label": "slow"}}
    repo, hub = deployed(tests), Hub()
    [first] = repo.walk(pulls(), hub=hub, only="pr-gpu.yaml").runs
    if has_expired:
        del hub.runs[first.id].artifacts["files-build"]
    walked = repo.walk(pulls("labeled", labels=["slow"]), hub=hub, only="pr-gpu.yaml")
    assert (order(walked), walked.failures) == (["build", "slow"] if has_expired else ["slow"], {})
    uploads = [given["name"] for given in walked.started[0].inputs("actions/upload-artifact")]
    assert ("files-.earlier" in uploads) != has_expired


def test_nor_does_it_hold_back_a_later_wave_of_images():
    tests = {"build": {"image": "base-cpu", "run": "make", "artifacts": "out/", "when": "manual"}}
    tests["soak"] = {"image": "base-cpu", "run": "pytest", "downloads": "build", "required": False}
    images = {"matrix": "m.yaml", "after": {"app": "base"}}
    walked = deployed(tests, images=images).walk("pr", only="pr-docker.yaml", ending=failing("build"))
    assert ("app" in walked.built, walked.checks["pr-docker gate"]) == (True, "success")


def test_waiting_for_a_leg_that_is_not_due_starts_none_of_its_sources():
    gpu = GPU | {"when": "push", "paths": "csrc/**", "downloads": "build"}
    assert deployed({"build": BUILD, "gpu": gpu, "last": GPU | {"when": "push", "after": "gpu"}}).walk("push").legs == [
        "last"
    ]


def test_a_forks_new_leg_cannot_hide_behind_a_secret_that_the_base_has_added_since():
    repo = deployed({"data": BUILD | {"secrets": "HF_TOKEN"}, "new": CPU | {"downloads": "data"}}, fork_secrets=True)
    merged = json.loads(repo.file)["tests"]
    files = {
        "origin/stacked": {"data": merged["data"]},
        "fork-point": {"data": BUILD},
        "head": merged | {"data": BUILD},
    }
    repo.commits = {commit: json.dumps({"tests": tests}) for commit, tests in files.items()}
    assert "tests.new: a fork cannot add or change a leg" in repo.walk("fork").failures["pr-cpu gate"]


def test_a_leg_on_request_brings_its_sources_and_no_other_leg():
    tests = {"unit": CPU, "data": BUILD, "build": BUILD | {"downloads": "data"}}
    repo = deployed(tests | {"gpu": GPU | {"downloads": "build", "after": "unit"}})
    assert order(manual("gpu", repo)) == ["data", "build", "gpu"]


def test_a_forks_leg_follows_the_files_that_need_a_secret_into_the_approved_run():
    tests = {"data": BUILD | {"secrets": "HF_TOKEN"}, "build": BUILD, "t": CPU | {"downloads": ["data", "build"]}}
    repo = deployed(tests, fork_secrets=True)
    ran = {(job.run.file, job.leg.name, *job.secrets) for job in repo.walk("fork").started if job.leg}
    assert ran == {("pr-gpu-secrets.yaml", *each) for each in (("data", "HF_TOKEN"), ("build",), ("t",))}
    assert repo.walk("fork", approved=False).legs == []


@pytest.mark.parametrize("owner", OWNERS)
def test_a_wheel_is_joined_from_several_builds_before_any_leg_tests_it(owner):
    tests = {
        "unit": CPU,
        "lib": CPU | {"matrix": {"cuda": ["12", "13"]}, "artifacts": "out/", "after": "unit"},
        "gpu": GPU | {"downloads": "lib-12"},
    }
    wheels = {"matrix": {"os": ["macos-15", "windows-2025"]}, "runner": "{os}", "downloads": "lib"} | CPU
    repo = deployed(tests, owner, release={"pypi": "trusted", "packages": {"lib": {"wheels": wheels}}})
    walked = repo.walk("tag")
    assert walked.failures == {}
    assert [(leg.name, leg.wheel) for leg in walked.definitions] == [
        *((name, False) for name in ("lib-12", "lib-13", "wheels-lib-macos-15", "wheels-lib-windows-2025")),
        *((name, True) for name in ("unit", "gpu")),
    ]
    assert [job.runner for job in walked.started if job.leg][2:4] == [["macos-15"], ["windows-2025"]]
    broken = repo.walk("tag", ending=failing("lib-13"))
    assert (order(broken), any(job.publishes for job in broken.started)) == (["lib-12", "lib-13"], False)
