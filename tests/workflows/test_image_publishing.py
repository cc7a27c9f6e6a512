"""The tags that a push or a daily run sets, and the published image that a leg then pulls."""

import json
import os
import re
import subprocess
from unittest import mock

import pytest

from tests.workflows.scripts import module, script

NEW = "sha256:new"
TAGS = ["acme/lib:{version}-cpu", "acme/lib:dev-{major}", "acme/lib:edge-gpu", "ghcr.io/acme/lib:{version}"]


def config(name="cpu", tags=TAGS):
    return {"m.yaml": json.dumps([{"IMAGE_NAME": name, "TAGS": tags}, {"IMAGE_NAME": "tools", "TAGS": []}])}


@pytest.fixture
def publish(checkout, docker):
    docker.registry = {f"ecr/x@{NEW}": NEW}

    def publish(templates, *arguments, name="cpu", branch="main", **env):
        checkout.write(config(name) | {f"staged/{name}.txt": f"ecr/x@{NEW}"})
        settings = {"IMAGE_CONFIG": "./m.yaml", "STAGED": "staged", "STAGING": "ecr/x", "REPOSITORY": "production"}
        settings |= {"ALLOWED": "docker.io/*\nghcr.io/acme/*\n", "PRODUCTION": "true", "DEFAULT_BRANCH": "main"}
        settings |= {"GITHUB_REF": f"refs/heads/{branch}", "GITHUB_REF_NAME": branch, "GITHUB_SHA": "abc"}
        return script("publish_images", *arguments, **settings | {"TEMPLATES": templates, "DATE": "20260102"} | env)

    return publish


def tagged(docker):
    return {name for name, digest in docker.registry.items() if "@" not in name and digest == NEW}


def test_each_template_is_set_in_each_repository_of_the_images_tags(publish, docker):
    assert publish("{branch}-{name}\nnightly-{date}-{commit}\n").ok
    repositories, labels = ("docker.io/acme/lib", "ghcr.io/acme/lib"), ("main-cpu", "nightly-20260102-abc")
    assert tagged(docker) == {f"{repository}:{label}" for repository in repositories for label in labels}


def test_another_branch_sets_only_the_tags_that_name_it(publish, docker):
    assert publish("{branch}-{name}\nedge-{name}\n", branch="release/1.2").ok
    assert {tag.rpartition(":")[2] for tag in tagged(docker)} == {"release-1.2-cpu"}


def test_outside_production_the_images_stay_in_staging(publish, docker):
    assert publish("nightly", REPOSITORY="ecr/x").ok
    assert tagged(docker) == {"ecr/x:publish-acme-lib-nightly", "ecr/x:publish-ghcr.io-acme-lib-nightly"}


def test_the_check_gives_the_date_and_touches_no_registry(publish, docker):
    assert re.fullmatch(r"20\d{6}", publish("nightly-{date}", "check").outputs["date"])
    assert docker.calls == []


@pytest.mark.parametrize(
    ("template", "name", "reason"),
    [
        ("edge-{name}", "gpu", "docker.io/acme/lib:edge-gpu, which is in TAGS"),
        ("dev-{name}", "7", "docker.io/acme/lib:dev-7, which is in TAGS"),
        ("{name}-cpu", "9.9.9rc1", "docker.io/acme/lib:9.9.9rc1-cpu, which is in TAGS"),
        ("{name}-x", "v3", "only a release sets a tag that starts with a number"),
        ("{name}-x", "latest", "only a release sets a tag that starts with a number"),
        ("old-{name}", "0.9", "docker.io/acme/lib:old-0.9, which belongs to the release 0.9"),
    ],
)
@pytest.mark.parametrize("arguments", [["check"], []])
def test_no_image_config_makes_it_set_a_releases_tag(publish, checkout, docker, template, name, reason, arguments):
    checkout.tag("v0.1")
    checkout.write(config(tags=["acme/lib:old-{version}"]))
    checkout.tag("v0.9")
    ran = publish(f"nightly\n{template}\n", *arguments, name=name)
    assert not ran.ok
    assert reason in ran.log
    assert docker.calls == []


def test_a_registry_that_the_stack_does_not_allow_is_refused(publish):
    assert "images.registries allows only docker.io/*" in publish("nightly", "check", ALLOWED="docker.io/*").log


def test_a_late_run_does_not_move_a_tag_back_to_its_older_commit(publish, checkout, docker, monkeypatch):
    older, newer = checkout.commit({}), checkout.commit({})

    def labelled(argv, **options):
        if argv[-1] != "{{json .Image}}":
            return docker(argv, **options)
        labels = {"org.opencontainers.image.revision": docker.registry[argv[4]]}
        return subprocess.CompletedProcess(argv, 0, json.dumps({"config": {"Labels": labels}}))

    monkeypatch.setattr(subprocess, "run", labelled)
    docker.registry |= {"docker.io/acme/lib:edge": newer, "ghcr.io/acme/lib:edge": older}
    assert "`docker.io/acme/lib:edge` | left as it was" in publish("edge", GITHUB_SHA=older).summary
    assert tagged(docker) == {"ghcr.io/acme/lib:edge"}
    publish("edge", GITHUB_SHA=checkout.commit({}))
    assert len(tagged(docker)) == 2


@pytest.mark.parametrize(
    ("releases", "env", "pulled"),
    [
        ([], {}, "acme/lib"),
        (["v1.0", "v1.1", "v2.0rc1"], {}, "ghcr.io/acme/lib:1.1"),
        (["v1.0", "v1.1"], {"GITHUB_REF": "refs/tags/v1.1"}, "ghcr.io/acme/lib:1.0"),
        (["v1.0", "v1.1"], {"GITHUB_REF": "refs/tags/v1.1", "OPEN_REGISTRY": "ghcr.io"}, "acme/lib"),
        (["v1.0"], {"OPEN_REGISTRY": "ghcr.io", "PUBLISHED_TAG": "main-{name}"}, "ghcr.io/acme/lib:main-cpu"),
    ],
)
def test_a_leg_pulls_the_first_tag_that_can_exist_and_be_trusted(checkout, docker, releases, env, pulled):
    checkout.write(config(tags=["ghcr.io/acme/lib:{version}", "acme/lib"]))
    checkout.tag(*releases)
    docker.registry = {pulled: NEW}
    with mock.patch.dict(os.environ, {"IMAGE_CONFIG": "m.yaml", "LEG": "unit", "IMAGE": "cpu", "GITHUB_REF": ""} | env):
        assert module("leg_image").resolve() == pulled
