"""Tags such as `main-latest`, `dev` and `latest`, which `images.publish` moves and a release leaves alone."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest

from slipway.ci.images.config import as_data, load
from slipway.ci.settings import ImageSettings, Settings
from tests.ci.steps import TOOLS, step, write_settings

SHARED = {"old": ["acme/lib:{version}-py310"], "new": ["acme/lib:{version}-py312", "acme/lib:main-latest"]}


def settings(templates, are_released=True):
    publish = {"push": templates.split()}
    images = ImageSettings("m.yaml", [], allowed=["docker.io/*"], publish=publish, are_released=are_released)
    return Settings("lib", "acme", TOOLS, ["main"], {}, production=True, images=images)


def config(images):
    return {"m.yaml": json.dumps([{"IMAGE_NAME": name, "TAGS": tags} for name, tags in images.items()])}


@pytest.fixture
def run(checkout, docker):
    def run(images, given, command=("publish", "push"), ref="heads/main"):
        """Returns the image that each tag was set to, or else the log."""
        checkout.write(config(images) | {f"../staged/{name}.txt": f"x@{name}" for name in images})
        docker.registry = {reference: name for name in images for reference in (f"x@{name}", f"x:run-7-1-{name}")}
        env = {"GITHUB_REF": f"refs/{ref}", "GITHUB_REF_NAME": ref.partition("/")[2], "GITHUB_SHA": "abc"}
        env |= {"GITHUB_RUN_ID": 7, "GITHUB_RUN_ATTEMPT": 1, "DATE": "20260102", "STAGING": "x"}
        ran = step(*command, settings=given, RUNNER_TEMP=Path.cwd().parent, **env)
        tags = {tag: name for tag, name in docker.registry.items() if "acme" in tag and "@" not in tag}
        assert ran.ok or not tags
        return {tag.removeprefix("docker.io/acme/"): name for tag, name in tags.items()} if ran.ok else ran.log

    return run


def released(checkout, images, given=None):
    if given:
        write_settings(given)
    checkout.write(config(images))
    checkout.tag("v1.0")


def test_latest_rolls_in_a_repo_that_releases_no_images(run, checkout):
    images = {"cpu": ["acme/lib-cpu"], "gpu": ["acme/lib-gpu:latest"]}
    released(checkout, images)
    assert run(images, settings("latest", are_released=False)) == {"lib-cpu:latest": "cpu", "lib-gpu:latest": "gpu"}


def test_latest_rolls_beside_releases_only_if_none_sets_it_or_has(run, checkout):
    versioned, both = {"app": ["acme/lib:{version}"]}, {"app": ["acme/lib:{version}", "acme/lib"]}
    assert run(versioned, settings("latest")) == {"lib:latest": "app"}
    assert "lib:latest, which is in TAGS" in run(both, settings("latest"))
    released(checkout, both, settings("latest"))
    assert "lib:latest, which belongs to the release 1.0" in run(versioned, settings("latest"))


def test_the_image_that_lists_a_tag_gets_it_and_the_dated_ones(run):
    found = run(SHARED, settings("{branch}-latest main-{date} main-{name}"))
    assert found == {"lib:main-latest": "new", "lib:main-20260102": "new", "lib:main-new": "new", "lib:main-old": "old"}
    assert run(SHARED, settings("{branch}-latest"), ref="heads/next") == {"lib:next-latest": "new"}


def test_two_images_can_each_list_a_tag_of_their_own(run):
    images = {"cpu": ["acme/lib:dev-cpu"], "gpu": ["acme/lib:dev"], "docs": ["acme/docs:{version}"]}
    assert run(images, settings("dev dev-cpu")) == {"lib:dev": "gpu", "lib:dev-cpu": "cpu"}
    assert "lib:dev-20260102, and so has" in run(images, settings("dev dev-cpu dev-{date}"))


def test_images_that_would_fight_over_a_tag_are_told_how_to_choose(run):
    log = run({"a": ["acme/lib:{version}-a"], "b": ["acme/lib:{version}-b"]}, settings("main-latest"))
    assert "b has the tag docker.io/acme/lib:main-latest, and so has a" in log
    assert "list it in the TAGS of one of them" in log


def test_a_release_leaves_the_tag_alone_and_it_rolls_on_afterwards(run, checkout):
    released(checkout, SHARED, given := settings("main-latest"))
    assert run(SHARED, given, ["promote"], "tags/v1.0") == {"lib:1.0-py310": "old", "lib:1.0-py312": "new"}
    assert run(SHARED, given) == {"lib:main-latest": "new"}


@pytest.mark.parametrize(
    ("tag", "template", "are_released"),
    [("cpu", "cpu", True), ("app-{version}", "app-1.0", False), ("app-1.0", "app-1.0", False)],
)
def test_the_stack_cannot_take_a_tag_that_a_release_has_set(run, checkout, tag, template, are_released):
    released(checkout, images := {"app": [f"acme/lib:{tag}"]}, settings("nightly"))
    assert "which belongs to the release 1.0" in run(images, settings(template, are_released))


@pytest.mark.parametrize(
    ("given", "pipeline", "pulled"),
    [
        (settings("main-latest"), "pr-cpu", ["acme/lib:1.0-py310", "acme/lib:main-latest"]),
        (settings("main-latest"), "release", ["acme/lib:1.0-py310", "acme/lib:1.0-py312"]),
        (settings("{branch}-latest", False), "pr-cpu", ["acme/lib:1.0-py310", "docker.io/acme/lib:main-latest"]),
        (settings("dev", False), "pr-cpu", ["acme/lib:1.0-py310", "acme/lib:1.0-py312"]),
    ],
)
def test_a_leg_pulls_a_rolling_tag_only_if_it_is_its_own_images(checkout, given, pipeline, pulled):
    released(checkout, SHARED)
    with mock.patch.dict(os.environ, GITHUB_REF="refs/heads/main", PIPELINE=pipeline):
        assert [row["published"] for row in as_data(load("m.yaml"), given, changed=())] == pulled
