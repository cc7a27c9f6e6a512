"""Nothing outgrows a limit of GitHub's or Linux's, or `check` or the plan says so first."""

import contextlib
import cProfile
import json

import pytest
import yaml

from slipway.ci.plan import limits as of_a_run
from slipway.doctor.offline import check_project
from slipway.spec.problems import SpecError
from slipway.workflows import derive_repo, problems_of
from tests.spec.projects import HEAD, write
from tests.workflows.dry_run import OWNERS, Deployed, with_grants
from tests.workflows.specs import FULL, problems, stack_of

CPU = {"python": "3.12", "run": "pytest"}
WAVES = {f"target{number + 1}": f"target{number}" for number in range(5)}
SECRETS = [f"A_SECRET_OF_THE_LEGS_{number}" for number in range(99)]


def limits(repo):
    stack = stack_of(repo)
    return [problem.message for problem in (*problems(stack), *problems_of(stack))]


def many(leg, count=256):
    return {f"leg-{number}": leg for number in range(count)}


def chain(count):
    return {f"leg-{n}": CPU | {"after": [f"leg-{n - 1}"] if n else []} for n in range(count)}


def check(folder, repo):
    return check_project(write(folder, prod=HEAD + yaml.safe_dump({"repos": {"lib": repo}})), None)


def first_job(repo, occasion, file):
    """The Plan job of a run that is cancelled after it, so that the walk is short."""

    def ending(job):
        job.run.cancelled = True
        return "success"

    (run,) = repo.walk(occasion, only=file, ending=ending).runs
    return run.jobs["Plan"]


@pytest.mark.slow
@pytest.mark.parametrize("owner", OWNERS)
def test_256_long_legs_and_99_secrets_stay_within_every_limit(owner):
    leg = {"image": "base-cpu", "run": "pytest ${{ x }} " + "-v " * 200}
    tests = {f"leg-{number}": leg | {"secrets": [SECRETS[number % 99]]} for number in range(256)}
    stack = stack_of({"images": {"matrix": "m.yaml", "after": {"app": "base"}}, "tests": tests})
    repo = Deployed(stack, owner=owner)
    assert (problems(repo.stack), problems_of(repo.stack), len(repo.needs.secrets)) == ([], [], 99)
    plan = first_job(repo, "schedule", "daily.yaml")
    assert plan.result == "success"
    assert 0 < sum(len(value.encode("utf-16")) for value in plan.outputs.values()) < 1_000_000


@pytest.mark.slow
def test_what_a_repo_gets_is_the_same_among_500():
    alone = with_grants(stack_of(FULL))[0]
    among = alone.model_copy(update={"repos": {f"lib-{n}": alone.repos["lib"] for n in range(499)} | alone.repos})
    assert derive_repo(among, "lib") == derive_repo(alone, "lib")
    assert problems_of(among) == []


@pytest.mark.slow
def test_the_count_of_a_runs_jobs_is_never_too_low(monkeypatch):
    repo = Deployed(
        stack_of(FULL | {"tests": FULL["tests"] | chain(4) | {"wide": CPU | {"matrix": {"n": list("abcdefgh")}}}})
    )
    (run,) = repo.walk("schedule").runs
    # Each call of a workflow counts as a job too.
    jobs = {
        " / ".join(parts[:end])
        for name in run.jobs
        for parts in [name.split(" / ")]
        for end in range(1, len(parts) + 1)
    }
    monkeypatch.setattr(of_a_run, "MOST_JOBS", len(jobs) - 1)
    assert "A run of daily would have about" in repo.walk("schedule").failures["Plan"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repo", "message"),
    [
        ({"tests": chain(200)}, "GitHub allows 1,000"),
        ({"tests": chain(70) | {"optional": CPU | {"required": False}}, "quality": {}}, "GitHub would load"),
        ({"grants": {"pools": {"gpu": {}}}, "images": {"matrix": "m.yaml", "after": WAVES}}, "GitHub would load"),
        ({"tests": many(CPU | {"secrets": SECRETS, "when": "pr"}, 40)}, "1 MB for a job's outputs"),
        ({"tests": {"a": CPU | {"secrets": [name * 3 for name in SECRETS]}}}, "21,000 characters"),
        ({"tests": {"a": CPU}, "setup": ["${{ " + "x" * 21_000]}, "21,000 characters"),
        ({"tests": {"a": CPU}, "setup": ["${{" * 1200]}, "21,000 characters"),
        ({"tests": {"a": CPU}, "setup": ["x" * 130_000]}, "128 KiB"),
        ({"tests": {"a": CPU}, "setup": ["x" * 100_000] * 6}, "500 KB"),
        ({"tests": {"a": CPU | {"run": "é" * 65_000}}}, "128 KiB"),
        ({"tests": {"a": CPU | {"run": "x" * 70_000, "env": {"A": "x" * 70_000}}}}, "128 KiB"),
        ({"quality": {"run": "x" * 130_000}}, "128 KiB"),
        ({"tests": {"a": CPU}, "jobs": {"j": {"uses": ".github/workflows/coverage.yaml"}}}, "Slipway writes"),
    ],
    ids=[
        "jobs",
        "loaded",
        "waves",
        "outputs",
        "secrets",
        "expression",
        "escapes",
        "value",
        "file",
        "command",
        "env",
        "lint",
        "own-file",
    ],
)
def test_check_refuses_what_could_not_start(repo, message):
    found = limits(repo)
    assert found
    assert all(message in each for each in found), found


def test_a_legs_command_is_in_no_workflow_and_need_not_fit_an_expression():
    assert limits({"tests": {"a": CPU | {"run": "${{ " + "x" * 100_000}}}) == []


@pytest.mark.parametrize(
    ("repo", "message"),
    [
        ({"tests": {"a": CPU | {"run": "x" * 130_000}}}, r"7: repos.lib.tests.a.run: makes a script of 130,000 bytes"),
        (
            {"tests": {"a": CPU}, "setup": ["x" * 130_000]},
            r"3: repos.lib: a value in the job test of .*pytest-cpu.yaml",
        ),
    ],
    ids=["command", "workflow"],
)
def test_check_reports_it_at_its_line(tmp_path, repo, message):
    with pytest.raises(SpecError, match=f"prod.yaml:{message}"):
        check(tmp_path, repo)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tests", "images", "message"),
    [
        (many(CPU), 240, "GitHub allows 1,000"),
        (many(CPU | {"secrets": SECRETS}, 40), 1, "1 MB for a job's outputs"),
    ],
    ids=["jobs", "outputs"],
)
def test_under_grants_the_plan_refuses_a_run_that_is_too_large_and_starts_nothing(tests, images, message):
    config = json.dumps([{"IMAGE_NAME": f"image-{n}", "TARGET": "a", "TAGS": []} for n in range(images)])
    repo = Deployed(stack_of({"images": {"matrix": "m.yaml"}, "tests": tests}), config=config, owner="grants")
    assert problems_of(repo.stack) == []
    walked = repo.walk("schedule")
    assert (walked.legs, walked.built, message in walked.failures["Plan"]) == ([], [], True)


@pytest.mark.slow
def test_check_does_linear_work_on_a_chain(tmp_path):
    def calls(count):
        with cProfile.Profile() as profile, contextlib.suppress(SpecError):
            check(tmp_path, {"tests": chain(count)})
        return sum(entry.callcount for entry in profile.getstats())

    calls(1)  # What is done only once.
    short, longer, longest = map(calls, (64, 96, 128))
    assert 0 < longest - longer < 1.1 * (longer - short)
