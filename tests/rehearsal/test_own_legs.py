"""A library under `grants` changes its own legs in a pull request, with no deployment."""

import re

import pytest

from tests.rehearsal.small import small_repo, with_workflows

pytestmark = pytest.mark.slow

PATH = ".github/slipway.yaml"
LEGS = """\
coverage: {floor: 50}
tests:
  unit: {python: "3.12", run: coverage run --include 'src/*' checks/unit.py}
  slow: {python: "3.12", run: coverage run --include 'src/*' checks/slow.py, label: run-slow}
"""
CHECK = "import runpy\nrunpy.run_path('src/{}.py')\n"
FILES = {
    PATH: LEGS,
    **{f"src/{name}.py": "DONE = True\n" for name in ("quick", "patient")},
    "checks/unit.py": CHECK.format("quick"),
    "checks/slow.py": CHECK.format("patient"),
}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    return with_workflows(small_repo(module_sandbox), {"grants": {}}, FILES)


def ran(outcome):
    return {name.removeprefix("pr-cpu: "): job.result for name, job in outcome.unskipped.items()}


@pytest.fixture(scope="module")
def renamed(rehearsal):
    moved = {path.replace("checks/", "suite/"): text for path, text in FILES.items() if path.startswith("checks/")}
    change = {"checks/unit.py": None, "checks/slow.py": None, **moved, PATH: LEGS.replace("checks/", "suite/")}
    return rehearsal.pull_request(change, only="pr-cpu.yaml")


def test_a_pull_request_renames_a_test_folder_and_changes_its_legs_command(renamed):
    expected = dict.fromkeys(("Plan", "unit", "coverage / Combine", "pr-cpu gate"), "success")
    assert ran(renamed) == expected, renamed.report()


def test_a_label_starts_only_its_own_leg_and_coverage_still_has_the_earlier_runs(rehearsal, renamed):
    outcome = rehearsal.label(renamed.runs[0].event.payload["number"], "run-slow", only="pr-cpu.yaml")
    expected = dict.fromkeys(("Plan", "slow", "coverage / Combine", "pr-cpu gate"), "success")
    assert ran(outcome) == expected, outcome.report()
    summary = outcome.unskipped["pr-cpu: coverage / Combine"].summary
    assert set(re.findall(r"src/\w+\.py", summary)) == {"src/quick.py", "src/patient.py"}
    assert "`unit` passed in [another run]" in outcome.jobs["pr-cpu: pr-cpu gate"].summary


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (None, None, "missing"),
        (LEGS.replace("label:", "lable:"), 4, 'Did you mean "label"?'),
        (LEGS + '  hub: {python: "3.12", run: pytest, secrets: HF_TOKEN}\n', 5, "HF_TOKEN"),
    ],
    ids=["missing", "wrong", "overreaching"],
)
def test_a_bad_file_starts_no_leg_and_fails_the_gate_with_its_line(rehearsal, text, line, cause):
    outcome = rehearsal.pull_request({PATH: text}, only="pr-cpu.yaml")
    assert ran(outcome) == {"Plan": "failure", "pr-cpu gate": "failure"}, outcome.report()
    said = outcome.jobs["pr-cpu: pr-cpu gate"].log
    assert (f"{PATH}:{line}" if line else PATH) in said
    assert cause in said
    if line:
        [place] = [each.properties for each in outcome.jobs["pr-cpu: Plan"].annotations]
        assert (place["file"], place["line"]) == (PATH, str(line))
