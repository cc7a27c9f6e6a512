"""Composite actions of another repo."""

import pytest
import yaml

from tests.rehearsal.small import API, CHECKOUT, job, run, small_repo, use

pytestmark = pytest.mark.slow


def action(*steps, **keys):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    steps = [{"shell": "bash", **step} if "run" in step else step for step in steps]
    return yaml.safe_dump({"name": "An action", **keys, "runs": {"using": "composite", "steps": steps}})


FILES = {
    "bin/greet": '#!/bin/sh\necho "hello $1"\n',
    "start/action.yaml": action(
        CHECKOUT,
        'echo "$GITHUB_ACTION_PATH/../bin" >> "$GITHUB_PATH"; echo FROM_ACTION=kept >> "$GITHUB_ENV"',
        {"run": 'greet "$WHO, $OUTER, ${{ inputs.left-out }}"', "env": {"WHO": "${{ inputs.who }}"}},
        {"run": "echo never", "if": "inputs.who == 'nobody'"},
        {"id": "last", "run": 'echo "it=${{ github.run_id }}" >> "$GITHUB_OUTPUT"; echo once >> $GITHUB_STEP_SUMMARY'},
        inputs={"who": {}, "left-out": {"default": "${{ github.repository }}"}},
        outputs={"run": {"value": "${{ steps.last.outputs.it }}"}},
    ),
    "fail/action.yaml": action(
        {"name": "Break", "run": "mkdir out; touch out/log; echo the cause; exit 3"},
        "echo never",
        {**use("actions/upload-artifact", name="kept", path="out"), "if": "always()"},
    ),
    "secret/action.yaml": action("echo ${{ secrets.SHARED }}"),
    "unknown/action.yaml": action(use("somebody/else")),
}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    return small_repo(module_sandbox)


def tools(rehearsal, name, visibility):
    """Makes a repo of actions, and returns what makes a step that uses one. The branch has moved on since."""
    box = rehearsal.box
    box.api.post("/orgs/acme/repos", json={"name": name, "auto_init": True, "visibility": visibility})
    sha = box.github.commit(f"acme/{name}", "main", FILES, executable=["bin/greet"])
    box.github.commit(f"acme/{name}", "main", dict.fromkeys(FILES))
    return lambda folder, at=sha, **inputs: {"uses": f"acme/{name}/{folder}@{at}", "with": inputs}


@pytest.fixture(scope="module")
def public(rehearsal):
    return tools(rehearsal, "tools", "public")


def test_an_action_runs_from_its_commit_with_its_own_inputs_and_the_callers_environment(rehearsal, public):
    start = public("start", who="${{ format('{0}{{{{ 1 }}}}', '$') }}") | {"id": "start", "env": {"OUTER": "outer"}}
    after = 'test -f README.md -a -z "$OUTER"; greet $FROM_ACTION'
    outputs = {"run": "${{ steps.start.outputs.run }}"}
    outcome = run(rehearsal, a=job(start, after, outputs=outputs))
    assert outcome.ok, outcome.report()
    done = outcome.jobs["main: a"]
    said = [line for line in done.log.splitlines() if line.startswith(("hello", "never"))]
    assert said == ["hello ${{ 1 }}, outer, acme/lib", "hello kept"]
    assert (done.outputs, done.summary) == ({"run": str(outcome.runs[0].id)}, "once\n")


def test_after_a_failure_in_an_action_only_steps_that_ask_for_it_run(rehearsal, public):
    outcome = run(rehearsal, a=job(public("fail"), "echo never", public("start", who="later") | {"if": "always()"}))
    done = outcome.jobs["main: a"]
    assert (done.result, done.note) == ("failure", 'at "Break": the cause'), done.log
    assert "never" not in done.log.splitlines()
    assert "hello later" in done.log
    listed = rehearsal.box.api.get(f"{API}/actions/runs/{outcome.runs[0].id}/artifacts").json()
    assert [each["name"] for each in listed["artifacts"]] == ["kept"]


def test_what_a_runner_could_not_fetch_or_load_fails_before_any_step(rehearsal, public):
    steps = {
        "commit": public("start", at="1" * 40),
        "folder": public("nothing"),
        "input": public("start", whom="x"),
        "private": tools(rehearsal, "closed", "private")("start"),
        "unknown": public("unknown"),
    }
    jobs = run(rehearsal, **{key: job("true", step) for key, step in steps.items()}).runs[0].jobs
    assert [each.result for each in jobs.values()] == ["failure"] * 4 + ["not run"]
    causes = ("has no version 1111", "Can't find action.yml", "no input whom", "a public repo cannot")
    for done, cause in zip(jobs.values(), (*causes, "no stand-in for somebody/else"), strict=True):
        assert cause in done.note


def test_an_action_cannot_read_secrets(rehearsal, public):
    done = run(rehearsal, a=job(public("secret"))).jobs["main: a"]
    assert done.result == "failure"
    assert "Unknown Variable Access secrets" in done.log


def test_a_private_repo_uses_private_actions_once_they_are_shared(rehearsal):
    api, steps = rehearsal.box.api, job(tools(rehearsal, "shared", "private")("start"))
    api.patch(API, json={"visibility": "private"}).raise_for_status()
    try:
        assert "does not share its actions" in run(rehearsal, a=steps).jobs["main: a"].note
        api.put("/repos/acme/shared/actions/permissions/access", json={"access_level": "organization"})
        assert run(rehearsal, a=steps).ok
    finally:
        api.patch(API, json={"visibility": "public"})
