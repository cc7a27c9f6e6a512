"""Which image tags a release refuses, sets and leaves."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.ci.steps import step

pytestmark = pytest.mark.slow

NEW, OLD = "sha256:new", "sha256:old"
ECR = "123456789012.dkr.ecr.us-west-2.amazonaws.com"
ALLOWED = ["docker.io/*", "ghcr.io/acme/*", f"{ECR}/lib", f"{ECR}/lib/*"]


def run(command, ref, production=True, release_args=None, **env):
    images = {"config": "m.yaml", "changes": [], "allowed": ALLOWED, "release_args": release_args or {}}
    settings = {"library": "lib", "protected": ["dev"], "production": production, "images": images}
    env |= {"GITHUB_REF": f"refs/{ref}", "GITHUB_REF_NAME": ref.partition("/")[2], "GITHUB_SHA": "abc"}
    env = {"GITHUB_RUN_ID": 7, "GITHUB_RUN_ATTEMPT": 1} | env
    return step(command, settings=settings | {"index_url": "https://pypi.org/simple/"}, RUNNER_TEMP=Path.cwd(), **env)


@pytest.mark.parametrize(
    ("entry", "stale"),
    [
        ("TAGS: [acme/lib:0.12.1, acme/lib:latest, acme/lib:0.12, acme/lib:v0.12.1_cpu]", False),
        ("TAGS: [acme/lib:0.12.0]", True),
        ("TAGS: [acme/lib:0.12.10]", True),
        ("TAGS: [acme/lib:0.12.1rc1]", True),
        ("TAGS: [acme/lib:0.3.0-cpu], LIB_VERSION: 0.3.0", True),
        ("TAGS: [acme/other:cpu-v0.12.0], APP_VERSION: 0.12.0", True),
        ("TAGS: [acme/torch:1.13.1_cu117-python3.10-ubuntu20.04]", False),
        ("TAGS: [acme/lib:2.7.0_cu128-latest, acme/lib:2.7.0_cu128, acme/vision:0.12.0-latest]", False),
        ("TAGS: ['acme/lib:{version}', 'acme/lib:0.12.0-{version}']", False),
        ("TAGS: ['acme/lib:{version}', acme/lib:0.12.0]", True),
        ("TAGS: [acme/vision:0.12.0], TORCHVISION_VERSION: 0.12.0", False),
        ("TAGS: [acme/lib:2.4.0-cu121], PYTORCH_VERSION: 2.4.0", False),
        ("TAGS: [acme/lib:latest], INSTALL: 'Acme_Lib[all]==0.12.0'", True),
        ("TAGS: [acme/lib:latest], INSTALL: 'acme-lib[all]==0.12.1 torch==0.12.0'", False),
        ("TAGS: [acme/lib:0.12.0-compat], INSTALL: acme-lib==0.12.0, PINNED_VERSION: 0.12.0", False),
        ("TAGS: [acme/ubuntu:0.12.0], LIB_VERSION: 0.12.0, PINNED_VERSION: v0.12.0", False),
        ("TAGS: [acme/lib:latest], INSTALL: acme-lib==0.12.0, PINNED_VERSION: 0.11.0", True),
        ("TAGS: [acme/lib:latest], INSTALL: acme-lib==0.12.0, TORCHVISION_VERSION: 0.12.0", True),
    ],
)
def test_a_config_that_lags_the_tag_is_refused(checkout, entry, stale):
    checkout.write({"m.yaml": f"- {{IMAGE_NAME: app, {entry}}}", "pyproject.toml": "[project]\nname = 'acme-lib'"})
    checkout.tag("v0.12.0", "v0.12.1")
    ran = run("check-tags", "tags/v0.12.1")
    assert ran.ok != stale
    assert ("m.yaml:1: app is not for 0.12.1" in ran.log) == ("give it `PINNED_VERSION" in ran.log) == stale


@pytest.mark.parametrize("tag", ["1.0.0-rc1", "v1.0.0-rc.1-cpu", "1.0.0_rc1", "{version}"])
def test_a_candidate_is_known_however_its_tag_spells_it(checkout, tag):
    checkout.tag("v1.0.0rc0", "v1.0.0rc1")
    assert check(checkout, [f"acme/lib:{tag}"], ref="tags/v1.0.0rc1").ok
    assert check(checkout, [f"acme/lib:{tag}"], ref="tags/v1.0.0rc2").ok == (tag == "{version}")


def check(checkout, *entries, ref="tags/v1.0.0", **more):
    config = [{"IMAGE_NAME": f"app{index}", "TAGS": tags} for index, tags in enumerate(entries)]
    checkout.write({"m.yaml": json.dumps(config)})
    return run("check-tags", ref, **more)


def test_the_release_arguments_are_filled_in_before_they_are_checked(checkout):
    stale = {"INSTALL": "acme-lib==0.9 lib=={version} -i {index}"}
    ran = check(
        checkout, [], release_args=stale, PACKAGE="acme-lib", SLIPWAY_INDEX_MIRRORS="pypi.org=http://127.0.0.1:9/"
    )
    assert "INSTALL is acme-lib==0.9 lib==1.0.0 -i http://127.0.0.1:9/simple/." in ran.log
    assert "the repo has no stable release yet" in check(checkout, [], ref="heads/dev", release_args=stale).log


def test_one_config_can_mix_every_allowed_registry(checkout):
    tags = ["index.docker.io/acme/lib:{version}", "ghcr.io/acme/a/b:{major}", f"{ECR}/lib:1.0.0", f"{ECR}/lib/cpu"]
    assert check(checkout, tags).ok


@pytest.mark.parametrize(
    ("tag", "reason"),
    [
        ("AcmeLabs/gizmo:1.0.0", "a repository's name cannot have capitals"),
        ("gizmo:1.0.0", "a repository on Docker Hub is NAMESPACE/NAME"),
        ("acme/tools/gizmo:1.0.0", "a repository on Docker Hub is NAMESPACE/NAME"),
        (f"acme/lib:{'x' * 124}{{version}}", "a repository's name has at most 255 characters, and a tag at most 128"),
        ("quay.io/acme/lib:1.0.0", "the stack's images.registries allows only docker.io/*, ghcr.io/acme/*"),
        ("ghcr.io/other/lib:1.0.0", "the stack's images.registries allows only"),
        (f"{ECR}/library:1.0.0", "the stack's images.registries allows only"),
        (f"{ECR.replace('123', '999')}/lib:1.0.0", "the stack's images.registries allows only"),
    ],
)
@pytest.mark.parametrize("ref", ["tags/v1.0.0", "heads/main"])
def test_a_tag_that_cannot_be_pushed_is_refused_before_the_package_is_out(checkout, tag, reason, ref):
    checkout.tag("v1.0.0")
    ran = check(checkout, [tag], ref=ref)
    assert not ran.ok
    assert "::error::m.yaml:1: app0 has the tag " in ran.log
    assert f", but {reason}" in ran.log


def test_outside_production_a_name_that_is_never_pushed_is_only_a_warning(checkout):
    ran = check(checkout, ["AcmeLabs/gizmo:1.0.0"], production=False)
    assert ran.ok
    assert "which a production stack will refuse" in ran.log


def test_two_images_that_would_get_one_tag_are_refused(checkout):
    ran = check(checkout, ["acme/lib:{version}"], ["acme/lib:1.0.0"])
    assert "app1 has the tag docker.io/acme/lib:1.0.0, and so has app0" in ran.log


def tagged(docker):
    return [name for name in docker.registry if "@" not in name and ":run-7-" not in name]


@pytest.fixture
def promote(checkout, docker):
    def promote(ref, tags, *, there=(), production=True):
        """Returns the tags that have the new digest afterwards."""
        entry = json.dumps([{"IMAGE_NAME": "app", "TAGS": [f"acme/lib:{tag}" for tag in tags]}])
        checkout.write({"m.yaml": entry, "staged/app.txt": f"ecr/x@{NEW}"})
        checkout.tag("v1.9.0", "v1.9.1", "v1.10.0", "v2.0.0rc1", "vintage")
        docker.registry = {f"ecr/x@{NEW}": NEW, "ecr/x:run-7-1-app": NEW}
        docker.registry |= {f"docker.io/acme/lib:{tag}": OLD for tag in there}
        ran = run("promote", ref, production, STAGING="ecr/x")
        assert ran.ok, ran.log
        return [name.removeprefix("docker.io/acme/lib:") for name in tagged(docker) if docker.registry[name] == NEW]

    return promote


@pytest.mark.parametrize(
    ("version", "moved"),
    [
        ("1.10.0", {"1.10.0", "1.10", "latest", "latest_cpu", "cpu", "cuda12"}),
        ("1.9.1", {"1.9.1", "1.9"}),
        ("1.9.0", {"1.9.0"}),
        ("2.0.0rc1", {"2.0.0rc1"}),
    ],
)
def test_floating_tags_move_only_for_the_highest_stable_version(promote, docker, version, moved):
    tags = [version, version.rpartition(".")[0], "latest", "latest_cpu", "cpu", "cuda12"]
    assert set(promote(f"tags/v{version}", tags, there=tags)) == moved
    assert docker.builds == []


@pytest.mark.parametrize(
    ("ref", "moved"),
    [
        ("tags/v1.10.0", {"1.10.0", "cuda1.10-1.10", "py3-v1"}),
        ("tags/v1.9.1", {"1.9.1", "cuda1.10-1.9"}),
        ("tags/v1.9.0", {"1.9.0"}),
        ("tags/v2.0.0rc1", {"2.0.0rc1"}),
        ("heads/dev", {"cuda1.10-1.10"}),
    ],
)
def test_placeholders_follow_the_version_and_its_lines(promote, ref, moved):
    tags = ["{version}", "cuda1.10-{major}.{minor}", "py3-v{major}"]
    assert set(promote(ref, tags, there=["1.10.0", "1.9.1", "cuda1.10-1.9", "py3-v1"])) == moved


def test_a_tag_that_has_the_digest_already_is_not_written_again(promote, docker):
    assert promote("tags/v1.0", ["{version}", "{major}.{minor}"]) == ["1.0"]
    docker.read_only = "docker.io/acme/lib:"
    assert run("promote", "tags/v1.0", STAGING="ecr/x").ok


def test_a_registry_that_hides_a_new_repository_still_gets_its_first_tag(promote, docker, monkeypatch):
    def hiding(argv, **options):
        unknown = not any(name.startswith("docker.io/acme/lib") for name in docker.registry)
        if "inspect" in argv and argv[4].startswith("docker.io/acme/lib") and unknown:
            return subprocess.CompletedProcess(argv, 1, "", "failed to fetch oauth token: 403 Forbidden")
        return docker(argv, **options)

    monkeypatch.setattr(subprocess, "run", hiding)
    assert promote("tags/v2.0.0rc1", ["cuda13"]) == ["cuda13"]


def test_a_pre_release_creates_missing_tags_but_not_latest(promote):
    assert promote("tags/v2.0.0rc1", ["2.0.0rc1", "2", "latest", "cuda13"]) == ["2.0.0rc1", "cuda13"]


@pytest.mark.parametrize(("version", "moved"), [("1.10.0", ["1", "v1-cpu"]), ("1.9.1", [])])
def test_a_major_tag_follows_the_highest_version_of_its_own_line(promote, checkout, version, moved):
    checkout.tag("v2.0.0")
    assert promote(f"tags/v{version}", ["1", "v1-cpu", "12"], there=["1", "v1-cpu", "12"]) == moved


@pytest.mark.parametrize(("branch", "moved"), [("dev", {"latest", "cuda12"}), ("release/1.9", set())])
def test_a_manual_run_on_a_branch_never_overwrites_a_released_version(promote, branch, moved):
    tags = ["1.10.0", "latest", "cuda12"]
    assert set(promote(f"heads/{branch}", tags, there=tags)) == moved


def test_floating_tags_are_set_last(promote):
    assert promote("tags/v1.10.0", ["latest", "1.10.0"]) == ["1.10.0", "latest"]


def test_a_stack_that_is_not_production_promotes_within_its_own_registry(promote):
    assert promote("tags/v1.10.0", ["1.10.0"], production=False) == ["ecr/x:release-acme-lib-1.10.0"]


@pytest.mark.parametrize("fault", ["has not staged", "has expired", "is not in x", "503", "failed with status 1"])
def test_one_image_that_cannot_be_promoted_sets_no_tag_of_any(checkout, docker, fault):
    entries = "- {IMAGE_NAME: a, TAGS: [acme/a:1]}\n- {IMAGE_NAME: b, TAGS: [acme/b:1]}"
    source = {"has not staged": None, "has expired": "x@gone", "is not in x": "elsewhere@b"}.get(fault, "x@b")
    checkout.write({"m.yaml": entries, "staged/a.txt": "x@a"} | ({"staged/b.txt": source} if source else {}))
    docker.registry = {"x@a": "a", "x@b": "b", "elsewhere@b": "b", "x:run-7-1-a": "a"}
    docker.registry |= {} if fault == "has expired" else {"x:run-7-1-b": "b"}
    docker.outage, docker.read_only = fault == "503", "docker.io/acme/b" if "status" in fault else ()
    ran = run("promote", "tags/v1.0", STAGING="x")
    assert not ran.ok
    assert fault in ran.log
    assert tagged(docker) == []


@pytest.mark.parametrize("digest", ["of-another-run", "of-another-image", "of-the-first-attempt", "built"])
def test_only_what_this_runs_last_build_pushed_is_promoted(checkout, docker, digest):
    checkout.write({"m.yaml": "- {IMAGE_NAME: a, TAGS: [acme/a:1]}", "staged/a.txt": f"x@{digest}"})
    pushed = {"6-1-a": "of-another-run", "7-2-b": "of-another-image", "7-1-a": "of-the-first-attempt", "7-2-a": "built"}
    docker.registry = {f"x:run-{tag}": each for tag, each in pushed.items()} | {f"x@{digest}": digest}
    ran = run("promote", "tags/v1.0", STAGING="x", GITHUB_RUN_ATTEMPT=3)
    assert ran.ok == (digest == "built") == ("docker.io/acme/a:1" in docker.registry)
    assert ran.ok or f"This run built a as built, and a job has put x@{digest} in its place" in ran.log


def test_on_a_branch_the_version_is_the_highest_stable_release(checkout):
    assert step("version", settings={}).outputs == {"version": ""}
    checkout.tag("v1.9.0", "v1.10", "v1.10.0.post1", "v2.0.0rc1")
    assert step("version", settings={}).outputs == {"version": "1.10.0.post1"}


@pytest.mark.parametrize(
    "tag", ["v1", "v01.2.3", "v1.2.3-rc1", "v1.2.3+local", "v1.2.3$(x)", "v1!2.0", "1.2.3", "vv1.2"]
)
def test_a_malformed_tag_is_refused(checkout, tag):
    assert "is not a version such as v1.2.3," in run("version", f"tags/{tag}").log
