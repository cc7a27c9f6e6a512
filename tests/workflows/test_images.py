"""The scripts that plan the waves of images."""

import json
from pathlib import Path

import pytest

from tests.workflows.scripts import script

IMAGE_CONFIG = """\
- {IMAGE_NAME: app, TARGET: app, TAGS: [acme/app:1], BASE: docker.io/acme/base:cpu}
- {IMAGE_NAME: cpu, TARGET: base, TAGS: [acme/base:cpu, acme/base], BRAND_NEW: "a b,c=d", EMPTY: ""}
"""
RULES = {f"build-{wave}": {"wave": wave, "builds": None} for wave in (1, 2, 3)} | {
    f"{leg}-{wave}": {"wave": wave, "on": image} for leg, image in (("unit", "cpu"), ("fast", "app")) for wave in (1, 2)
}


@pytest.fixture(autouse=True)
def config(checkout):
    checkout.write({"m.yaml": IMAGE_CONFIG})


def plan(**env):
    Path("../event.json").write_text("{}")
    event = {"GITHUB_EVENT_NAME": "workflow_dispatch", "GITHUB_EVENT_PATH": "../event.json"}
    return script(
        "plan_images", **{"IMAGE_CONFIG": "m.yaml", "AFTER": "app: base", "RULES": json.dumps(RULES)} | event | env
    )


def due(ran):
    return [job for job, answer in ran.outputs.items() if answer == "due"]


def test_each_leg_joins_the_wave_of_its_image():
    assert due(plan()) == ["build-1", "build-2", "unit-1", "fast-2"]


def test_a_target_that_this_branch_lacks_leaves_no_gap():
    ran = plan(AFTER="{app: tools, tools: base}")
    assert [json.loads(ran.outputs[f"images-{wave}"]) for wave in (1, 2, 3)] == ["cpu", "app", ""]
    assert '::warning::The stack\'s images.after names the target "tools"' in ran.log


def test_a_leg_on_an_image_that_is_not_there_names_both_places():
    ran = plan(USED="cpuu: unit")
    assert not ran.ok
    assert 'leg tests.unit names the image "cpuu", which is not in m.yaml. Did you mean "cpu"?' in ran.log


def test_a_base_that_would_not_be_built_first_is_refused():
    ran = plan(AFTER="{}")
    assert not ran.ok
    assert "m.yaml:1: BASE of app is a tag of cpu (m.yaml:2)" in ran.log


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
    ],
)
def test_a_pull_request_builds_only_if_it_changes_a_docker_path(checkout, path, builds):
    base = checkout.commit({})
    checkout.commit({path: "new"})
    ran = plan(BASE_COMMIT=base, DOCKER_PATHS="./docker/**\n!**.md\nrequirements*.txt\n**.lock\nc++/\n")
    assert ("build-1" in due(ran), "unit-1" in due(ran)) == (builds, builds)


@pytest.mark.parametrize(("changed_by", "builds"), [("base", False), ("topic", True)])
def test_what_others_merged_since_the_events_base_is_not_the_pull_requests_change(checkout, changed_by, builds):
    stale = checkout.commit({})
    for branch in ("topic", "base"):
        checkout.git("switch", "--create", branch, stale)
        checkout.commit({"Dockerfile": "new"} if branch == changed_by else {})
        checkout.commit({f"{branch}.py": ""})
    checkout.git("merge", "--no-ff", "--no-edit", "topic")
    ran = plan(BASE_COMMIT=stale, GITHUB_REF="refs/pull/7/merge", DOCKER_PATHS="Dockerfile\n")
    assert ("build-1" in due(ran)) == builds


@pytest.mark.parametrize(("base", "builds"), [("lower", True), ("release/1", False)])
def test_a_stacked_pull_request_stages_the_images_that_it_would_change_if_it_were_retargeted(checkout, base, builds):
    checkout.git("update-ref", "refs/remotes/origin/main", checkout.commit({}))
    checkout.git("update-ref", f"refs/remotes/origin/{base}", lower := checkout.commit({"Dockerfile": "RUN false"}))
    checkout.commit({"README.md": ""})
    ran = plan(BASE_COMMIT=lower, GITHUB_BASE_REF=base, PROTECTED="main\nrelease/*\n", DOCKER_PATHS="Dockerfile\n")
    assert ("build-1" in due(ran)) == builds
