"""The scripts that plan and build images."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from tests.workflows.scripts import module, script

IMAGE_CONFIG = """\
- {IMAGE_NAME: app, TARGET: app, TAGS: [acme/app:1], BASE: docker.io/acme/base:cpu}
- {IMAGE_NAME: cpu, TARGET: base, TAGS: [acme/base:cpu, acme/base], BRAND_NEW: "a b,c=d", EMPTY: ""}
"""
RULES = {f"build-{wave}": {"wave": wave, "builds": None} for wave in (1, 2, 3)} | {
    f"{leg}-{wave}": {"wave": wave, "on": image} for leg, image in (("unit", "cpu"), ("fast", "app")) for wave in (1, 2)
}
RUN = {"GITHUB_REPOSITORY": "acme/lib", "GITHUB_RUN_ID": 9, "GITHUB_RUN_ATTEMPT": 1, "GITHUB_SHA": "abc"}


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


def build(image, **env):
    settings = {"IMAGE_CONFIG": "m.yaml", "DOCKERFILE": "Dockerfile", "CONTEXT": ".", "STAGED": "../staged", **RUN}
    return script("build_image", IMAGE=image, **settings | env)


def options(argv, name):
    return [argv[index + 1] for index, word in enumerate(argv) if word == name]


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


@pytest.mark.parametrize(
    ("path", "builds"), [("ops/a.cu", True), ("ops/a.md", False), ("ci/Gpufile", True), ("ci/a", False)]
)
def test_an_entrys_own_dockerfile_and_context_count_as_docker_paths(checkout, path, builds):
    base = checkout.commit(
        {"m.yaml": IMAGE_CONFIG.replace('EMPTY: ""', "BUILD: {dockerfile: ci/Gpufile, context: ops}")}
    )
    checkout.commit({path: "new"})
    with mock.patch.dict(os.environ, IMAGE_CONFIG="m.yaml", BASE_COMMIT=base, DOCKER_PATHS="!**.md\n", GITHUB_REF=""):
        assert module("images").changed() == builds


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


@pytest.mark.parametrize(
    "env", [{}, {"PUSH": "true", "REPOSITORY": "ecr/x"}, {"PUSH": "true", "REPOSITORY": "production"}]
)
def test_every_key_is_forwarded_to_every_kind_of_build(docker, env):
    assert build("cpu", BUILD_ARGS="COMMIT=abc\n", **env).ok
    (argv,) = docker.builds
    assert options(argv, "--build-arg") == ["BRAND_NEW=a b,c=d", "EMPTY=", "COMMIT=abc"]
    assert options(argv, "--target") == ["base"]
    assert ("--push" in argv) == bool(env)


def test_an_image_builds_on_the_staged_digest_of_its_base(docker):
    for image in ("cpu", "app"):
        assert build(image, PUSH="true", REPOSITORY="ecr/x").ok
    staged = Path("../staged/cpu.txt").read_text().strip()
    assert staged.startswith("ecr/x@sha256:")
    assert options(docker.builds[1], "--build-arg") == [f"BASE={staged}"]


def test_it_never_falls_back_on_the_published_base(docker):
    assert 'has not staged "cpu"' in build("app", PUSH="true", REPOSITORY="ecr/x").log
    assert docker.builds == []


def test_without_a_push_the_base_is_built_first_on_this_machine(docker):
    assert build("app").ok
    base, app = docker.builds
    assert options(app, "--build-arg") == [f"BASE={options(base, '--tag')[0]}"]


def test_images_that_are_based_on_each_other_are_refused(checkout, docker):
    checkout.write({"m.yaml": IMAGE_CONFIG.replace('EMPTY: ""', "BASE: acme/app:1")})
    assert "based on each other: app, cpu" in build("app").log


def test_the_cache_is_keyed_by_image_and_written_only_to_the_builds_own_repository(docker):
    build("cpu", PUSH="true", REPOSITORY="ecr/pr", CACHE="true", ALSO_CACHE_FROM="ecr/trusted")
    build("cpu", PUSH="true", REPOSITORY="ecr/pr", CACHE="false")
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
    ran = build("cpu", PUSH="true", CACHE="true", REPOSITORY=f"{host}/trusted", ECR_ACCOUNT="012345678901")
    assert ran.ok == ok == bool(docker.builds) == ("is not in the ECR" not in ran.log)


def test_a_missing_variable_never_turns_staging_into_production(docker):
    assert "REPOSITORY is empty" in build("cpu", PUSH="true", REPOSITORY="").log
    build("cpu", PUSH="true", REPOSITORY="production")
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
    return {"BUILD_SECRET_NAMES": " ".join(values), "BUILD_SECRETS": lines}


def test_a_secret_reaches_only_the_build_that_names_it_as_a_passing_file(checkout, docker, monkeypatch):
    mounted = []

    def reading(argv, **more):
        files = [Path(each.partition(",src=")[2]) for each in options(argv, "--secret")]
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
