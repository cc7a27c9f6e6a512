"""The waves in which a run builds the images of a config, and the legs that go with each."""

import pytest

from tests.workflows.dry_run import OWNERS, Deployed, failing, pulls
from tests.workflows.specs import stack_of

CONFIG = """\
- {IMAGE_NAME: app, TARGET: app, TAGS: [acme/app:1], BASE: docker.io/acme/base:cpu}
- {IMAGE_NAME: cpu, TARGET: base, TAGS: [acme/base:cpu, acme/base], BRAND_NEW: "a b,c=d", EMPTY: ""}
"""
LEGS = {"fast": {"image": "app", "run": "pytest"}, "unit": {"image": "cpu", "run": "pytest"}}


def deployed(tests=LEGS, owner="tests", **images):
    repo = {"images": {"matrix": "m.yaml", "after": {"app": "base"}} | images, "tests": tests}
    return Deployed(stack_of(repo), config=CONFIG, owner=owner)


def order(walked):
    return [job.leg.name if job.leg else job.image for job in walked.started if job.leg or job.image]


@pytest.mark.parametrize("owner", OWNERS)
def test_each_leg_joins_the_wave_of_its_image(owner):
    assert order(deployed(owner=owner).walk("schedule")) == ["cpu", "unit", "app", "fast"]


def test_a_leg_that_waits_for_one_of_a_later_wave_joins_that_wave():
    repo = deployed(LEGS | {"unit": LEGS["unit"] | {"after": "fast"}})
    assert order(repo.walk("schedule")) == ["cpu", "app", "fast", "unit"]


def test_a_target_that_this_branch_lacks_leaves_no_gap():
    repo = deployed(after={"app": "tools", "tools": "base"})
    walked = repo.walk("schedule")
    assert order(walked) == ["cpu", "unit", "app", "fast"]
    assert order(repo.walk("schedule", ending=failing("unit"))) == ["cpu", "unit"]
    assert '::warning::The stack\'s images.after names the target "tools"' in walked.runs[0].jobs["Plan"].log


def test_a_base_that_would_not_be_built_first_is_refused():
    walked = deployed(after={}).walk("schedule")
    assert "m.yaml:1: BASE of app is a tag of cpu (m.yaml:2)" in walked.failures["Plan"]
    assert order(walked) == []


@pytest.mark.parametrize(
    ("path", "builds"),
    [
        ("docker/a/b.sh", True),
        ("docker/README.md", False),
        ("requirements-gpu.txt", True),
        ("lib/requirements.txt", False),
        ("lib/deep/pins.lock", True),
        ("c++/kernel.cc", True),
        ("dockers.py", False),
        (".github/workflows/pr-docker.yaml", True),
    ],
)
def test_a_pull_request_builds_only_if_it_changes_a_docker_path(path, builds):
    repo = deployed(paths=["./docker/**", "!**.md", "requirements*.txt", "**.lock", "c++/"])
    walked = repo.walk(pulls(changed=(path,)), only="pr-docker.yaml")
    assert (order(walked), walked.failures) == (["cpu", "unit", "app", "fast"] if builds else [], {})
