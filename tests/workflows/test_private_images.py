"""A leg on a private image that another repo built."""

import json

import pytest

from slipway.observe import digests
from slipway.observe.report import Report
from tests.spec.test_library import refusals
from tests.workflows.dry_run import Deployed
from tests.workflows.specs import problems, stack_of
from tests.workflows.test_when import CPU

ECR = "123456789012.dkr.ecr.us-west-2.amazonaws.com"
BASE = {"image": f"{ECR}/ml/base:2.8", "run": "pytest"}
REPO = {"visibility": "public", "teams": {"infra": "admin"}}


def granted(private, tests, **more):
    stack = stack_of(REPO | {"grants": {"secrets": "KEY"}, "images": {"private": private}} | more)
    assert problems(stack) == []
    return Deployed(stack, file=json.dumps({"tests": tests}))


def roles(walked):
    return {job.leg.name: len(job.roles) for job in walked.started if job.leg}


@pytest.mark.parametrize("occasion", ["pr", "schedule"])
def test_only_the_leg_whose_image_is_in_ecr_gets_a_role_and_that_only_pulls_it(occasion):
    tests = {"shared": BASE, "unit": CPU}
    in_the_stack, own = Deployed(stack_of({"tests": tests})), granted("ecr:ml/base", tests)
    for repo, names in ((in_the_stack, ["ml/base"]), (own, ["ml/base", "ml/base/*"])):
        assert roles(repo.walk(occasion)) == {"shared": 1, "unit": 0}
        [role] = repo.needs.roles
        assert [arn.partition("repository/")[2] for arn in role.pull_arns] == names
        assert (role.push, role.pull, role.push_arns) == ((), (), ())
        assert "pr-docker.yaml" not in repo.workflows.files


@pytest.mark.parametrize("private", [[], ["ecr:ml/other"], ["ecr"]])
def test_a_library_is_told_which_repository_to_ask_for(private):
    [found] = refusals(json.dumps({"tests": {"t": BASE}}), images={"private": private})
    assert "ask an admin for `images.private: [ecr:ml/base]`" in found


def test_a_fork_is_told_that_it_cannot_pull_it_and_its_other_legs_still_run():
    repo = granted("ecr:ml", {"shared": BASE, "keyed": BASE | {"secrets": "KEY"}, "unit": CPU}, fork_secrets=True)
    walked = repo.walk("fork")
    assert walked.legs == ["unit"]
    for gate, leg in (("pr-cpu gate", "shared"), ("pr-gpu-secrets gate", "keyed")):
        assert f"tests.{leg}.image: is in ECR, and a fork or Dependabot gets no login" in walked.failures[gate]
    assert "id-token" not in repo.files[".github/workflows/pr-gpu-secrets.yaml"]


@pytest.mark.parametrize(("login", "image"), [("ghcr", "ghcr.io/acme/base:1"), ("dockerhub", "acme/base:1")])
def test_a_repo_that_builds_no_image_can_log_in_to_a_registry(login, image):
    repo = granted(login, {"t": {"image": image, "run": "pytest"}})
    repo.look_up = lambda url: {}["private"]
    walked = repo.walk("pr")
    [job] = [job for job in walked.started if job.leg]
    [given] = job.inputs("docker/login-action")
    assert given["password"] == ("<token>" if login == "ghcr" else "<secret DOCKERHUB_READ_TOKEN of None>")
    assert (job.leg.image, "::warning" in walked.runs[0].jobs["Plan"].log) == (image, False)


@pytest.mark.parametrize(
    ("repo", "message"),
    [
        ({"images": {"private": "ecr:ci-staging"}}, "overlaps with staging"),
        ({"tests": {"t": BASE | {"image": f"{ECR}/ci-staging/prod/other/pr:a"}}}, "overlaps with staging"),
        ({"tests": {"t": BASE | {"image": f"9{ECR[1:]}/a:1"}}}, "only from ECR in the stack's own account and region"),
        ({"images": {"private": [f"ecr:team-{n}" for n in range(70)]}}, "than an IAM policy has room for"),
        ({"images": {"private": "ghcr", "dockerfile": "a"}}, "is required"),
        ({"images": {}}, "is required"),
        (
            {"tests": {"t": BASE | {"image": f"9{ECR[1:]}/a:1", "before": [{"run": "ls"}]}}},
            "only from ECR in the stack's",
        ),
    ],
)
def test_a_login_that_cannot_work_or_opens_too_much_is_refused(repo, message):
    [problem] = problems(stack_of(repo))
    assert message in problem.message


def observed(monkeypatch, repo):
    def not_found(name, opts):
        raise Exception("rpc error: 401 Unauthorized")

    monkeypatch.setattr(digests.docker, "get_registry_image", not_found)
    report = Report()
    assert digests.pin_outside_images(stack_of(repo), None, report) == {}
    return [problem.message for problem in report.problems], report.warnings


def test_an_update_takes_an_image_that_it_cannot_see_only_if_legs_have_a_login_for_it(monkeypatch):
    tests = {"t": {"image": "ghcr.io/acme/base:1", "run": "x"}}
    [refusal], _ = observed(monkeypatch, {"tests": tests})
    assert "If it is private, name its registry in images.private" in refusal
    refused, [warning] = observed(monkeypatch, {"tests": tests, "images": {"private": "ghcr"}})
    assert (refused, "taken to be private" in warning) == ([], True)
    assert observed(monkeypatch, {"tests": {"t": BASE}}) == ([], [])


@pytest.mark.parametrize("digest", ["", f"@sha256:{'1' * 64}"])
def test_a_private_image_that_builds_a_release_must_be_named_by_digest(monkeypatch, digest):
    wheels = BASE | {"image": BASE["image"] + digest}
    refused, _ = observed(monkeypatch, {"release": {"packages": {"lib": {"wheels": wheels}}}})
    assert ["Add its digest" in each for each in refused] == ([] if digest else [True])
