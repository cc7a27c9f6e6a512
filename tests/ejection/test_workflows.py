"""What the workflows of an ejected repo do, under every event."""

from dataclasses import replace

import pytest

from slipway.ejection.entry import lacking_settings, on_its_own, what_stops
from slipway.workflows import derive_repo, requirements_of
from tests.workflows.dry_run import PULL_REQUESTS, Deployed, with_grants
from tests.workflows.specs import DOCKER_HUB, FULL, OPEN, corpus, stack_of

HOSTED = {"python": "3.12", "run": "pytest"}
ON_A_POOL = {"image": "a/b:1", "pool": "gpu", "run": "pytest"}


def ejected(stack, file=None):
    repo = Deployed(on_its_own(stack, "lib"), file=file or with_grants(stack)[1])
    assert repo.needs.roles == ()
    had = requirements_of(stack, "lib")
    repo.needs = replace(repo.needs, secrets=had.secrets, variables=had.variables)
    assert [path for path, text in repo.files.items() if "runs-on: slipway" in text] == []
    return repo


def logs(walked):
    return "\n".join(str(job.log) for run in walked.runs for job in run.jobs.values())


def test_with_pools_and_ecr_the_hosted_legs_and_the_packages_go_on_and_each_run_names_the_other_legs():
    repo = ejected(stack_of(FULL))
    pull, release = repo.walk("pr"), repo.walk("tag")

    assert (pull.failures, pull.legs) == ({}, ["plain", "unit"])
    assert [gate.check for gate in repo.needs.gates] == ["pr-cpu gate", "pr-gpu gate"]
    assert (release.failures, release.legs) == ({}, ["smoke", "unit"])
    assert [job.environment for job in release.started if job.publishes][-1] == "pypi"
    for walked in (pull, release):
        assert (
            "These legs do not run, because the pools stayed with the stack that this repo has left: gpu, hub."
            in logs(walked)
        )


def test_images_that_were_staged_on_docker_hub_are_still_released():
    release = ejected(stack_of(FULL, staging=DOCKER_HUB)).walk("tag")
    assert release.failures == {}
    assert any(job.tags_images for job in release.started)


def test_a_release_publishes_nothing_until_the_leg_that_it_relies_on_runs_again():
    stack = stack_of(
        {"tests": {"gpu": ON_A_POOL}, "release": {"pypi": "trusted", "packages": {"lib": {"tested_by": "gpu"}}}}
    )
    stuck = ejected(stack).walk("tag")
    assert "No release can pass, since `tested_by` names gpu" in logs(stuck)
    assert [job.name for job in stuck.started if job.publishes] == []

    mended = ejected(stack, "tests: {gpu: {image: 'a/b:1', runner: my-gpu, run: pytest}}").walk("tag")
    assert (mended.failures, mended.legs) == ({}, ["gpu"])
    assert any(job.publishes for job in mended.started)


def test_a_release_publishes_nothing_if_a_pool_built_its_wheels():
    stuck = ejected(stack_of({"release": {"pypi": "token", "packages": {"lib": {"wheels": ON_A_POOL}}}})).walk("tag")
    assert "its wheels come from wheels-lib" in logs(stuck)
    assert [job.name for job in stuck.started if job.publishes or job.leg] == []


def test_legs_that_the_stack_held_are_the_developers_to_change():
    file = "quality: {}\ntests: {a: {python: '3.13', run: pytest, after: quality, when: [pr, push]}}"
    repo = ejected(stack_of({"tests": {"unit": HOSTED | {"when": "pr"}}}), file)
    assert [(walked.failures, walked.legs) for walked in map(repo.walk, ("pr", "push"))] == [({}, ["a"])] * 2


def test_a_secret_that_only_new_legs_would_need_is_named_and_todays_legs_do_without():
    stack = stack_of({"tests": {"unit": HOSTED}, "images": FULL["images"]}, staging=DOCKER_HUB)
    repo = ejected(stack)
    needs = (requirements_of(each, "lib") for each in (stack, repo.stack))
    assert lacking_settings(*needs) == ["the secret DOCKERHUB_READ_TOKEN"]
    for walked in map(repo.walk, ("pr", "schedule")):
        assert (walked.failures, walked.legs) == ({}, ["unit"])
        assert {name for job in walked.started for name in job.unseen} <= {"LEG_SECRETS"}


@pytest.mark.parametrize("kept", [(), ("ghcr",)])
def test_a_repo_that_only_pulls_images_keeps_its_logins_but_for_ecr(kept):
    stack = stack_of({"tests": {"unit": HOSTED}, "images": {"private": ["ecr:shared", *kept]}})
    repo = ejected(stack)
    alone = repo.stack.repos["lib"]
    assert (alone.logins, repo.walk("pr").legs) == (kept, ["unit"])
    assert list(what_stops(stack, "lib", alone)) == ["Legs can no longer pull from ECR."]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_for_any_stack_every_gate_passes_and_no_job_needs_a_pool_or_a_role():
    # `eject` refuses a repo until its legs have moved off the stack's ECR.
    moved = stack_of(OPEN | {"tests": OPEN["tests"] | {"shared": OPEN["tests"]["shared"] | {"image": "a/b:1"}}})
    for stack in (moved if stack == stack_of(OPEN) else stack for stack in corpus(24)):
        if not derive_repo(stack, "lib").requirements.gates:
            continue
        repo = ejected(stack)
        assert derive_repo(repo.stack, "lib").problems == ()
        for occasion in ("pr", "queue", "schedule", "push", "tag"):
            walked = repo.walk(occasion)
            assert [job.name for job in walked.started if job.roles or (job.leg and job.leg.nodes)] == []
            assert {name for job in walked.started if job.key != "own" for name in job.unseen} <= {"LEG_SECRETS"}
            if occasion in PULL_REQUESTS:
                assert {walked.checks[name] for name in walked.checks if name.endswith(" gate")} == {"success"}
            assert walked.failures == {} or "No release can pass" in logs(walked)
