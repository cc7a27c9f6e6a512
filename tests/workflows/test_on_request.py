"""Any leg runs on request, on any branch, with more variables, and such a run publishes and reports nothing."""

import pytest

from slipway.rehearsal.event import Event
from tests.workflows.dry_run import EVENTS, OWNERS, Deployed
from tests.workflows.specs import DOCKER_HUB, FULL, SELECTIVE, stack_of
from tests.workflows.test_when import CPU, GPU, selective


def request(repo, ref="refs/heads/main", **inputs):
    return repo.walk(Event("workflow_dispatch", ref, "tip", "ann", inputs=inputs), only="daily.yaml")


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("ref", ["refs/heads/main", "refs/heads/topic", "refs/tags/old"])
@pytest.mark.parametrize("leg", ["gpu", "hub", "soak", "weekly", "rocm"])
def test_any_leg_runs_on_any_ref_whatever_its_conditions(owner, ref, leg):
    walked = request(selective(owner), ref, legs=leg)
    assert (walked.legs, walked.failures, walked.envs("daily-issue")) == ([leg], {}, [])
    assert walked.built == ([] if leg == "rocm" else [SELECTIVE["tests"][leg]["image"]])


@pytest.mark.parametrize("staging", [{}, DOCKER_HUB])
def test_an_unprotected_branch_stages_its_images_as_a_pull_request_does(staging):
    repo = Deployed(stack_of(FULL, staging=staging))
    for branch, environment in (("topic", "staging-pr"), ("release/1.2", "staging")):
        walked = request(repo, f"refs/heads/{branch}", legs="unit")
        assert ([job.environment for job in walked.started if job.image], walked.failures) == ([environment], {})


@pytest.mark.parametrize("owner", OWNERS)
def test_a_manual_leg_runs_on_no_event(owner):
    repo = Deployed(stack_of({"tests": {"unit": CPU, "bench": GPU | {"when": "manual"}}, "release": {}}), owner=owner)
    assert {name for occasion in EVENTS for name in repo.walk(occasion).legs} == {"unit"}
    assert request(repo, legs="bench").legs == ["bench"]


def test_with_nothing_daily_there_is_no_schedule_and_a_run_must_name_its_legs():
    repo = Deployed(stack_of(FULL | {"tests": {"unit": FULL["tests"]["unit"] | {"when": "pr"}}}))
    assert list(repo.workflows["daily.yaml"]["on"]) == ["workflow_dispatch"]
    assert request(repo).failures == {"Plan": "No leg is daily, so name those to run in `legs`. Choose from: unit."}
    assert request(repo, legs="unit").built == ["base-cpu"]


def test_variables_need_a_leg_to_go_to():
    jobs = {"docs": {"uses": ".github/workflows/docs.yaml", "when": "daily"}}
    repo = Deployed(stack_of({"tests": {"unit": CPU | {"when": "pr"}}, "jobs": jobs}))
    assert request(repo).failures == {}
    assert "No leg is daily" in request(repo, env="A=1").failures["Plan"]


def test_variables_replace_the_legs_own_and_stay_text():
    repo = Deployed(stack_of({"tests": {"unit": CPU | {"env": {"SEED": "1", "KEEP": "a"}}}}))
    typed = """SEED=2 ARGS="-k 'a or b'" \n EMPTY= WIN=C:\\data#1 RAW='$(x)${{a}}=b'"""
    [leg] = request(repo, legs="unit", env=typed).definitions
    more = {"ARGS": "-k 'a or b'", "EMPTY": "", "WIN": "C:\\data#1", "RAW": "$(x)${{a}}=b"}
    assert leg.env == {"SEED": "2", "KEEP": "a", **more}


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("ARGS=-k slow", '`env` has "slow" where NAME=VALUE should be. Quote a value with spaces'),
        ("1A=b", '`env` has "1A" where NAME=VALUE should be'),
        ("A='b", "a quote that does not end"),
        ("HF_TOKEN=abc", "cannot set the secret HF_TOKEN"),
    ],
)
def test_variables_that_cannot_be_meant_start_nothing(typed, message):
    walked = request(selective(), legs="gpu", env=typed)
    assert (walked.legs, message in walked.failures["Plan"]) == ([], True)


def test_a_pass_with_other_variables_neither_publishes_nor_closes_the_issue():
    images = FULL["images"] | {"publish": {"daily": "nightly-{name}"}}
    repo = Deployed(stack_of(FULL | {"images": images}))
    plain, varied = request(repo), request(repo, env="PYTEST_ADDOPTS=--co")
    assert plain.legs == varied.legs != []
    assert [(bool(each.envs("publish")), bool(each.envs("daily-issue"))) for each in (plain, varied)] == [
        (True, True),
        (False, False),
    ]
