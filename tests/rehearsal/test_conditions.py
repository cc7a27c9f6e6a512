"""Each condition of a leg, firing and quiet, with the generated workflows' real steps on a tiny repo."""

import pytest

from tests.rehearsal.small import API, job, small_repo, with_workflows, workflow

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
QUEUE = {
    "grouping_strategy": "ALLGREEN",
    "merge_method": "SQUASH",
    "check_response_timeout_minutes": 60,
    **dict.fromkeys(("max_entries_to_build", "max_entries_to_merge", "min_entries_to_merge"), 1),
    "min_entries_to_merge_wait_minutes": 1,
}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    own = {".github/workflows/docs.yaml": workflow({"workflow_call": None}, build=job("true")), "src/a.py": "\n"}
    rehearsal = with_workflows(small_repo(module_sandbox), SPEC, own)
    conditions = {"ref_name": {"include": ["refs/heads/main"], "exclude": []}}
    rules = [{"type": "merge_queue", "parameters": QUEUE}]
    ruleset = {"name": "Queue", "target": "branch", "enforcement": "active", "conditions": conditions, "rules": rules}
    rehearsal.box.api.post(f"{API}/rulesets", json=ruleset).raise_for_status()
    return rehearsal


def legs(outcome):
    """The result of each leg that started."""
    named = {name.partition(": ")[2]: job.result for name, job in outcome.unskipped.items()}
    return {name: result for name, result in named.items() if name.partition("-")[0] in SPEC["tests"]}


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

    assert ready.unskipped["pr-gpu: gpu"].note.startswith('at "Run the leg": src/a.py:broken | ')

    labelled = rehearsal.label(number(draft), "bug")
    assert (legs(labelled), gate(labelled).result) == ({}, "failure"), labelled.report()
    assert "gpu has failed already" in labelled.jobs["pr-gpu: Plan"].log


@pytest.mark.exhaustive
def test_a_docs_change_starts_nothing_until_a_label_asks_for_an_optional_leg(rehearsal):
    docs = rehearsal.pull_request({"src/README.md": "Text\n"}, only="pr-gpu.yaml")
    assert (docs.ok, legs(docs)) == (True, {}), docs.report()
    assert "because no changed file matches its paths: `gpu`" in gate(docs).summary

    unrelated = rehearsal.label(number(docs), "bug")
    assert (unrelated.ok, legs(unrelated)) == (True, {}), unrelated.report()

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
