"""What the Actions API says of rehearsed runs."""

import io
import zipfile

import pytest

from tests.rehearsal.small import API, CHECKOUT, MAIN, REPO, install, job, small_repo, use, workflow

pytestmark = pytest.mark.slow

# Asks for the path under the repo, with the method that follows it.
ASK = """python -c "import sys, urllib.request as u
asked = u.Request(sys.argv[1], headers={'Authorization': 'Bearer ${{ github.token }}'}, method=sys.argv[2])
print(u.urlopen(asked).read())" $GITHUB_API_URL/repos/$GITHUB_REPOSITORY"""
SKIPPED = {"if": False}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    return small_repo(module_sandbox)


def get(rehearsal, path):
    return rehearsal.box.api.get(f"{API}/actions/{path}").raise_for_status().json()


def test_a_job_finds_its_run_itself_and_the_jobs_before_it(rehearsal):
    call = {"uses": "./.github/workflows/called.yaml"}
    matrix = {"key": ["unit 1"], "include": [{"key": "unit 1", "runner": "x"}]}
    text = workflow(
        ("pull_request",),
        no=call | SKIPPED,
        yes=call | {"name": "Hosted", "strategy": {"matrix": matrix}},
        long=job("true", name="x" * 101, **SKIPPED),
        ask=job(f"{ASK}/actions/runs/$GITHUB_RUN_ID/jobs GET", needs="yes", permissions={"actions": "read"}),
    )
    files = {
        MAIN: text + "run-name: '#${{ github.event.number }} into ${{ github.base_ref }}'\n",
        ".github/workflows/called.yaml": workflow(("workflow_call",), unit=job("true")),
    }
    [run] = rehearsal.pull_request(files).runs
    assert '"in_progress"' in run.jobs["ask"].log
    [listed] = get(rehearsal, f"workflows/main.yaml/runs?head_sha={run.event.checked_commit}")["workflow_runs"]
    assert listed["display_title"] == f"#{run.event.payload['number']} into main"
    assert (listed["id"], listed["status"], listed["conclusion"]) == (run.id, "completed", "success")
    assert {each["name"]: each["conclusion"] for each in get(rehearsal, f"runs/{run.id}/jobs")["jobs"]} == {
        "no": "skipped",
        "Hosted (unit 1) / unit": "success",
        "x" * 97 + "...": "skipped",
        "ask": "success",
    }


def test_a_rerun_that_a_job_asks_for_is_performed_and_keeps_what_passed(rehearsal):
    first = {"if": "github.run_attempt == 1"}
    upload = ["echo $GITHUB_RUN_ATTEMPT > number", use("actions/upload-artifact", name="made", path="number")]
    install(rehearsal, build=job(*upload), test=job({"run": "false", **first}, needs="build"))
    red = rehearsal.dispatch("main.yaml")
    path = f"runs/{red.runs[0].id}"

    def ask(what):
        install(rehearsal, wake=job(f"{ASK}/actions/{path}/{what} POST", permissions={"actions": "write"}))
        outcome = rehearsal.dispatch("main.yaml")
        assert outcome.ok, outcome.report()
        [artifact] = get(rehearsal, f"{path}/artifacts")["artifacts"]
        data = rehearsal.box.api.get(artifact["archive_download_url"], follow_redirects=True).content
        assert outcome.runs[1].rerun_by == "github-actions[bot]"
        return outcome.runs[1].attempt, zipfile.ZipFile(io.BytesIO(data)).read("number")

    assert ask("rerun-failed-jobs") == (2, b"1\n")
    jobs = get(rehearsal, f"{path}/jobs?filter=all")["jobs"]
    assert [(each["name"], each["run_attempt"], each["conclusion"]) for each in jobs] == [
        *[("build", 1, "success"), ("test", 1, "failure")],
        *[("build", 2, "success"), ("test", 2, "success")],
    ]
    assert jobs[0]["completed_at"] == jobs[2]["completed_at"]
    assert ask("rerun") == (3, b"3\n")


def test_a_pull_request_is_edited_retargeted_and_closed(rehearsal):
    install(rehearsal, on={"pull_request": {"types": ["opened", "edited", "closed"]}}, a=job("true", **SKIPPED))
    rehearsal.box.github.commit(REPO, "dev", {"dev.txt": ""})
    number = rehearsal.pull_request({"a": ""}).runs[0].event.payload["number"]
    outcomes = [rehearsal.edit(number, "Better"), rehearsal.retarget(number, "dev"), rehearsal.close(number)]
    edited, moved, closed = (outcome.runs[0].event for outcome in outcomes)
    assert edited.payload["changes"] == {"title": {"from": "A rehearsal"}}
    assert (moved.base, moved.payload["changes"]["base"]["ref"]) == ("dev", {"from": "main"})
    assert "dev.txt" in rehearsal.box.github.files(REPO, moved.sha)
    assert closed.payload["pull_request"]["state"] == "closed"


def test_a_push_is_checked_out_on_its_branch_and_a_pull_request_on_none(rehearsal):
    install(rehearsal, a=job(CHECKOUT, "echo on $(git branch --show-current)."))
    assert rehearsal.push("main", {"b": ""}).jobs["main: a"].log.endswith("on main.")
    assert rehearsal.pull_request({"c": ""}).jobs["main: a"].log.endswith("on .")
