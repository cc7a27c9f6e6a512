"""A release with no sdist, with wheels for other systems, or with wheels that are joined from legs' files."""

import json

import pytest

from tests.judges import workflow_errors
from tests.workflows import dry_run
from tests.workflows.dry_run import Deployed, pulls
from tests.workflows.hub import Hub
from tests.workflows.specs import problems, stack_of

pytestmark = pytest.mark.slow

OWN = {"python": "3.12", "run": "make"}
TESTS = {"unit": OWN, "compile": OWN | {"artifacts": ["build"]}}


def stack(more=None, **packages):
    return stack_of({"quality": {}, "tests": TESTS, "release": {"pypi": "token", "packages": packages}} | (more or {}))


def keys(walked):
    return [job.leg.name if job.leg else job.key for job in walked.started]


def test_with_no_sdist_and_own_wheels_there_is_no_first_build_and_no_package_job():
    repo = Deployed(stack(lib={"sdist": False, "wheels": OWN | {"downloads": "compile"}}))
    assert not workflow_errors(repo.files)
    ran = [key for key in keys(repo.walk("tag")) if key != "plan"]
    assert ran[1:7] == ["compile", "wheels-lib", "collect", "unit", "gate", "publish-lib"]
    assert "wheels-lib" not in keys(repo.walk("tag", ending=lambda job: "failure" if job.env("lint") else "success"))
    walked = repo.walk(pulls(changed=("pyproject.toml",)))
    assert ("package" in keys(walked), walked.checks["pr-cpu gate"]) == (False, "success")


def test_the_images_tags_are_still_checked_before_any_wheel_is_built():
    release = {"pypi": "token", "images": True, "packages": {"lib": {"sdist": False, "wheels": OWN}}}
    repo = Deployed(stack({"images": {"matrix": "m.yaml"}, "release": release}))
    assert repo.walk("tag").started[0].env("check-tags") == {"PACKAGE": "lib"}


def test_a_package_with_nothing_for_pypi_has_no_upload_and_needs_no_token():
    repo = Deployed(stack(lib={}, ops={"sdist": False, "wheels": OWN | {"to": "github"}}))
    assert [key for key in keys(repo.walk("tag")) if key.startswith("publish")] == ["publish-lib"]
    assert not [secret for secret in repo.needs.secrets if "OPS" in secret.name]


def test_wheels_are_tried_on_standard_runners_before_any_leg_and_a_failure_publishes_nothing(monkeypatch):
    places = [{"runner": runner, "python": "3.12"} for runner in ("macos-latest", "windows-latest", "self-hosted")]
    monkeypatch.setitem(dry_run._MADE_UP, "elsewhere", json.dumps(places))
    repo = Deployed(stack(lib={"wheels": OWN | {"runner": "macos-15"}}))
    trials = [job for job in repo.walk("tag").started if job.key == "try"]
    assert [job.runner for job in trials] == ["macos-latest", "windows-latest", "ubuntu-24.04"]
    assert not any(job.secrets or job.permissions for job in trials)
    walked = repo.walk("tag", ending=lambda job: "failure" if job.runner == "windows-latest" else "success")
    assert not {"unit", "publish-lib", "announce"} & {*keys(walked)}


@pytest.mark.parametrize("occasion", ["tag", "schedule"])
@pytest.mark.parametrize("lost", ["nothing", "a job", "the output"])
def test_a_trial_that_is_missing_publishes_nothing_whatever_needs_says(monkeypatch, occasion, lost):
    class Listing(Hub):
        def list_job(self, run, name, conclusion=None, **more):
            has_died = lost == "a job" and "windows-latest" in name and conclusion
            super().list_job(run, name, "failure" if has_died else conclusion, **more)

    places = json.dumps([{"runner": runner, "python": "3.12"} for runner in ("macos-latest", "windows-latest")])
    monkeypatch.setitem(dry_run._MADE_UP, "elsewhere", "" if lost == "the output" else places)
    monkeypatch.setitem(dry_run._MADE_UP, "new", "true")
    repo = Deployed(stack({"release": {"pypi": "token", "nightly": "pypi", "packages": {"lib": {"wheels": OWN}}}}))
    assert any(job.publishes for job in repo.walk(occasion, hub=Listing(())).started) == (lost == "nothing")


def test_own_wheels_are_held_against_the_legs_in_tested_by_before_they_leave_the_job():
    walked = Deployed(stack(lib={"tested_by": "unit", "wheels": OWN})).walk("tag")
    [steps] = [
        [step.get("run", step.get("id")) for step in job.steps] for job in walked.started if job.key == "collect"
    ]
    order = [steps.index(each) for each in ("slipway-ci collect-wheels", "slipway-ci match-testers", "built")]
    assert order == sorted(order)


@pytest.mark.parametrize(
    ("package", "key", "message"),
    [
        ({"sdist": False, "wheels": False}, "sdist", "the package has no file"),
        ({"sdist": False, "wheels": OWN | {"to": "github"}}, "pypi", "no package has an sdist or a wheel that goes"),
        ({"tested_by": "compile", "wheels": OWN | {"downloads": "compile"}}, "tested_by", "go into the wheels"),
    ],
)
def test_what_cannot_work_is_refused(package, key, message):
    (problem,) = problems(stack(lib=package))
    assert (problem.path[-1], message in problem.message) == (key, True)
