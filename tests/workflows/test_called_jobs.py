"""A repo's `jobs`: when each is called, and with what."""

import pytest
import yaml

from slipway.workflows import files_of
from tests.judges import workflow_errors
from tests.spec.projects import HEAD, mistakes
from tests.workflows.dry_run import EVENTS, OWNERS, Deployed, failing, pulls
from tests.workflows.hub import Hub
from tests.workflows.specs import own_workflows, stack_of
from tests.workflows.test_when import CPU, WEEKLY, manual

FILE = ".github/workflows/own.yaml"
TELL = {"uses": FILE, "when": ["pr", "push", "daily"], "after": "tests", "with": {"result": "It was {result}."}}
TESTS = {
    "unit": CPU | {"when": ["pr", "push", "daily"]},
    "slow": CPU | {"label": "slow"},
    "try": CPU | {"required": False},
    "weekly": CPU | {"when": "daily", "cron": "0 3 * * 0"},
}


def deployed(job, owner="grants", **more):
    return Deployed(stack_of({"tests": TESTS, "jobs": {"own": job}, "merge_queue": True} | more), owner=owner)


def calls(walked):
    return [job.given for job in walked.started if job.key == "own"]


@pytest.mark.parametrize(
    ("keys", "event", "is_called"),
    [
        ({"paths": "docs/**"}, pulls(changed=("docs/a.md",)), True),
        ({"paths": "docs/**"}, pulls(changed=("a.py",)), False),
        ({"paths": "docs/**"}, EVENTS["push"], False),
        ({"paths": "*.py"}, EVENTS["push"], True),
        ({"paths": "docs/**"}, EVENTS["schedule"], True),
        ({"label": "Docs"}, pulls("labeled", labels=["docs"]), True),
        ({"label": "docs"}, pulls(), False),
        ({"label": "docs"}, EVENTS["queue"], False),
        ({"label": "docs"}, EVENTS["push"], True),
    ],
)
def test_a_job_follows_its_paths_and_its_label(keys, event, is_called):
    repo = deployed({"uses": FILE, "when": ["pr", "push", "daily"]} | keys, "tests", tests={})
    walked = repo.walk(event)
    assert (len(calls(walked)), walked.failures) == (is_called, {})


def test_inputs_keep_their_text_and_fit_a_flag_or_a_number():
    given = {
        "a": "3.10",
        "b": "007",
        "c": "true",
        "d": "12",
        "e": "0.5",
        "f": "no",
        "g": "a: b\nc",
        "h": "1e3",
        "i": "",
    }
    job = {"uses": FILE, "with": given | {"pr": "#${{ github.event.pull_request.number }}"}}
    [got] = calls(deployed(job).walk("pr"))
    assert {name: got[name] for name in "abfghi"} == {name: given[name] for name in "abfghi"}
    assert (got["c"], got["d"], got["e"], got["pr"]) == (True, 12, 0.5, "#7")


def test_a_workflow_can_get_another_secret_than_the_legs_have_under_that_name():
    tests = {"unit": CPU | {"secrets": "HF_TOKEN"}}
    repo = deployed({"uses": FILE, "secrets": {"hf_token": "DOCS_TOKEN"}}, tests=tests)
    seen = {job.key: job.secrets for job in repo.walk("pr").started if job.secrets}
    assert seen == {"test": {"HF_TOKEN"}, "own": {"DOCS_TOKEN"}}


def test_another_repos_workflow_is_called_by_its_commit():
    uses = f"acme/shared/.github/workflows/docs.yml@{'a' * 40}"
    files = files_of(stack_of({"jobs": {"docs": {"uses": uses, "with": {"package": "lib"}}}}), "lib")
    job = yaml.safe_load(files[".github/workflows/pr-cpu.yaml"])["jobs"]["job-1"]
    assert (job["name"], job["uses"], job["with"]) == ("docs", uses, {"package": "lib"})


@pytest.mark.parametrize("owner", OWNERS)
@pytest.mark.parametrize("occasion", ["pr", "queue", "push", "schedule"])
@pytest.mark.parametrize(("broken", "result"), [("try", "success"), ("unit", "failure")])
def test_a_job_after_the_tests_runs_whatever_their_result_and_is_told_it(owner, occasion, broken, result):
    repo = deployed(TELL, owner)
    walked = repo.walk(occasion, ending=failing(broken))
    assert calls(walked) == [{"result": f"It was {result}."}]
    order = [job.leg.name if job.leg else job.key for job in walked.started]
    assert order.index("unit") < order.index("own")
    assert workflow_errors(repo.files | own_workflows(repo.repo)) == []


def test_it_is_told_of_a_cancelled_leg_and_of_a_file_that_cannot_be_planned():
    cancelled = deployed(TELL).walk("schedule", ending=failing("unit", result="cancelled"))
    assert calls(cancelled) == [{"result": "It was cancelled."}]
    broken = Deployed(stack_of({"grants": {}, "jobs": {"own": TELL}}), file="tests: [")
    assert calls(broken.walk("schedule")) == [{"result": "It was failure."}]


def test_it_is_told_of_a_legs_own_schedule_but_not_of_a_run_on_request():
    repo = deployed(TELL)
    assert calls(repo.walk(WEEKLY, ending=failing("weekly"))) == [{"result": "It was failure."}]
    assert calls(manual("unit", repo)) == calls(manual("unti", repo)) == []


def test_on_a_pull_request_it_is_told_again_only_when_another_leg_has_run():
    repo, hub = deployed(TELL), Hub()
    assert len(calls(repo.walk(pulls(), hub=hub))) == 1
    assert calls(repo.walk(pulls("edited"), hub=hub)) == []
    walked = repo.walk(pulls("labeled", labels=["slow"]), hub=hub, ending=failing("slow"))
    assert (walked.legs, calls(walked)) == (["slow"], [{"result": "It was failure."}])


def test_its_own_failure_fails_the_gate_and_after_a_release_it_is_told_of_success():
    repo = deployed(TELL | {"when": ["pr", "released"]}, release={"pypi": "trusted"})
    walked = repo.walk("pr", ending=lambda job: "failure" if job.key == "own" else "success")
    assert "`own` failed" in walked.failures["pr-cpu gate"]
    assert calls(repo.walk("tag")) == [{"result": "It was success."}]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("with: {a: '{result}'}", "with.a: {result} is known only once the legs have ended. Say after: tests"),
        ("after: tests, with: {a: \"${{ '{result}' == 'x' }}\"}", "is not filled in inside an expression"),
        ("with: {a: '${{ secrets.A }}'}", "cannot read `secrets`. Name the secret in the job's `secrets`"),
        ("with: {a: '${{ needs.unit.result }}'}", "say after: tests, and write {result}"),
        ("with: {a: '${{ github.sha'}", "does not end"),
        ("with: {a: '${{ github.sha == }}'}", "ends too soon"),
        ("with: {a: b, A: c}", "only by case"),
        ("secrets: {token: PYPI_TOKEN}", "one of the platform's credentials"),
        ("after: unit", "after: expected 'tests', not \"unit\""),
        ("when: daily, label: a", "only a pull request has labels"),
        ("when: daily, paths: a", "counts only on pr and push"),
    ],
)
def test_a_call_that_cannot_work_is_refused(tmp_path, keys, message):
    [found] = mistakes(tmp_path, HEAD + f"repos: {{lib: {{grants: {{}}, jobs: {{own: {{uses: {FILE}, {keys}}}}}}}}}\n")
    assert message in found
