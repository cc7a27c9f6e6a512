"""Legs with hooks, on other systems, on request and with each other's files, and the jobs beside them."""

import pytest

from slipway.spec.library import PATH
from tests.rehearsal.fixtures import on_x86_linux
from tests.rehearsal.small import REPO, job, small_repo, store, with_workflows, workflow
from tests.rehearsal.test_command import rehearse
from tests.rehearsal.test_composites import action

pytestmark = pytest.mark.slow

SETUP_UV = "astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d"
ELSEWHERE = "huggingface/doc-builder/.github/workflows/build_pr_documentation.yml"
TELL = ".github/workflows/tell.yml"
STACK = {
    "grants": {"secrets": ["TOKEN"], "runners": True},
    "jobs": {
        "docs": {"uses": f"{ELSEWHERE}@7ccf6c02dc2e3aea1b07f6668f783b20c3bf407c", "paths": "docs/**"},
        "tell": {"uses": TELL, "label": "tell", "after": "tests", "with": {"news": "The tests ended in {result}"}},
    },
}
CALL = {"workflow_call": {"inputs": {"news": {"type": "string", "required": True}}}}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    own = {TELL: workflow(CALL, say=job("echo ${{ inputs.news }}")), PATH: "tests: {}\n"}
    rehearsal = with_workflows(small_repo(module_sandbox), STACK, own)
    store(rehearsal, "actions", "TOKEN", "the-token")
    return rehearsal


def pull_request(rehearsal, legs, files=None, only="pr-cpu.yaml", **more):
    outcome = rehearsal.pull_request({PATH: legs, **(files or {})}, only=only, **more)
    return {name.partition(": ")[2]: job for name, job in outcome.unskipped.items()}, outcome


def results(jobs):
    return {name: job.result for name, job in jobs.items() if not name.endswith(("Plan", "Combine"))}


def test_a_legs_hooks_run_around_its_command_with_its_secret_and_the_repos_own_action(rehearsal):
    legs = """
    tests:
      unit:
        python: "3.12"
        secrets: TOKEN
        env: {SIZE: small}
        before: [{uses: ./.github/actions/data, with: {key: "${{ secrets.TOKEN }}"}}]
        run: test "$DATA" = small-data && echo said by the command && exit 3
        finally:
          - {run: "echo said after ${{ job.status }}"}
          - {run: echo said if it failed, if: failure()}
          - {run: echo said if it passed, if: success()}
    """
    fetch = action('test "${{ inputs.key }}" = the-token; echo "DATA=$SIZE-data" >> "$GITHUB_ENV"', inputs={"key": {}})
    jobs, outcome = pull_request(rehearsal, legs, {".github/actions/data/action.yml": fetch})
    assert results(jobs) == {"unit": "failure", "pr-cpu gate": "failure"}, outcome.report()
    said = [line for line in jobs["unit"].log.splitlines() if line.startswith("said")]
    assert said == ["said by the command", "said after failure", "said if it failed"], outcome.report()
    assert "the-token" not in jobs["unit"].log


@pytest.mark.exhaustive
def test_an_action_with_no_stand_in_neither_passes_nor_fails_its_leg_and_hides_no_failure_before_it(rehearsal):
    legs = f"""
    tests:
      first: {{python: "3.12", before: [{{uses: {SETUP_UV}}}], run: uv run pytest}}
      last: {{python: "3.12", run: "true", finally: [{{uses: {SETUP_UV}}}]}}
      broken: {{python: "3.12", run: echo the cause; exit 1, finally: [{{uses: {SETUP_UV}}}]}}
    """
    jobs, outcome = pull_request(rehearsal, legs)
    expected = {"first": "not run", "last": "not run", "broken": "failure", "pr-cpu gate": "failure"}
    assert results(jobs) == expected, outcome.report()
    assert jobs["first"].note == jobs["last"].note == "no stand-in for astral-sh/setup-uv"
    assert "the cause" in jobs["broken"].note


@on_x86_linux
@pytest.mark.exhaustive
def test_a_leg_for_another_system_is_not_run_and_nor_is_what_fails_without_its_files(rehearsal):
    legs = """
    coverage: {floor: 90}
    tests:
      build:
        matrix: {os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]}
        runner: "{os}"
        python: "3.12"
        run: mkdir out; echo 'exit 0' > out/{os}; chmod +x out/{os}
        artifacts: out
      also: {python: "3.12", run: mkdir out; touch out/also, artifacts: out}
      linux: {python: "3.12", downloads: [build-ubuntu-24.04, also], run: out/ubuntu-24.04 && test -f out/also}
      joined: {python: "3.12", downloads: [build-macos-15, also], run: test -f out/macos-15}
    """
    jobs, outcome = pull_request(rehearsal, legs)
    assert {name: job.note for name, job in jobs.items() if job.result == "not run"} == {
        "build-ubuntu-24.04-arm": "it needs an Arm processor",
        "build-macos-15": "it needs macOS",
        "build-windows-2025": "it needs Windows",
        "joined": "it needs files of jobs that were not run: files-build-macos-15",
        "coverage / Combine": "it needs files of jobs that were not run: results-build-macos-15 and 2 more",
    }, outcome.report()
    assert (jobs["also"].result, jobs["linux"].result, jobs["pr-cpu gate"].result) == ("success", *["provisional"] * 2)
    head = outcome.runs[0].event.checked_commit
    checks = rehearsal.box.api.get(f"/repos/{REPO}/commits/{head}/check-runs?per_page=100").json()["check_runs"]
    assert [each["status"] for each in checks if each["name"] == "pr-cpu gate"] == ["queued"]


def test_what_one_leg_builds_reaches_a_leg_in_a_runner_group(rehearsal):
    legs = """
    tests:
      build: {python: "3.12", run: mkdir out; echo 'echo said there' > out/test; chmod +x out/test, artifacts: out}
      gpu: {runner: {group: gpus, labels: [linux]}, python: "3.12", downloads: build, run: out/test}
      windows: {runner: {group: Windows GPUs}, python: "3.12", downloads: build, run: out/test}
    """
    jobs, outcome = pull_request(rehearsal, legs, only="pr-gpu.yaml")
    expected = {"build": "success", "gpu": "success", "windows": "not run", "pr-gpu gate": "provisional"}
    assert (results(jobs), "said there" in jobs["gpu"].log) == (expected, True), outcome.report()


@pytest.mark.exhaustive
def test_a_labelled_job_is_told_the_result_and_a_change_to_the_docs_calls_another_repos_workflow(rehearsal):
    legs = 'tests: {unit: {python: "3.12", run: test -d docs}}'
    jobs, outcome = pull_request(rehearsal, legs, labels=["tell"])
    assert "The tests ended in failure" in jobs["tell / say"].log, outcome.report()
    assert not [name for name in jobs if name.startswith("docs")]

    jobs, outcome = pull_request(rehearsal, legs, {"docs/index.md": "Hello"})
    docs = "docs / build_pr_documentation.yml"
    assert results(jobs) == {"unit": "success", docs: "not run", "pr-cpu gate": "provisional"}, outcome.report()
    assert ELSEWHERE in jobs[docs].note


@on_x86_linux
def test_the_command_runs_legs_on_request_on_a_branch_with_more_variables(rehearsal):
    legs = """
    tests:
      nightly: {python: "3.12", run: exit 1}
      soak: {python: "3.12", when: manual, run: 'echo "said $ARGS on $GITHUB_REF_NAME"'}
      mac: {python: "3.12", when: manual, runner: macos-15, run: exit 1}
    """
    rehearsal.box.github.commit(REPO, "topic", {PATH: legs})
    done = rehearse(rehearsal, "manual", "--leg=soak", "--leg=mac", "--env=ARGS=-k it's", "--branch=topic", "-v")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "said -k it's on topic" in done.stderr
    assert "2 success, 1 not run, 1 provisional. Nothing was published.\nA provisional job" in done.stdout

    done = rehearse(rehearsal, "manual", "--leg=soak", "--branch=new")
    assert (done.returncode, "This branch has no leg soak" in done.stdout) == (1, True), done.stdout + done.stderr
