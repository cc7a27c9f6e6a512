"""When `daily` publishes a nightly, what it waits for, and what it can reach."""

import subprocess
from functools import cache

import pytest
import yaml

from slipway.ci.plan.runs import title
from slipway.ci.tasks import Task
from slipway.controller.model.trust import NIGHTLY_WORKFLOW
from slipway.sandbox.toolchain import tool
from slipway.setup.by_hand import steps_by_hand
from slipway.workflows.requirements import Environment
from tests.judges import workflow_errors
from tests.workflows import dry_run
from tests.workflows.dry_run import EVENTS, OWNERS, Deployed, failing
from tests.workflows.package_specs import PACKAGES
from tests.workflows.specs import own_workflows, problems, stack_of
from tests.workflows.test_linters import ZIZMOR

pytestmark = pytest.mark.slow

UPLOAD = "pypa/gh-action-pypi-publish"
LEG = {"image": "python:3.12", "run": "pytest"}
REPO = {
    "visibility": "public",
    "teams": {"infra": "admin"},
    "quality": {},
    "daily": {"on_push": True},
    "tests": {
        "unit": LEG | {"cache": ["~/.cache"]},
        "soak": LEG | {"when": "daily"},
        "weekly": LEG | {"when": "daily", "cron": "0 3 * * 0"},
        "flaky": LEG | {"when": "daily", "required": False},
        "gpu": LEG | {"when": "release", "pool": "gpu"},
    },
    "jobs": {
        "docs": {"uses": ".github/workflows/docs.yaml", "when": "daily"},
        "tell": {"uses": ".github/workflows/docs.yaml", "when": "released"},
    },
}


@cache
def deployed(owner="tests", production=True, several=False, **release):
    release = {"pypi": "token", "nightly": "pypi", "packages": PACKAGES if several else {}} | release
    return Deployed(stack_of(REPO | {"release": release}, production=production), owner=owner)


@pytest.fixture(autouse=True)
def a_new_commit(monkeypatch):
    monkeypatch.setitem(dry_run._MADE_UP, "new", "true")


def daily(repo, occasion="schedule", **more):
    return repo.walk(occasion, only="daily.yaml", **more)


def publishing(walked):
    return [job.key for job in walked.started if job.inputs(UPLOAD) or job.key == "nightly-out"]


@pytest.mark.parametrize("more", [{}, {"nightly": "github"}, {"several": True, "pypi": "trusted"}], ids=str)
def test_githubs_own_parser_and_the_linters_take_the_workflows(tmp_path, more):
    repo = deployed(**more)
    files = repo.files | own_workflows(repo.repo)
    assert not workflow_errors(files)
    for path, text in (files | {".git/HEAD": ""}).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    for argv in ([tool("actionlint"), "-shellcheck", "", "-pyflakes", ""], [*ZIZMOR, "."]):
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("owner", OWNERS)
def test_it_follows_every_daily_job_and_runs_a_releases_legs_on_the_wheels_without_a_cache(owner):
    walked = daily(deployed(owner))
    assert (walked.failures, publishing(walked)) == ({}, ["upload", "nightly-out"])
    legs = [(leg.name, leg.wheel, bool(leg.cache and leg.keeps_cache)) for leg in walked.definitions]
    assert [leg.cache for leg in walked.definitions if leg.name == "unit"] == [["~/.cache"]] * 2
    assert set(legs[:3]) == {("unit", False, True), ("soak", False, False), ("flaky", False, False)}
    assert set(legs[3:]) == {("unit", True, False), ("gpu", True, False)}
    assert walked.envs("lint")
    assert not [name for name in walked.checks if "tell" in name]
    for job in (job for job in walked.started if job.key in publishing(walked)):
        assert [step["env"]["BUILT"] for step in job.steps if "BUILT" in step.get("env", {})] == ["<built>"]


def test_a_failure_of_any_required_job_publishes_nothing_and_reaches_the_issue():
    repo = deployed(several=True)
    started = daily(repo).started
    before = started[: next(number for number, job in enumerate(started) if job.inputs(UPLOAD))]
    assert {"new", "build", "collect"} <= {job.key for job in before}
    for each in (job for job in before if not job.leg or job.leg.required):
        walked = daily(repo, ending=lambda job, each=each: "failure" if job.name == each.name else "success")
        assert publishing(walked) == [], each.name
        assert '"failure"' in walked.envs("daily-issue")[0]["NEEDS"]
    assert publishing(daily(repo, ending=failing("flaky")))


def test_a_day_with_no_change_starts_no_build_and_no_leg_of_a_release(monkeypatch):
    monkeypatch.setitem(dry_run._MADE_UP, "new", "")
    walked = daily(deployed(several=True))
    assert (walked.failures, publishing(walked), walked.legs) == ({}, [], ["flaky", "soak", "unit"])


def test_nothing_but_the_default_schedule_gets_that_far():
    repo = deployed()
    walks = [repo.walk(occasion) for occasion in EVENTS if occasion != "schedule"]
    walks += [daily(repo, "manual", inputs=inputs) for inputs in ({"legs": "unit"}, {"env": "SEED=1"})]
    walks += [daily(repo, payload={"schedule": "0 3 * * 0"}), daily(repo, owner="eve")]
    for job in (job for walked in walks for job in walked.started):
        assert job.key != "new"
        assert job.environment != "pypi-nightly"


@pytest.mark.parametrize(("production", "host", "token"), [(True, "upload", "PYPI"), (False, "test", "TEST_PYPI")])
def test_only_the_upload_has_a_token_in_an_environment_of_the_default_branch(production, host, token):
    repo = deployed(production=production)
    (upload,) = [job for job in daily(repo).started if job.secrets or job.environment]
    assert repo.environments[upload.environment] == Environment("pypi-nightly", ("main",))
    assert (upload.secrets, upload.unseen) == ({f"{token}_TOKEN"}, [])
    assert upload.inputs(UPLOAD)[0]["repository-url"] == f"https://{host}.pypi.org/legacy/"
    assert upload.steps[-2]["run"] == "slipway-ci nightly check"
    assert not upload.inputs("actions/checkout")


def test_each_wheel_goes_where_a_release_would_send_it_or_all_go_to_github():
    def writers(walked):
        return [job.key for job in walked.started if job.permissions.get("contents") == "write"]

    walked = daily(deployed(several=True))
    assert publishing(walked) == ["upload-lib", "upload-lib-lite", "upload-lib-cpu", "nightly-out"]
    assert (writers(walked), writers(daily(deployed()))) == (["nightly-out"], [])
    repo = deployed(several=True, nightly="github")
    walked = daily(repo)
    assert publishing(walked) == writers(walked) == ["nightly-out"]
    assert "pypi-nightly" not in repo.environments


def test_setup_names_the_trusted_publisher_that_the_upload_is():
    repo = deployed(pypi="trusted")
    (upload,) = [job for job in daily(repo).started if job.permissions.get("id-token") == "write"]
    publisher = f"(acme/lib, workflow {upload.file}, environment {upload.environment}): https://pypi.org/"
    assert upload.file == upload.run.file
    assert publisher in "".join(steps_by_hand(repo.stack))


def test_the_controller_knows_the_workflow_by_its_name():
    assert f"uses: ./{NIGHTLY_WORKFLOW}" in deployed().files[".github/workflows/daily.yaml"]


def test_a_repo_with_no_legs_gets_a_schedule_for_it():
    assert publishing(daily(Deployed(stack_of({"release": {"nightly": "github"}})))) == ["nightly-out"]


ON_GITHUB = {"python": "3.12", "run": "make", "to": "github"}


@pytest.mark.parametrize(
    ("release", "message"),
    [
        ({"nightly": "pypi"}, "needs a login for PyPI"),
        ({"nightly": "github", "packages": {"a": {"wheels": False}}}, "every package has `wheels: false`"),
        ({"nightly": "pypi", "pypi": "token", "packages": {"a": {"wheels": ON_GITHUB}}}, "Say nightly: github"),
    ],
)
def test_a_nightly_that_cannot_work_is_refused(release, message):
    (problem,) = problems(stack_of({"release": release}))
    assert (problem.path[2:], message in problem.message) == (("release", "nightly"), True)


def test_githubs_cut_of_a_jobs_name_leaves_the_tasks_id_in_every_pipeline():
    more = {"images": {"matrix": "m.yaml"}, "release": {"pypi": "token", "nightly": "pypi", "images": True}}
    files = Deployed(stack_of(REPO | more), owner="grants").files
    workflows = {f"./{path}": yaml.safe_load(text) for path, text in files.items() if "/workflows/" in path}

    def callers_of_tasks(path):
        for job in workflows[path]["jobs"].values():
            if job.get("uses") in workflows and "inputs.stage" in str(job.get("strategy")):
                yield job["name"]
            elif job.get("uses") in workflows:
                yield from (f"{job['name']} / {rest}" for rest in callers_of_tasks(job["uses"]))

    longest = max((name for path in workflows for name in callers_of_tasks(path)), key=len)
    assert longest.startswith("Nightly")
    assert len(f"{longest} ({title(Task('leg', 'x' * 64, '0123abcd'))}) / ...") <= 100


def test_a_pool_leg_with_the_longest_name_does_not_fail_the_nightly():
    tests = {"g" * 40: LEG | {"pool": "gpu"}}
    walked = daily(Deployed(stack_of({"tests": tests, "release": {"pypi": "token", "nightly": "pypi"}})))
    assert (walked.failures, publishing(walked)) == ({}, ["upload", "nightly-out"])
