"""The order of a release's jobs, and what each hands to the next, for any `release.packages`."""

from functools import cache

import pytest
from packaging.utils import canonicalize_name

from slipway.spec.grants import STAGES
from slipway.spec.packages import token_suffix
from tests.judges import workflow_errors
from tests.workflows.dry_run import OWNERS, Deployed
from tests.workflows.package_specs import PACKAGES
from tests.workflows.specs import FULL, corpus, stack_of

pytestmark = pytest.mark.slow

UPLOAD = "pypa/gh-action-pypi-publish"


@cache
def written_out():
    return Deployed(stack_of(FULL | {"release": {"pypi": "token", "dockerhub": True, "packages": PACKAGES}}))


@pytest.fixture(scope="module", params=["some", pytest.param("more", marks=pytest.mark.exhaustive)])
def repos(request):
    stacks = corpus(24 if request.param == "some" else 60)
    stacks = [stack for stack in stacks if (release := stack.repos["lib"].release) and release.packages]
    assert len(stacks) >= 2
    if request.param == "some":
        return [
            written_out(),
            *(Deployed(stack, owner=owner) for stack, owner in zip(stacks, OWNERS[::-1], strict=False)),
        ]
    return [Deployed(stack, owner=owner) for stack in stacks if stack.repos["lib"].stages <= STAGES for owner in OWNERS]


def releasing(repo, occasion="tag", **more):
    return repo.walk(occasion, only="release.yaml", **more).started


def publishes(job):
    return job.inputs(UPLOAD) or job.env("github-release") or job.env("promote")


def identity(job):
    return job.file, job.key, job.leg and job.leg.name


def test_githubs_own_parser_takes_the_workflows():
    assert not workflow_errors(written_out().files)


def test_every_build_and_leg_comes_first_and_a_failure_of_any_one_publishes_nothing(repos):
    for repo in repos:
        started = releasing(repo)
        before = [identity(job) for job in started[: next(n for n, job in enumerate(started) if publishes(job))]]
        assert {leg for _, _, leg in before} >= {*repo.repo.release.builds, *repo.repo.wheel_legs}
        for failing in [each for each in before if each[1] in ("build", "collect") or each[2] in repo.repo.all_legs]:
            jobs = releasing(
                repo, ending=lambda job, failing=failing: "failure" if identity(job) == failing else "success"
            )
            assert not any(map(publishes, jobs)), failing


def test_a_failed_upload_of_one_package_leaves_no_image_and_no_github_release():
    jobs = releasing(written_out(), ending=lambda job: "failure" if job.key == "publish-lib-ops" else "success")
    assert not any(job.env("github-release") or job.image for job in jobs)


def test_what_is_uploaded_is_what_was_checked_and_tested(repos):
    for repo in repos:
        started = releasing(repo)
        (last,) = [
            job for job in started if "dist" in [given["name"] for given in job.inputs("actions/upload-artifact")]
        ]
        assert last.env("check-packages") is not None
        for job in started:
            names = [given.get("name") for given in job.inputs("actions/download-artifact")]
            if job.inputs(UPLOAD) or job.env("github-release"):
                assert names == ["dist"]
                assert [step["env"]["BUILT"] for step in job.steps if "BUILT" in step.get("env", {})] == ["<built>"]
            elif job.leg and not job.leg.staged:
                assert job.leg.wheel == ("dist" in names) == (job.leg.name not in repo.repo.release.builds)


def test_each_builds_wheels_reach_the_job_that_collects_them(repos):
    for repo in [repo for repo in repos if repo.repo.release.builds]:
        started = releasing(repo)
        uploaded = {given["name"]: given["path"] for job in started for given in job.inputs("actions/upload-artifact")}
        (collect,) = [job for job in started if job.key == "collect"]
        (wheels,) = [given for given in collect.inputs("actions/download-artifact") if "pattern" in given]
        assert (wheels["pattern"], wheels["path"].rpartition("/")[2]) == ("artifacts-wheels-*", "wheels")
        builds = repo.settings["builds"]
        assert builds.keys() == repo.repo.release.builds.keys()
        assert all(job.startswith("wheels-") and "wheelhouse/*.whl" in uploaded[f"artifacts-{job}"] for job in builds)


def test_a_packages_text_reaches_its_build_unchanged(repos):
    for repo in repos:
        given = repo.settings["packages"]
        assert {name: (each.get("path", "."), each.get("env", {})) for name, each in given.items()} == {
            name: (package.path, package.env) for name, package in repo.repo.release.packages.items()
        }


def test_each_upload_holds_one_packages_token_and_no_other_job_holds_any(repos):
    for repo in repos:
        for job in releasing(repo) + releasing(repo, "manual"):
            tokens = {name for name in job.secrets if "PYPI_TOKEN" in name}
            uploads = job.inputs(UPLOAD) if repo.repo.release.pypi == "token" else []
            assert len(tokens) == len(uploads) <= 1
            assert all(token.endswith(token_suffix(uploads[0]["packages-dir"].split("/")[-1])) for token in tokens)


def test_a_manual_run_tries_each_package_that_has_a_wheel_for_the_index():
    jobs = releasing(written_out(), "manual")
    assert [job.key for job in jobs if publishes(job)] == [
        f"trial-{canonicalize_name(n)}" for n in ("lib", "lib-lite", "lib-cpu")
    ]


def test_the_github_release_does_not_depend_on_the_implicit_success(repos):
    for repo in repos:
        announce = repo.workflows["release.yaml"]["jobs"]["announce"]
        assert "!cancelled()" in announce["if"]
        assert all(f"needs.{job}.result == 'success'" in announce["if"] for job in announce["needs"])
