"""Building an image, listing the images, and what counts as a change to them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import slipway.ci
from slipway.ci.images import config as image_config
from slipway.ci.images import sources
from slipway.ci.settings import ImageSettings, Settings
from slipway.ci.tasks import RunPlan
from tests.ci.steps import TOOLS, step, write_settings

IMAGE_CONFIG = """\
- {IMAGE_NAME: app, TARGET: app, TAGS: [acme/app:1], BASE: docker.io/acme/base:cpu}
- {IMAGE_NAME: cpu, TARGET: base, TAGS: [acme/base:cpu, acme/base], BRAND_NEW: "a b,c=d", EMPTY: ""}
"""
RUN = {"GITHUB_REPOSITORY": "acme/lib", "GITHUB_RUN_ID": 9, "GITHUB_RUN_ATTEMPT": 1, "GITHUB_SHA": "abc"}


@pytest.fixture(autouse=True)
def config(checkout):
    checkout.write({"m.yaml": IMAGE_CONFIG})


SECTION = {"config": "m.yaml", "changes": [], "dockerfile": "Dockerfile"}
STAGING = {"push": True, "repository": "ecr/x"}


def build(image, inputs=None, section=None, **env):
    inputs, settings = {"image": image, "config": "m.yaml"} | (inputs or {}), {"images": SECTION | (section or {})}
    return step("build-image", settings=settings, INPUTS=inputs, RUNNER_TEMP=Path.cwd().parent, **RUN, **env)


def options(argv, name):
    return [argv[index + 1] for index, word in enumerate(argv) if word == name]


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("docker/a.sh", True),
        ("c++/a.cu", True),
        ("c++/a.md", False),
        ("ci/Gpufile", True),
        ("ci/Gpufile.dockerignore", True),
        ("ci/a", False),
    ],
)
def test_an_entrys_own_dockerfile_and_context_count_as_changes_to_the_images(path, counts):
    text = IMAGE_CONFIG.replace('EMPTY: ""', "BUILD: {dockerfile: ci/Gpufile, context: c++}")
    section = ImageSettings("m.yaml", ["docker/**", "!**.md", "!ci/**"])
    images = image_config.parse(text.encode(), "m.yaml")
    assert [sources.changed_by([path], image, images, section) for image in images.values()] == [counts, counts]


@pytest.mark.parametrize(("only", "names"), [("", ["app", "cpu"]), ("cpu", ["cpu"])])
def test_the_names_are_listed_so_that_no_secret_can_mask_them(only, names):
    listed = step("list-images", INPUTS={"config": "m.yaml", "only": only}).outputs["names"]
    assert (json.loads(f"[{listed}]"), "cpu" in listed) == (names, False)


def test_a_name_that_the_config_lacks_is_refused():
    ran = step("list-images", INPUTS={"config": "m.yaml", "only": "cpuu"})
    assert '::error::`only` names the image "cpuu", which is not in m.yaml. Did you mean "cpu"?' in ran.log


def test_a_caller_can_name_another_config_and_is_told_of_a_bad_argument(checkout, docker):
    checkout.write({"other.yaml": "- {IMAGE_NAME: docs, TARGET: docs, TAGS: []}"})
    assert build("docs", {"config": "other.yaml"}).ok
    assert options(docker.builds[0], "--target") == ["docs"]
    assert "::error::'TAGS=x' is not a build argument" in build("cpu", {"build-args": "TAGS=x"}).log


def test_a_planned_build_takes_its_arguments_from_the_plan_and_needs_no_library(checkout, tmp_path):
    section = ImageSettings(**SECTION, commit_args={"FROM": "{repo}@{commit} ${commit} {version}"})
    write_settings(settings := Settings("lib", "acme", TOOLS, ["main"], {}, images=section))
    env = {name: str(value) for name, value in RUN.items()} | {"RUNNER_TEMP": str(tmp_path)}
    with mock.patch.dict(os.environ, env):
        images = image_config.load("m.yaml", image_config.commit_args(settings, "abc"))
        (plan := RunPlan("pr-docker", 1, images=image_config.as_data(images, settings, ()))).save()
    assert image_config.from_data(json.loads(json.dumps(plan.images))) == images
    checkout.write({"m.yaml": "broken: [", "bin/docker": '#!/bin/sh\necho "$@"'})
    Path("bin/docker").chmod(0o755)
    env |= {"PATH": "bin", "INPUTS": json.dumps({"image": "cpu", "plan": plan.id})}
    argv = [sys.executable, "-IBS", Path(slipway.ci.__file__).with_name("__main__.py"), "build-image"]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "--build-arg FROM=acme/lib@abc ${commit} {version} " in done.stdout


@pytest.mark.parametrize("inputs", [{}, STAGING, {"push": True, "repository": "production"}])
def test_every_key_is_forwarded_to_every_kind_of_build(docker, inputs):
    assert build("cpu", inputs | {"build-args": "COMMIT=abc\n"}).ok
    (argv,) = docker.builds
    assert options(argv, "--build-arg") == ["BRAND_NEW=a b,c=d", "EMPTY=", "COMMIT=abc"]
    assert options(argv, "--target") == ["base"]
    assert ("--push" in argv) == bool(inputs)


def test_an_image_builds_on_the_staged_digest_of_its_base(docker):
    for image in ("cpu", "app"):
        assert build(image, STAGING).ok
    staged = Path("../staged/cpu.txt").read_text().strip()
    assert staged.startswith("ecr/x@sha256:")
    assert options(docker.builds[1], "--build-arg") == [f"BASE={staged}"]


def test_a_planned_build_refuses_a_base_that_a_leg_has_swapped(checkout, docker):
    settings = Settings("lib", "acme", TOOLS, ["main"], {}, images=ImageSettings(**SECTION))
    with mock.patch.dict(os.environ, RUNNER_TEMP=str(Path.cwd().parent)):
        (plan := RunPlan("daily", 1, images=image_config.as_data(image_config.load("m.yaml"), settings, ()))).save()
    docker.registry = {"ecr/x:run-9-1-cpu": "built"}
    for base, ok in (("eve/x@built", False), ("ecr/x@older", False), ("ecr/x@built", True)):
        checkout.write({"../staged/cpu.txt": base})
        assert build("app", STAGING | {"plan": plan.id}).ok == ok == bool(docker.builds)


def test_it_never_falls_back_on_the_published_base(docker):
    assert 'has not staged "cpu"' in build("app", STAGING).log
    assert docker.builds == []


def test_without_a_push_the_base_is_built_first_on_this_machine(docker):
    assert build("app").ok
    base, app = docker.builds
    assert options(app, "--build-arg") == [f"BASE={options(base, '--tag')[0]}"]


def test_images_that_are_based_on_each_other_are_refused(checkout, docker):
    checkout.write({"m.yaml": IMAGE_CONFIG.replace('EMPTY: ""', "BASE: acme/app:1")})
    assert "based on each other: app, cpu" in build("app").log


def test_the_cache_is_keyed_by_image_and_written_only_to_the_builds_own_repository(docker):
    build("cpu", {"push": True, "repository": "ecr/pr", "cache": True, "also-cache-from": "ecr/trusted"})
    build("cpu", {"push": True, "repository": "ecr/pr", "cache": False})
    cached, cold = docker.builds
    assert options(cached, "--cache-from") == [
        f"type=registry,ref=ecr/{side}:cache-lib-cpu" for side in ("pr", "trusted")
    ]
    assert [to.split(",")[1] for to in options(cached, "--cache-to")] == ["ref=ecr/pr:cache-lib-cpu"]
    assert not options(cold, "--cache-from") + options(cold, "--cache-to")


@pytest.mark.parametrize(
    ("host", "ok"),
    [
        ("012345678901.dkr.ecr.us-gov-west-1.amazonaws.com", True),
        ("999999999999.dkr.ecr.us-west-2.amazonaws.com", False),
        ("012345678901.dkr.ecr.us-west-2.amazonaws.com.example", False),
        ("registry.example", False),
    ],
)
def test_an_edited_variable_cannot_lead_a_build_to_a_cache_outside_the_stacks_account(docker, host, ok):
    ran = build("cpu", {"push": True, "cache": True, "repository": f"{host}/trusted"}, {"ecr_account": "012345678901"})
    assert ran.ok == ok == bool(docker.builds) == ("is not in the ECR" not in ran.log)


def test_a_missing_variable_never_turns_staging_into_production(docker):
    assert "`repository` is empty" in build("cpu", {"push": True, "repository": ""}).log
    build("cpu", {"push": True, "repository": "production"})
    assert [options(argv, "--tag") for argv in docker.builds] == [
        ["docker.io/acme/base:cpu", "docker.io/acme/base:latest"]
    ]


def test_an_entry_can_have_its_own_dockerfile_and_context(checkout, docker):
    checkout.write({"m.yaml": IMAGE_CONFIG.replace('EMPTY: ""', "BUILD: {dockerfile: ops/Gpufile, context: ops}")})
    assert build("app").ok
    assert [(*options(argv, "--file"), argv[-1]) for argv in docker.builds] == [
        ("ops/Gpufile", "ops"),
        ("Dockerfile", "."),
    ]


@pytest.mark.parametrize(("dockerfile", "warns"), [("FROM x\nARG OTHER", True), ("arg A=1 DOCKERFILE=b", False)])
def test_a_key_that_looks_like_a_setting_is_a_warning_unless_it_is_declared(checkout, docker, dockerfile, warns):
    checkout.write({"m.yaml": IMAGE_CONFIG.replace("EMPTY", "DOCKERFILE"), "Dockerfile": dockerfile})
    assert ("::warning::m.yaml:2: DOCKERFILE of cpu is only a build argument" in build("cpu").log) == warns


def with_secrets(checkout, **values):
    checkout.write({"m.yaml": IMAGE_CONFIG.replace('EMPTY: ""', "BUILD: {secrets: [key]}")})
    lines = "".join(f"{name}={json.dumps(value)}\n" for name, value in values.items())
    return {"section": {"secrets": list(values)}, "BUILD_SECRETS": lines}


def test_a_secret_reaches_only_the_build_that_names_it_as_a_passing_file(checkout, docker, monkeypatch):
    mounted = []

    def reading(argv, **more):
        files = [Path(each.partition(",src=")[2]) for each in options(argv, "--secret")]
        if "build" in argv:
            mounted.append({file: file.read_text() for file in files})
        return docker(argv, **more)

    env = with_secrets(checkout, KEY='line one\nline "two"\n', UNUSED="another")
    monkeypatch.setattr(subprocess, "run", reading)
    ran = build("app", **env)
    (((file, value),), for_app) = mounted[0].items(), mounted[1]
    assert (value, for_app) == ('line one\nline "two"\n', {})
    assert options(docker.builds[0], "--secret") == [f"id=key,src={file}"]
    assert not file.exists()
    assert not file.is_relative_to(Path.cwd())
    assert {line for line in ran.log.splitlines() if "line" in line} == {
        "::add-mask::line one",
        '::add-mask::line "two"',
    }


def test_a_fork_builds_without_the_secret_and_is_told(checkout, docker):
    ran = build("cpu", **with_secrets(checkout, KEY=""))
    assert "::warning::cpu is built without key" in ran.log
    assert options(docker.builds[0], "--secret") == []


def test_a_secret_that_the_stack_does_not_offer_is_refused(checkout, docker):
    assert "cpu needs the secret key. Add it to images.secrets" in build("cpu", **with_secrets(checkout, OTHER="a")).log
    assert docker.builds == []


@pytest.mark.parametrize(("runner", "frees"), [("github-hosted", True), ("self-hosted", False), ("", False)])
def test_disk_space_is_freed_on_hosted_runners_alone(docker, monkeypatch, runner, frees):
    usage = shutil.disk_usage("/")._replace(free=14 * 2**30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    build("cpu", RUNNER_ENVIRONMENT=runner)
    assert bool(docker.called("sudo", "rm")) == frees
