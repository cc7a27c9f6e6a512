"""The generated workflows of a leg that needs no image: its cache, its artifacts, and how its failure is reported."""

from dataclasses import replace

import pytest

from tests.rehearsal.small import API, REPO, small_repo, with_workflows

pytestmark = pytest.mark.slow

COMMAND = """\
echo "cached: $(cat data/commits || true)"; echo "$SLIPWAY_EVENT" >> data/commits
mkdir out; echo "$SLIPWAY_PR" > out/number
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q
"""
PASSING, FAILING = "def test_sum():\n    assert 1 + 1 == 2\n", "def test_sum():\n    assert 1 + 1 == 3\n"


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    leg = {"python": "3.12", "run": COMMAND, "cache": ["./data"], "artifacts": ["out/"], "when": ["pr", "daily"]}
    return with_workflows(small_repo(module_sandbox), {"tests": {"unit": leg}}, {"test_a.py": PASSING})


def open_issues(rehearsal):
    return [issue for issue in rehearsal.box.api.get(f"{API}/issues").json() if "pull_request" not in issue]


def test_a_cancelled_daily_run_opens_the_issue_and_a_red_one_names_its_test_there(rehearsal):
    cancelled = replace(rehearsal, cancel_at="unit").schedule()
    assert cancelled.unskipped["daily: unit"].result == "cancelled"
    [issue] = open_issues(rehearsal)
    assert "`unit` was cancelled" in issue["body"]

    rehearsal.box.github.commit(REPO, "main", {"test_a.py": FAILING})
    red = rehearsal.schedule()
    rehearsal.box.github.commit(REPO, "main", {"test_a.py": PASSING})
    [issue] = open_issues(rehearsal)
    assert "**New:** `test_a.py::test_sum` in `unit`" in issue["body"], red.report()


def test_a_pull_request_reads_the_default_branchs_cache_and_explains_its_failure(rehearsal):
    assert rehearsal.schedule().ok
    assert open_issues(rehearsal) == []
    red = rehearsal.pull_request({"test_a.py": FAILING})
    leg, gate = red.unskipped["pr-cpu: unit"], red.jobs["pr-cpu: pr-cpu gate"]
    assert "cached: schedule\n" in leg.log, red.report()
    assert (
        leg.note == 'at "Run the leg": assert (1 + 1) == 3 | The leg unit failed with status 1, at test_a.py::test_sum.'
    )
    assert leg.annotations[0].properties == {"file": "test_a.py", "line": "2", "title": "unit: test_a.py::test_sum"}
    assert gate.result == "failure"
    assert "| `unit` | ❌ failed | 0 | 1 | 0 |" in gate.summary
    assert "assert (1 + 1) == 3" in gate.summary
    [kept] = (rehearsal.box.folder / "rehearsals" / str(red.runs[0].id)).rglob("artifacts-unit/number")
    assert kept.read_text() == f"{red.runs[0].event.payload['number']}\n"
