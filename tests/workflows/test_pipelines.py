"""The order of jobs, and what a failure stops."""

import os
import subprocess
from functools import cache

import pytest

from slipway.workflows import files_of, is_managed, requirements_of
from tests.workflows.dry_run import Deployed, failing
from tests.workflows.specs import FULL, stack_of

pytestmark = pytest.mark.slow

TRUSTED = {"pypi": "trusted", "dockerhub": True}


@cache
def full():
    return Deployed(stack_of(FULL | {"fork_secrets": True}))


def ending_of(victim, result):
    return lambda job: result if job.identity == victim.identity else "success"


@pytest.mark.parametrize("file", ["pr-cpu.yaml", "pr-gpu.yaml", "pr-gpu-secrets.yaml", "pr-docker.yaml"])
@pytest.mark.parametrize("occasion", ["pr", "fork"])
def test_any_job_that_fails_fails_the_gate(file, occasion):
    *jobs, gate = full().walk(occasion, only=file).started
    assert gate.key == "gate"
    for job in jobs:
        walked = full().walk(occasion, only=file, ending=ending_of(job, "failure"))
        assert walked.checks[f"{file.removesuffix('.yaml')} gate"] == "failure", job.identity


def test_a_job_that_was_due_but_skipped_fails_the_gate():
    walked = full().walk("pr", only="pr-gpu.yaml", ending=failing("gpu", result="skipped"))
    assert walked.failures["pr-gpu gate"].startswith("`gpu` ")


def test_a_pull_request_that_leaves_docker_alone_builds_nothing_and_passes_its_gate():
    walked = full().walk("pr-without-docker", only="pr-docker.yaml")
    assert [job.key for job in walked.started] == ["plan", "gate"]
    assert walked.checks["pr-docker gate"] == "success"


def test_later_images_are_built_only_once_the_earlier_ones_have_passed():
    passing = full().walk("pr", only="pr-docker.yaml")
    order = [job.leg.name if job.leg else job.image for job in passing.started]
    assert max(map(order.index, ("unit", "gpu", "hub"))) < order.index("app") < order.index("smoke")
    failed = full().walk("pr", only="pr-docker.yaml", ending=failing("gpu"))
    assert set(passing.built) - set(failed.built) == {"app"}


def test_a_leg_that_timed_out_holds_back_the_next_wave_and_one_that_is_not_due_does_not():
    assert "app" not in full().walk("schedule", ending=failing("gpu", result="cancelled")).built
    labelled = Deployed(stack_of(FULL | {"tests": {"gpu": FULL["tests"]["gpu"] | {"label": "a", "when": "pr-docker"}}}))
    walked = labelled.walk("pr", only="pr-docker.yaml")
    assert (walked.legs, "app" in walked.built) == ([], True)


def test_a_release_goes_in_order_and_any_failure_stops_all_that_follows():
    jobs = full().walk("tag").started
    keys = [job.key for job in jobs if job.file in ("release.yaml", "release-docker.yaml")]
    assert keys == [
        *("plan", "registries", "build", "gate", "publish", "served"),
        *("plan", "gate", "promote", "announce", "report"),
    ]
    for index, job in enumerate(jobs):
        after = {later.key for later in jobs[index + 1 :]} & {"publish", "promote", "announce"}
        walked = full().walk("tag", ending=ending_of(job, "failure"))
        assert not after & {started.key for started in walked.started}, job.identity


def test_a_release_tests_the_wheel_before_pypi_and_the_staged_images_after():
    legs = full().walk("tag").definitions
    assert [leg.name for leg in legs if leg.wheel] == [leg.name for leg in legs[:2]] == ["unit", "smoke"]
    assert sorted(leg.name for leg in legs if leg.staged) == ["gpu", "hub", "smoke", "unit"]


@pytest.mark.parametrize("replaced", [None, "lib.whl", "another.whl"])
def test_every_job_that_hands_out_the_files_refuses_ones_that_a_later_job_replaced(tmp_path, replaced):
    def run(step, **env):
        env |= {"PATH": os.environ["PATH"], "DIST": "dist", "RUNNER_TEMP": ".", "GITHUB_OUTPUT": "../outputs"}
        return subprocess.run(["bash", "-ec", step["run"]], cwd=tmp_path, env=env, capture_output=True).returncode

    jobs = {job.key: job for event in ("tag", "manual") for job in full().walk(event, only="release.yaml").started}
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist/lib.whl").write_text("tested")
    run(next(step for step in jobs["build"].steps if step.get("id") == "built" and "run" in step))
    built = (tmp_path / "outputs").read_text().strip().removeprefix("sha256=")
    if replaced:
        (tmp_path / "dist" / replaced).write_text("untested")
    for key in ("trial", "publish", "announce"):
        *_, check, _ = jobs[key].steps
        assert check["env"]["BUILT"] == "<built>"
        assert run(check, BUILT=built) == bool(replaced)


def test_a_manual_release_skips_docker_and_the_github_release():
    walked = full().walk("manual", only="release.yaml")
    assert [job.environment for job in walked.started if job.publishes] == ["test-pypi"]
    assert not walked.envs("github-release")


@pytest.mark.parametrize("file", ["release.yaml", "release-docker.yaml"])
def test_a_manual_run_publishes_only_from_a_protected_ref_after_an_admins_review(file):
    def published(**event):
        return [job.key for job in full().walk("manual", only=file, **event).started if job.key in ("trial", "promote")]

    assert published()
    assert not published(ref="refs/heads/topic")
    assert not published(approved=False)


@pytest.mark.parametrize("file", ["release.yaml", "release-docker.yaml"])
def test_where_github_has_no_reviewers_the_publishing_job_itself_checks_the_actor(file):
    jobs = Deployed(stack_of(FULL | {"visibility": "private"})).walk("manual", only=file).started
    assert jobs[0].env("require-admin")
    assert [job for job in jobs if job.publishes][-1].env("require-admin")


@pytest.mark.parametrize("attempt", [1, 2])
def test_where_github_has_no_reviewers_only_an_admin_re_runs_a_tags_publishing_jobs(attempt):
    jobs = Deployed(stack_of(FULL | {"visibility": "private"})).walk("tag", attempt=attempt).started
    assert [job.key for job in jobs if job.env("require-admin")] == (["publish", "promote"] if attempt > 1 else [])


def test_trusted_publishing_happens_in_the_top_level_workflow_with_no_token():
    repo = Deployed(stack_of(FULL | {"release": TRUSTED}))
    (job,) = [job for job in repo.walk("tag").started if job.key == "publish"]
    assert (job.file, job.environment, job.permissions) == ("release.yaml", "pypi", {"id-token": "write"})
    assert not [secret for secret in repo.needs.secrets if "PYPI" in secret.name]


def test_build_arguments_name_the_commit_or_the_version_being_built():
    arguments = {"commit_args": {"SRC": "{repo}@{commit} ${{ x }}"}, "release_args": {"SRC": "lib=={version} {index}"}}
    repo = Deployed(stack_of(FULL | {"images": FULL["images"] | arguments}))

    def seen(occasion, command):
        jobs = [job for job in repo.walk(occasion).started if job.env(command)]
        return {image["args"]["SRC"] for job in jobs for image in job.plan.images}

    assert seen("pr", "build-image") == seen("pr", "leg") == {"acme/lib@merge ${{ x }}"}
    assert seen("schedule", "build-image") == {"acme/lib@tip ${{ x }}"}
    assert seen("tag", "build-image") == {"lib==1.0.0 https://pypi.org/simple/"}


def test_the_build_runner_can_be_chosen():
    repo = Deployed(stack_of(FULL | {"images": FULL["images"] | {"runner": "big-disk"}}))
    assert {job.runner for job in repo.walk("schedule").started if job.image} == {"big-disk"}


def test_a_failing_daily_run_is_reported():
    walked = full().walk("schedule", ending=lambda job: "failure" if job.key == "plan" else "success")
    assert '"failure"' in walked.envs("daily-issue")[0]["NEEDS"]


def test_changing_a_leg_rewrites_only_the_file_that_holds_it():
    before = full().files
    tests = FULL["tests"] | {"plain": FULL["tests"]["plain"] | {"run": "true"}}
    after = files_of(stack_of(FULL | {"fork_secrets": True, "tests": tests}), "lib")
    assert after.keys() == before.keys()
    assert [path for path in after if after[path] != before[path]] == [".github/slipway.yaml"]


def test_renaming_legs_changes_nothing_that_protection_requires():
    renamed = {f"new-{name}": leg for name, leg in FULL["tests"].items()}
    assert requirements_of(stack_of(FULL | {"fork_secrets": True, "tests": renamed}), "lib") == full().needs


def test_only_what_is_asked_for_is_built():
    assert files_of(stack_of({}), "lib") == {}
    stack = stack_of({"tests": {"unit": FULL["tests"]["plain"]}}, aws=None, runners=None)
    needs = requirements_of(stack, "lib")
    names = [file.removesuffix(".yaml") for file in Deployed(stack).workflows.files]
    assert names == ["coverage", "daily", "pr-cpu", "pytest-cpu", "slipway-legs", "slipway-stage"]
    assert (needs.environments, needs.secrets, needs.roles) == ((), (), ())


def test_admins_own_the_ci_files_and_the_repos_own_owners_are_kept():
    text = files_of(stack_of(FULL | {"code_owners": "* @acme/ml\n/docs/ @ann\n"}), "lib")[".github/CODEOWNERS"]
    rules = [line for line in text.splitlines() if line and not line.startswith("#")]
    ours = ("/.github/", "/CODEOWNERS", "/docs/CODEOWNERS")
    assert rules == ["* @acme/ml", "/docs/ @ann", *(f"{path} @acme/infra" for path in ours)]


def test_managed_files_are_told_from_hand_written_ones():
    assert all(map(is_managed, full().files.values()))
    assert not is_managed("name: mine\n# Generated by Slipway.\n")
