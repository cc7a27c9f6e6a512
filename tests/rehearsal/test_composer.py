"""examples/stacks/composer.yaml and its library's file, as they are."""

import pytest

from tests.rehearsal.fixtures import needs_engine
from tests.rehearsal.libraries import COMPOSER, deployed, ended, said

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, needs_engine]

CHANGE = {"tests/test_smoketest.py": COMPOSER["tests/test_smoketest.py"] + "\n"}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox, tmp_path_factory):
    return deployed(module_sandbox, tmp_path_factory.mktemp("offline"), "composer", COMPOSER)


def legs(outcome):
    return {name: job for name, job in outcome.unskipped.items() if "== Run the leg" in job.log}


def call(gpus, outcome, image="2.7.0_cu128", key="MCLOUD-API-KEY"):
    event = outcome.runs[0].event
    return f"--gpus {gpus} --commit {event.checked_commit or event.sha} in acme/pytorch:{image} with DUMMY-{key}"


@pytest.mark.parametrize(("fork", "workflow"), [(False, "pr-cpu"), (True, "pr-gpu-secrets")], ids=["own", "fork"])
def test_a_pull_request_calls_the_gpu_service_with_its_key_and_no_other_leg_has_a_secret(rehearsal, fork, workflow):
    outcome = rehearsal.pull_request(CHANGE, fork=fork)
    assert outcome.ok, outcome.report()
    assert said(outcome) == {f"gpu-{gpus}": call(gpus, outcome) for gpus in (1, 2, 4)}
    holders = {name: job.secrets for name, job in legs(outcome).items() if job.secrets}
    assert holders == {f"{workflow}: gpu-{gpus}": {"MCLOUD_API_KEY"} for gpus in (1, 2, 4)}


def test_a_fork_that_nobody_approves_does_not_reach_the_service(rehearsal):
    outcome = rehearsal.pull_request(CHANGE, fork=True, approve=False, only="pr-gpu-secrets.yaml")
    assert (said(outcome), "pr-gpu-secrets gate" in ended(outcome, "waiting")) == ({}, True)


def test_one_gpu_leg_runs_on_request_in_another_image(rehearsal):
    outcome = rehearsal.dispatch("daily.yaml", inputs={"legs": "gpu-2", "env": "IMAGE=acme/pytorch:next"})
    assert (said(outcome), outcome.ok) == ({"gpu-2": call(2, outcome, "next")}, True)


def test_the_daily_run_uses_its_own_key_and_builds_the_images_of_the_commit(rehearsal):
    outcome = rehearsal.schedule()
    assert outcome.ok, outcome.report()
    calls = {
        f"daily-gpu-{image}-{gpus}": call(gpus, outcome, image, "MCLOUD-DAILY-API-KEY")
        for image in ("2.6.0_cu124", "2.7.0_cu128")
        for gpus in (1, 2, 4)
    }
    install = f"mosaicml[all]@git+https://github.com/acme/composer.git@{outcome.runs[0].event.sha}"
    assert said(outcome) == calls | {"composer / Build": install}
    assert sum("GCS_KEY" in job.secrets for job in legs(outcome).values()) == 8


def test_a_tag_publishes_both_packages_and_then_the_images(rehearsal):
    outcome = rehearsal.tag("v1.0.0")
    assert (said(outcome), outcome.ok) == ({"Images / composer / Build": "mosaicml[all]==1.0.0"}, True)
    assert {item.name for item in outcome.published if "/ci-staging:" not in item.name} == {
        *(f"{name}-1.0.0{end}" for name in ("mosaicml", "composer") for end in (".tar.gz", "-py3-none-any.whl")),
        *(f"docker.io/acme/{image}" for image in ("pytorch:2.6.0_cpu", "pytorch:2.7.0_cpu", "composer:1.0.0")),
        "v1.0.0",
    }
