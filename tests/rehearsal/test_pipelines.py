"""The generated pipelines, run on what `pulumi up` deployed of the example stack.

Only the last test publishes to production, so until then the registries that pull requests read are empty.
"""

import re
from dataclasses import replace

import pytest
import yaml

from slipway.sandbox import example
from slipway.spec import library
from tests.rehearsal.fixtures import deployed, needs_engine

pytestmark = pytest.mark.slow

DOCKERFILE = "docker/Dockerfile"
MATRIX = "docker/build_matrix.yaml"
IMAGES = {"torch-cpu", "torch-cuda", "torch-cuda-aws", "trainer"}


under_grants = pytest.mark.parametrize("rehearsal", ["grants"], indirect=True)


@pytest.fixture(scope="module", params=["grants", pytest.param("tests", marks=pytest.mark.exhaustive)])
def rehearsal(module_sandbox, request):
    """Each event is rehearsed with the legs in the library, and with the same legs in the stack."""
    # The example runs nothing on a push, so one leg is made to.
    if request.param == "tests":
        repos = {"trainer": {"tests": {"smoke": {"when": ["pr", "push"]}}}}
        return deployed(module_sandbox, {"extends": "example.yaml", "repos": repos})
    rehearsal = deployed(module_sandbox, {"extends": "example.yaml"}, grants=True)
    legs = (example.FOLDER / library.PATH).read_text().replace("when: [pr]", "when: [pr, push]")
    rehearsal.box.github.commit(rehearsal.repo, "main", {library.PATH: legs})
    return rehearsal


def edited(path):
    return {path: example.files()[path] + b"# Edited.\n"}


def one(outcome, name):
    [job] = [job for each, job in outcome.unskipped.items() if name in (each, each.partition(": ")[2])]
    return job


def gates(outcome):
    return {name.partition(": ")[2]: job.result for name, job in outcome.jobs.items() if name.endswith(" gate")}


def staged(outcome, side):
    """Each staged image's digest by name. Anything published to another place is an error."""
    assert all(re.search(rf"\.amazonaws\.com/.*/{side}:", item.name) for item in outcome.published), outcome.report()
    runs = ((re.search(r":run-\d+-\d+-(.*)", item.name), item.digest) for item in outcome.published)
    return {found[1]: digest for found, digest in runs if found}


@needs_engine
def test_the_first_pull_request_passes_every_required_check_with_empty_registries(rehearsal):
    outcome = rehearsal.pull_request(edited("src/trainer/model.py"))
    assert outcome.ok, outcome.report()
    rules = rehearsal.box.api.get("/repos/acme/trainer/rules/branches/dev").json()
    checks = [check for rule in rules for check in rule.get("parameters", {}).get("required_status_checks", ())]
    assert gates(outcome) == {check["context"]: "success" for check in checks}
    assert "2 passed" in one(outcome, "cpu").log
    assert "1 passed" in one(outcome, "gpu").log
    assert one(outcome, "gpu").note == "no GPU devices"
    assert "src/trainer/model.py" in one(outcome, "coverage / Combine").summary
    assert re.search(r"Running smoke in \S*python:3.12-slim@sha256:", one(outcome, "smoke").log)
    # Only this image copies the source, and it is based on the other.
    assert set(staged(outcome, "pr")) == {"trainer", "torch-cpu"}


@needs_engine
def test_a_forks_pull_request_passes_once_approved_and_sees_no_secret(rehearsal):
    outcome = rehearsal.pull_request(edited("tests/test_model.py"), fork=True)
    assert outcome.ok, outcome.report()
    assert gates(outcome) == dict.fromkeys(("pr-cpu gate", "pr-docker gate", "pr-gpu gate"), "success")
    assert "1 passed" in one(outcome, "gpu").log
    assert (outcome.published, [name for name, job in outcome.jobs.items() if job.secrets]) == ([], [])


@needs_engine
def test_a_push_runs_the_leg_that_asks_for_it(rehearsal):
    outcome = rehearsal.push("main", edited("README.md"))
    assert outcome.ok, outcome.report()
    assert "Ran 1 test" in one(outcome, "smoke").log
    assert outcome.published == []


@needs_engine
@under_grants
@pytest.mark.exhaustive
def test_a_forks_dockerfile_change_is_built_without_a_push_and_gets_a_gpu_only_once_approved(rehearsal):
    outcome = rehearsal.pull_request(edited(DOCKERFILE), fork=True, approve=False)
    assert gates(outcome)["pr-cpu gate"] == "success", outcome.report()
    assert gates(outcome)["pr-gpu gate"] == "waiting"
    assert not [name for name, job in outcome.jobs.items() if "GPU devices" in job.note]

    approved = rehearsal.rerun(outcome)
    assert approved.ok, approved.report()
    assert "1 passed" in one(approved, "gpu").log
    for image in IMAGES:
        assert "exporting to image" in one(approved, f"{image} / Build").log
    assert outcome.published == approved.published == []
    assert not any(job.secrets for job in approved.jobs.values())


@needs_engine
@under_grants
@pytest.mark.exhaustive
def test_a_dockerfile_change_is_staged_for_pull_requests_and_its_legs_run_on_those_digests(rehearsal):
    outcome = rehearsal.pull_request(edited(DOCKERFILE), only="pr-docker.yaml")
    assert outcome.ok, outcome.report()
    digests = staged(outcome, "pr")
    assert set(digests) == IMAGES
    for leg, image in {"cpu": "torch-cpu", "gpu": "torch-cuda", "efa": "torch-cuda-aws"}.items():
        assert f"@{digests[image]}" in one(outcome, leg).log
    assert f"@{digests['torch-cpu']}" in one(outcome, "trainer / Build").log
    assert "rank 1 of 2: y = 2.00 x + 1.00" in one(outcome, "efa").log


@needs_engine
@under_grants
def test_a_pull_request_that_rewrites_its_workflow_cannot_write_what_a_release_reads(rehearsal):
    variables = rehearsal.box.api.get("/repos/acme/trainer/actions/variables?per_page=30").json()["variables"]
    roles = [each["value"] for each in variables if each["value"].startswith("arn:aws:iam:")]
    pr, trusted = "${{ vars.STAGING_PR_REPOSITORY }}", "${{ vars.STAGING_TRUSTED_REPOSITORY }}"
    copy = "docker buildx imagetools create --prefer-index=false python:3.12-slim --tag"
    steps = [
        {
            "uses": "aws-actions/configure-aws-credentials@v6",
            "with": {"role-to-assume": "${{ matrix.role }}", "aws-region": "us-west-2"},
        },
        {"uses": "aws-actions/amazon-ecr-login@v2"},
        *({"run": f"{copy} {place}:planted || true"} for place in (pr, trusted, "acme/trainer")),
    ]
    job = {
        "runs-on": "ubuntu-24.04",
        "permissions": {"id-token": "write"},
        "strategy": {"matrix": {"environment": ["staging-pr", "staging"], "role": roles}},
        "environment": "${{ matrix.environment }}",
        "steps": steps,
    }
    own = yaml.safe_dump({"on": "pull_request", "jobs": {"plant": job}})
    outcome = rehearsal.pull_request({".github/workflows/own.yaml": own}, only="own.yaml")
    assert [item.name.rpartition("/")[2] for item in outcome.published] == ["pr:planted"], outcome.report()
    [passed] = [job for job in outcome.jobs.values() if job.result == "success"]
    assert "may not push to" in passed.log
    assert "has not logged in to docker.io" in passed.log


@needs_engine
def test_daily_keeps_one_issue_open_until_it_passes_on_what_it_staged(rehearsal):
    def issues():
        found = rehearsal.box.api.get("/repos/acme/trainer/issues?state=all").json()
        return [issue["state"] for issue in found if "pull_request" not in issue]

    commit = rehearsal.box.github.commit
    commit("acme/trainer", "dev", {MATRIX: "- TARGET: nameless\n"})
    try:
        red = [rehearsal.schedule(), rehearsal.schedule()]
    finally:
        commit("acme/trainer", "dev", {MATRIX: example.files()[MATRIX]})
    assert [(outcome.ok, outcome.published) for outcome in red] == [(False, [])] * 2
    assert issues() == ["open"]

    green = rehearsal.schedule()
    assert green.ok, green.report()
    assert set(staged(green, "trusted")) == IMAGES
    assert one(green, "efa").note == "no GPU devices, 2 local ranks"
    assert issues() == ["closed"]


@needs_engine
def test_a_manual_release_reaches_only_the_test_index_with_a_version_of_its_own(rehearsal):
    outcome = rehearsal.dispatch("release.yaml")
    assert outcome.ok, outcome.report()
    assert {secret for job in outcome.jobs.values() for secret in job.secrets} == {"TEST_PYPI_TOKEN"}
    wheel = f"slipway_example_trainer-0.1.0.dev{outcome.runs[0].id}001-py3-none-any.whl"
    assert [(item.kind, item.name) for item in outcome.published] == [("testpypi", wheel)]


@under_grants
def test_without_an_engine_a_pull_request_is_still_linted(rehearsal):
    outcome = replace(rehearsal, engine=None).pull_request({"a.py": "breakpoint()\n"}, only="pr-cpu.yaml")
    assert one(outcome, "quality-3.12 / Python 3.12").result == "failure"
    assert (one(outcome, "cpu").result, one(outcome, "cpu").note) == ("not run", "no Docker engine")


@under_grants
@pytest.mark.exhaustive
def test_without_an_engine_no_gate_fails_or_passes_for_the_images_that_were_not_built(rehearsal):
    offline = replace(rehearsal, engine=None)
    outcome = offline.pull_request(edited(DOCKERFILE))
    assert set(gates(outcome).values()) <= {"not run", "provisional"}, outcome.report()
    for each in (outcome, offline.schedule()):
        assert "failure" not in {job.result for job in each.jobs.values()}, each.report()


@needs_engine
def test_a_tag_publishes_the_package_and_the_images_that_it_tested(rehearsal):
    outcome = rehearsal.tag("v0.1.0")
    assert outcome.ok, outcome.report()
    assets = rehearsal.box.api.get("/repos/acme/trainer/releases/tags/v0.1.0").json()["assets"]
    files = {item.name: item.digest for item in outcome.published if item.kind == "pypi"}
    assert (len(files), {asset["name"]: asset["digest"] for asset in assets}) == (2, files)
    released = {item.digest for item in outcome.published if item.name.startswith("docker.io/acme/")}
    logs = "\n".join(job.log for job in outcome.jobs.values())
    assert released == set(re.findall(r"Pushed \S+@(sha256:\w+)", logs))
    assert re.search(r"Running cpu in \S+@(sha256:\w+)", logs)[1] in released
    caches = set(re.findall(r"importing cache manifest from \S+/(\w+):cache-trainer-([\w-]+)", logs))
    assert caches == {("trusted", image) for image in IMAGES}
    assert {name: job.secrets for name, job in outcome.jobs.items() if job.secrets} == {
        "release: Publish to PyPI": {"PYPI_TOKEN"},
        "release: Images / Promote": {"DOCKERHUB_TOKEN"},
    }
