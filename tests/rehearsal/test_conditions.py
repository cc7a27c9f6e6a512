"""Each condition of a leg, firing and quiet, with the generated workflows' real steps on a tiny repo."""

import re

import pytest

from slipway.workflows import files_of
from tests.rehearsal.small import REPO, job, small_repo, workflow
from tests.workflows.specs import stack_of

pytestmark = pytest.mark.slow

LEG = {"python": "3.12", "runner": "big", "run": "! grep -r broken src"}
SPEC = {
    "skip_drafts": True,
    "merge_queue": True,
    "tests": {
        "gpu": LEG | {"paths": ["src/**", "!**.md"], "when": ["pr", "push"]},
        "soak": LEG | {"label": "run-soak", "required": False, "run": "false", "after": "gpu"},
        "long": LEG | {"when": "merge-queue"},
        "nightly": LEG | {"matrix": {"n": ["1", "2"]}, "when": "daily", "required": False},
        "weekly": LEG | {"when": "daily", "cron": "0 3 * * 0"},
    },
    "jobs": {"docs": {"uses": ".github/workflows/docs.yaml", "when": "push"}},
}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    rehearsal = small_repo(module_sandbox)
    own = {".github/workflows/docs.yaml": workflow({"workflow_call": None}, build=job("true")), "src/a.py": "\n"}
    rehearsal.box.github.commit(REPO, "main", files_of(stack_of(SPEC), "lib") | own)
    return rehearsal


def legs(outcome):
    """The result of each leg that started."""
    named = ((re.search(r"([\w-]+)\)? / Test$", name), job.result) for name, job in outcome.jobs.items())
    return {name[1]: result for name, result in named if name and result != "skipped"}


def gate(outcome):
    return outcome.jobs["pr-gpu: pr-gpu gate"]


def number(outcome):
    return outcome.runs[0].event.payload["pull_request"]["number"]


def test_a_draft_is_tested_once_it_is_ready_and_no_label_turns_its_red_gate_green(rehearsal):
    draft = rehearsal.pull_request({"src/a.py": "broken\n"}, draft=True, only="pr-gpu.yaml")
    assert (draft.ok, legs(draft)) == (True, {}), draft.report()
    assert "because the pull request is a draft" in draft.jobs["pr-gpu: pr-gpu gate (draft)"].summary

    ready = rehearsal.mark_ready(number(draft))
    assert (legs(ready), gate(ready).result) == ({"gpu": "failure"}, "failure"), ready.report()

    labelled = rehearsal.label(number(draft), "bug")
    assert (legs(labelled), gate(labelled).result) == ({}, "failure"), labelled.report()
    assert "This commit has failed already" in labelled.jobs["pr-gpu: Plan"].log


@pytest.mark.exhaustive
def test_a_docs_change_starts_nothing_until_a_label_asks_for_an_optional_leg(rehearsal):
    docs = rehearsal.pull_request({"src/README.md": "Text\n"}, only="pr-gpu.yaml")
    assert (docs.ok, legs(docs)) == (True, {}), docs.report()
    assert "because no changed file matches its paths: `test-gpu`" in gate(docs).summary

    unrelated = rehearsal.label(number(docs), "bug")
    assert "this commit has passed already" in gate(unrelated).summary, unrelated.report()

    soaked = rehearsal.label(number(docs), "run-soak")
    assert (legs(soaked), gate(soaked).result) == ({"soak": "failure"}, "success"), soaked.report()


@pytest.mark.exhaustive
def test_the_merge_queue_and_a_push_run_their_legs_and_jobs(rehearsal):
    queued = rehearsal.merge_group({"README.md": "Text\n"}, only="pr-gpu.yaml")
    assert (queued.ok, legs(queued)) == (True, {"long": "success"}), queued.report()
    for path, expected in (("src/b.py", {"gpu": "success"}), ("README.md", {})):
        pushed = rehearsal.push("main", {path: "Text\n"})
        assert (pushed.ok, legs(pushed)) == (True, expected), pushed.report()
        assert pushed.jobs["push: docs / build"].result == "success"


@pytest.mark.exhaustive
def test_each_schedule_and_a_manual_choice_run_their_own_legs(rehearsal):
    assert list(legs(rehearsal.schedule())) == ["nightly-1", "nightly-2"]
    assert list(legs(rehearsal.schedule(cron="0 3 * * 0"))) == ["weekly"]
    chosen = rehearsal.dispatch("daily.yaml", inputs={"legs": "nightly-2"})
    assert (chosen.ok, legs(chosen)) == (True, {"nightly-2": "success"}), chosen.report()
