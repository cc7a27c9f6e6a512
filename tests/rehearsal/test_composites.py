"""Actions that run as they are: those of another repo, and the repo's own."""

import shutil

import pytest
import yaml

from tests.rehearsal.small import API, CHECKOUT, install, job, run, small_repo, use, workflow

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


def own(rehearsal, files, **jobs):
    install(rehearsal, files, **jobs)
    return rehearsal.dispatch("main.yaml").runs[0].jobs


def test_the_repos_own_action_uses_another_of_its_own_a_stand_in_and_one_of_another_repo(rehearsal, public):
    files = {
        "outer/action.yml": action(
            {"id": "inner", "uses": "./inner", "with": {"word": "${{ inputs.word }}!"}},
            'cat "$GITHUB_ACTION_PATH/note"; echo " ${{ steps.inner.outputs.said }}"',
            use("actions/setup-python", python_version="3.12"),
            use("somebody/else") | {"if": "runner.os == 'Windows'"},
            public("start", who="nested"),
            inputs={"word": {}},
        ),
        "outer/note": "it said",
        "inner/action.yaml": action(
            {"id": "say", "run": 'echo "it=${{ inputs.word }}" >> "$GITHUB_OUTPUT"'},
            inputs={"word": {}},
            outputs={"said": {"value": "${{ steps.say.outputs.it }}"}},
        ),
    }
    done = own(rehearsal, files, a=job(CHECKOUT, {"uses": "./outer", "with": {"word": "hi"}}, "greet $FROM_ACTION"))[
        "a"
    ]
    assert done.result == "success", done.log
    assert {"it said hi!", "hello nested, , acme/lib", "hello kept"} <= set(done.log.splitlines())


@pytest.mark.skipif(not shutil.which("node"), reason="NOT TESTED: node is not on the PATH")
def test_the_repos_own_node_action_runs_and_so_does_its_post_step(rehearsal):
    runs = {"using": "node24", "main": "dist/main.js", "post": "dist/post.js"}
    files = {
        "node/action.yml": yaml.safe_dump({"inputs": {"who": {"default": "${{ github.repository }}"}}, "runs": runs}),
        "node/dist/main.js": "console.log(`said first by ${process.env.INPUT_WHO}`)",
        "node/dist/post.js": "console.log('said last')",
    }
    done = own(rehearsal, files, a=job(CHECKOUT, {"uses": "./node"}, "echo said next"))["a"]
    said = [line for line in done.log.splitlines() if line.startswith("said")]
    assert (done.result, said) == ("success", ["said first by acme/lib", "said next", "said last"]), done.log


def test_a_missing_or_wrong_action_of_the_repos_own_fails_and_one_for_docker_is_not_run(rehearsal):
    files = {"boxed/Dockerfile": "FROM scratch", "wrong/action.yml": "runs: {using: composite, steps: [{run: a}]}"}
    jobs = own(rehearsal, files, **{name: job(CHECKOUT, {"uses": f"./{name}"}) for name in ("gone", "wrong", "boxed")})
    assert [each.result for each in jobs.values()] == ["failure", "failure", "not run"]
    for done, cause in zip(jobs.values(), ("Can't find action.yml", "no `shell`", "a Docker action"), strict=True):
        assert cause in done.note


def test_another_repos_workflow_runs_if_the_sandbox_has_that_repo(rehearsal, public):
    files = {
        "outer": workflow({"workflow_call": None}, call={"uses": "./.github/workflows/inner.yml"}),
        "inner": workflow({"workflow_call": None}, say=job("echo for ${{ github.repository }}")),
    }
    sha = rehearsal.box.github.commit("acme/tools", "main", {f".github/workflows/{k}.yml": v for k, v in files.items()})
    calls = {name: {"uses": f"{name}/tools/.github/workflows/outer.yml@{sha}"} for name in ("acme", "others")}
    jobs = run(rehearsal, **calls).runs[0].jobs
    assert {name: (each.result, each.note) for name, each in jobs.items()} == {
        "acme / call / say": ("success", ""),
        "others / outer.yml": ("not run", "the sandbox does not have others/tools/.github/workflows/outer.yml"),
    }
    assert "for acme/lib" in jobs["acme / call / say"].log
    misspelt = run(rehearsal, a={"uses": f"acme/tools/.github/workflows/otuer.yml@{sha}"}).runs[0].jobs["startup"]
    assert (misspelt.result, "There is no acme/tools/" in misspelt.note) == ("failure", True)


def test_a_private_repo_uses_private_actions_once_they_are_shared(rehearsal):
    api, steps = rehearsal.box.api, job(tools(rehearsal, "shared", "private")("start"))
    api.patch(API, json={"visibility": "private"}).raise_for_status()
    try:
        assert "does not share its actions" in run(rehearsal, a=steps).jobs["main: a"].note
        api.put("/repos/acme/shared/actions/permissions/access", json={"access_level": "organization"})
        assert run(rehearsal, a=steps).ok
    finally:
        api.patch(API, json={"visibility": "public"})
