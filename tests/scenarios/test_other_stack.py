"""What the example does not choose: not production, staging on Docker Hub, trusted publishing, fork secrets."""

import hashlib
import re

import pytest

from tests.rehearsal.fixtures import deployed, needs_engine
from tests.scenarios.library import commit, digest, failed, names, production_images

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, needs_engine]

AWKWARD = 'it\'s "${{ github.sha }}" $(false) `false`\n# é'
PRINT_HASHES = (
    "python -c \"import hashlib, os; [print(n, hashlib.sha256(os.environ.get(n, '').encode()).hexdigest()) "
    "for n in ('HF_TOKEN', 'TEXT')]\""
)
REPO = {
    "quality": None,
    "images": {"after": None},
    "fork_secrets": True,
    "coverage": {"floor": 100},
    "release": {"pypi": "trusted"},
    "tests": {
        "cpu": {"when": ["pr", "release"]},
        "gpu": {
            "image": "python:3.12-slim",
            "run": f"cat README.md; {PRINT_HASHES}",
            "env": {"TEXT": AWKWARD},
            "secrets": ["HF_TOKEN"],
            "when": ["pr"],
        },
        "efa": None,
        "smoke": None,
    },
}
STACK = {
    "extends": "example.yaml",
    "production": False,
    "staging": {"registry": "dockerhub", "name": "acme/ci-staging"},
    "runners": {"pools": {"efa": None}},
    "repos": {"trainer": REPO},
}
MATRIX = "- {IMAGE_NAME: torch-cpu, TARGET: pytorch_stage, TAGS: [acme/pytorch:cpu]}\n"
PROMOTED = "docker.io/acme/ci-staging:release-acme-pytorch-cpu"


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    rehearsal = deployed(module_sandbox, STACK)
    commit(rehearsal, {"docker/build_matrix.yaml": MATRIX})
    return rehearsal


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_a_forks_leg_gets_its_secret_only_once_approved_and_tests_the_forks_commit(rehearsal):
    change = {"README.md": "The fork's own words", ".github/slipway.lock": "The settings of an old branch"}
    waiting = rehearsal.pull_request(change, fork=True, approve=False, only="pr-gpu-secrets.yaml")
    started = {name: job.result for name, job in waiting.unskipped.items() if job.result != "waiting"}
    assert started == {"pr-gpu-secrets: Plan": "success"}, waiting.report()

    approved = rehearsal.rerun(waiting)
    assert approved.ok, approved.report()
    log = approved.unskipped["pr-gpu-secrets: gpu"].log
    secret = rehearsal.box.setting("HF_TOKEN")
    assert "The fork's own words" in log
    assert f"HF_TOKEN {sha256(secret)}" in log
    assert f"TEXT {sha256(AWKWARD)}" in log
    assert secret not in log


def test_a_merge_queue_gets_every_gate_and_coverage_under_the_floor_fails_one(rehearsal):
    outcome = rehearsal.merge_group({"src/trainer/untested.py": "def f():\n    return 1\n"})
    gates = {name.partition(": ")[2]: job.result for name, job in outcome.jobs.items() if name.endswith(" gate")}
    passing = dict.fromkeys(("pr-gpu gate", "pr-gpu-secrets gate", "pr-docker gate"), "success")
    assert gates == {"pr-cpu gate": "failure", **passing}, outcome.report()
    coverage = outcome.unskipped["pr-cpu: coverage / Combine"]
    assert "under the floor of 100%" in coverage.log
    assert "src/trainer/untested.py" in coverage.summary


def test_a_tag_reaches_only_test_pypi_and_the_stacks_own_registry(rehearsal):
    outcome = rehearsal.tag("v0.1.0")
    assert outcome.ok, outcome.report()
    assert (len(names(outcome, "testpypi")), names(outcome, "pypi"), production_images(outcome)) == (2, [], [])
    (tested,) = re.findall(r"Running cpu in \S+@(sha256:\w+)", "".join(job.log for job in outcome.jobs.values()))
    assert digest(rehearsal, PROMOTED) == tested
    assert not [name for name in names(outcome, "image") if ":cache-" in name]


def test_only_an_admin_releases_images_by_hand(rehearsal):
    refused = rehearsal.dispatch("release-docker.yaml", actor="ml-eng-member")
    assert "Only an admin" in failed(refused)["release-docker: Plan"]
    assert refused.published == []

    commit(rehearsal, {"docker/build_matrix.yaml": MATRIX.replace("}", ", CUDA_VERSION: 13.0}")})
    outcome = rehearsal.dispatch("release-docker.yaml")
    assert outcome.ok, outcome.report()
    assert PROMOTED in names(outcome, "image")
