"""The tags that a push or a daily run sets, and the published image that a leg then pulls."""

import json
import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from slipway.ci.images import for_leg
from slipway.ci.images.config import as_data, load
from slipway.ci.images.staged import REVISION_LABEL
from slipway.ci.settings import ImageSettings, Settings
from slipway.ci.tasks import LegDefinition, RunPlan
from tests.ci.steps import TOOLS, step

NEW = "sha256:new"
ALLOWED = ["docker.io/*", "ghcr.io/acme/*"]
TAGS = ["acme/lib:{version}-cpu", "acme/lib:dev-{major}", "acme/lib:edge-gpu", "ghcr.io/acme/lib:{version}"]


def config(name="cpu", tags=TAGS):
    return {"m.yaml": json.dumps([{"IMAGE_NAME": name, "TAGS": tags}, {"IMAGE_NAME": "tools", "TAGS": []}])}


@pytest.fixture
def publish(checkout, docker):
    docker.registry = {f"ecr/x@{NEW}": NEW}

    def publish(templates, command="publish", name="cpu", branch="main", production=True, allowed=ALLOWED, **env):
        docker.registry[f"ecr/x:run-7-1-{name}"] = NEW
        checkout.write(config(name) | {f"staged/{name}.txt": f"ecr/x@{NEW}"})
        tags = {"push": templates.split(), "daily": ["never"]}
        settings = {"production": production, "images": ImageSettings("./m.yaml", [], allowed=allowed, publish=tags)}
        run = {"GITHUB_REF": f"refs/heads/{branch}", "GITHUB_REF_NAME": branch, "GITHUB_SHA": "abc", "DATE": "20260102"}
        run |= {"GITHUB_RUN_ID": 7, "GITHUB_RUN_ATTEMPT": 1}
        return step(command, "push", settings=settings, STAGING="ecr/x", RUNNER_TEMP=Path.cwd(), **run | env)

    return publish


def tagged(docker):
    return {name for name, digest in docker.registry.items() if not re.search("@|:run-7", name) and digest == NEW}


def test_each_template_is_set_in_each_repository_of_the_images_tags(publish, docker):
    assert publish("{branch}-{name}\nnightly-{date}-{commit}\n").ok
    repositories, labels = ("docker.io/acme/lib", "ghcr.io/acme/lib"), ("main-cpu", "nightly-20260102-abc")
    assert tagged(docker) == {f"{repository}:{label}" for repository in repositories for label in labels}


def test_another_branch_sets_only_the_tags_that_name_it(publish, docker):
    assert publish("{branch}-{name}\nedge-{name}\n", branch="release/1.2").ok
    assert {tag.rpartition(":")[2] for tag in tagged(docker)} == {"release-1.2-cpu"}


def test_outside_production_the_images_stay_in_staging(publish, docker):
    assert publish("nightly", production=False).ok
    assert tagged(docker) == {"ecr/x:publish-acme-lib-nightly", "ecr/x:publish-ghcr.io-acme-lib-nightly"}


def test_the_check_gives_the_date_and_touches_no_registry(publish, docker):
    assert re.fullmatch(r"20\d{6}", publish("nightly-{date}", "check-publish").outputs["date"])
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
@pytest.mark.parametrize("command", ["check-publish", "publish"])
def test_no_image_config_makes_it_set_a_releases_tag(publish, checkout, docker, template, name, reason, command):
    checkout.tag("v0.1")
    checkout.write(config(tags=["acme/lib:old-{version}"]))
    checkout.tag("v0.9")
    ran = publish(f"nightly\n{template}\n", command, name=name)
    assert not ran.ok
    assert reason in ran.log
    assert docker.calls == []


def test_a_registry_that_the_stack_does_not_allow_is_refused(publish):
    assert (
        "images.registries allows only docker.io/*" in publish("nightly", "check-publish", allowed=["docker.io/*"]).log
    )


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


LEG = LegDefinition("unit", "pytest", image="cpu")
UNRELEASED = {"are_released": False, "publish": {"push": ["dev-{commit}", "{branch}-{name}"]}}


def settings_with(**section):
    return Settings("lib", "acme", TOOLS, ["main"], {}, images=ImageSettings("m.yaml", ["docker/**"], **section))


@pytest.mark.parametrize(
    ("releases", "ref", "section", "pulled"),
    [
        ([], "", {}, "acme/lib"),
        (["v1.0", "v1.1", "v2.0rc1"], "", {}, "ghcr.io/acme/lib:1.1"),
        (["v1.0", "v1.1"], "refs/tags/v1.1", {}, "ghcr.io/acme/lib:1.0"),
        (["v1.0", "v1.1"], "refs/tags/v1.1", {"open_registry": "ghcr.io"}, "acme/lib"),
        (["v1.0"], "", {"open_registry": "ghcr.io", **UNRELEASED}, "ghcr.io/acme/lib:main-cpu"),
    ],
)
def test_a_leg_pulls_the_first_tag_that_can_exist_and_be_trusted(checkout, docker, releases, ref, section, pulled):
    checkout.write(config(tags=["ghcr.io/acme/lib:{version}", "acme/lib"]))
    checkout.tag(*releases)
    docker.labels = {REVISION_LABEL: checkout.git("rev-parse", "HEAD")}
    docker.registry, settings = {pulled: NEW}, settings_with(**section)
    with mock.patch.dict(os.environ, GITHUB_REF=ref, GITHUB_EVENT_PATH=""):
        plan = RunPlan("daily", 1, images=as_data(load("m.yaml"), settings, changed=()))
        assert [for_leg.resolve(LEG, settings, each, "abc") for each in (plan, None)] == [pulled, pulled]


@pytest.mark.parametrize("is_planned", [True, False])
@pytest.mark.parametrize(("path", "builds"), [("docker/Dockerfile", True), ("needs.txt", True), ("README.md", False)])
def test_a_leg_builds_its_image_if_its_files_changed_since_it_was_published(checkout, docker, path, builds, is_planned):
    checkout.write({"needs.txt": "torch"})
    released = checkout.commit(config(tags=["acme/lib"]) | {"docker/Dockerfile": "FROM x\nCOPY needs.txt /"})
    checkout.commit({path: "merged, and not released"})
    checkout.commit({"later.py": ""})
    docker.registry, docker.labels = {"acme/lib": NEW}, {REVISION_LABEL: released}
    settings = settings_with(commit_args={"AT": "{commit}"})
    plan = RunPlan("push", 1, images=as_data(load("m.yaml", {"AT": "abc"}), settings, changed=()))
    image = for_leg.resolve(LEG, settings, plan if is_planned else None, "abc")
    assert (image != "acme/lib", ["AT=abc" in argv for argv in docker.builds]) == (builds, [True] * builds)


def test_an_image_from_a_later_commit_is_stale_too(checkout, docker):
    older = checkout.commit(config(tags=["acme/lib"]))
    docker.registry, docker.labels = {"acme/lib": NEW}, {REVISION_LABEL: checkout.commit({"docker/Dockerfile": ""})}
    checkout.git("switch", "--detach", older)
    assert for_leg.resolve(LEG, settings_with(), None, older).startswith("slipway-local/")


@pytest.mark.parametrize("labels", [None, {}, {REVISION_LABEL: "f" * 40}, {REVISION_LABEL: "HEAD"}])
def test_an_image_that_names_no_commit_of_the_repo_is_not_used(checkout, docker, labels, capsys):
    checkout.commit(config(tags=["acme/lib"]))
    docker.registry, docker.labels = {"acme/lib": NEW}, labels
    assert for_leg.resolve(LEG, settings_with(), None, "abc").startswith("slipway-local/")
    assert f"acme/lib has no label {REVISION_LABEL} that names a commit of this repo" in capsys.readouterr().out
