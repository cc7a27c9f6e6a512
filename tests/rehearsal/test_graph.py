"""The walk through a run's jobs, with a runner that only pretends."""

import textwrap

import pytest

from slipway.rehearsal.event import Event
from slipway.rehearsal.graph import Walk
from slipway.rehearsal.results import Job, Run
from slipway.rehearsal.workflow import Workflows, starts

STEPS = "runs-on: x, steps: []"
PUSH = Event("push", "refs/heads/dev", "0" * 40, "admin")


def workflows(**texts):
    return Workflows({f".github/workflows/{name}.yaml": textwrap.dedent(text).encode() for name, text in texts.items()})


def walk(results=None, before=None, secrets=None, cancel_at=None, **texts):
    """Runs main.yaml. A job's `outputs` are taken literally. Returns the jobs by name, and the tasks that were run."""
    run, tasks = Run(1, "main.yaml", PUSH, cancel_at=cancel_at), []

    def execute(task):
        tasks.append(task)
        return Job((results or {}).get(task.key, "success"), outputs=task.job.get("outputs", {}))

    contexts = {"github": {}, "vars": {}}
    Walk(run, workflows(**texts), contexts, execute, lambda *_: None, before or {}).start(secrets or {})
    return run.jobs, tasks


def results_of(jobs):
    return {name: job.result for name, job in jobs.items()}


def test_a_failure_in_a_called_workflow_fails_its_caller_and_the_gate_still_runs():
    jobs, tasks = walk(
        {"first": "failure"},
        main=f"""
        on: push
        jobs:
          call: {{uses: ./.github/workflows/called.yaml}}
          publish: {{needs: call, {STEPS}}}
          gate: {{needs: [call, publish], if: always(), {STEPS}}}
        """,
        called=f"{{on: workflow_call, jobs: {{first: {{{STEPS}}}, last: {{{STEPS}}}}}}}",
    )
    assert results_of(jobs) == {
        "call / first": "failure",
        "call / last": "success",
        "publish": "skipped",
        "gate": "success",
    }
    assert {key: need["result"] for key, need in tasks[-1].contexts["needs"].items()} == {
        "call": "failure",
        "publish": "skipped",
    }


def test_a_skip_reaches_every_job_downstream_that_has_no_status_function():
    jobs, _ = walk(
        main=f"""
        on: push
        jobs:
          a: {{if: false, {STEPS}}}
          b: {{needs: a, if: "!cancelled()", {STEPS}}}
          c: {{needs: b, {STEPS}}}
        """
    )
    assert results_of(jobs) == {"a": "skipped", "b": "success", "c": "skipped"}


@pytest.mark.parametrize("held", ["waiting", "not run"])
def test_nothing_runs_after_a_job_that_has_not_ended_or_whose_outputs_are_unknown(held):
    reader = f"{{needs: a, if: always() && needs.a.outputs.version != 1, {STEPS}}}"
    jobs, _ = walk({"a": held}, main=f"{{on: push, jobs: {{a: {{{STEPS}}}, b: {reader}, c: {{needs: b, {STEPS}}}}}}}")
    assert results_of(jobs) == {"a": held, "b": held, "c": held}


def test_after_a_job_that_was_not_run_a_pass_is_provisional_and_a_failure_is_a_failure():
    jobs, _ = walk(
        {"mac": "not run", "broken": "failure"},
        main=f"""
        on: push
        jobs:
          mac: {{{STEPS}}}
          beside: {{{STEPS}}}
          call: {{needs: mac, if: needs.mac.result == 'success', uses: ./.github/workflows/called.yaml}}
          broken: {{needs: call, {STEPS}}}
        """,
        called=f"{{on: workflow_call, jobs: {{a: {{{STEPS}}}}}}}",
    )
    assert results_of(jobs) == {"mac": "not run", "beside": "success", "call / a": "provisional", "broken": "failure"}


def test_a_job_that_is_held_goes_by_the_known_part_of_its_name():
    gate = "{name: 'gate${{ needs.a.outputs.more }}', needs: a, " + STEPS + "}"
    jobs, _ = walk({"a": "waiting"}, main=f"{{on: push, jobs: {{a: {{{STEPS}}}, b: {gate}}}}}")
    assert results_of(jobs) == {"a": "waiting", "gate": "waiting"}


def test_a_call_has_not_ended_while_one_of_its_jobs_waits_though_another_has_failed():
    jobs, _ = walk(
        {"a": "failure", "b": "waiting"},
        main=f"""
        on: push
        jobs:
          call: {{uses: ./.github/workflows/called.yaml}}
          gate: {{needs: call, if: always(), {STEPS}}}
        """,
        called=f"{{on: workflow_call, jobs: {{a: {{{STEPS}}}, b: {{{STEPS}}}}}}}",
    )
    assert results_of(jobs) == {"call / a": "failure", "call / b": "waiting", "gate": "waiting"}


def test_a_cancelled_run_goes_on_only_with_jobs_whose_condition_still_holds():
    jobs, tasks = walk(
        cancel_at=r"test \(2",
        main=f"""
        on: push
        jobs:
          test: {{strategy: {{matrix: {{shard: [1, 2, 3]}}}}, {STEPS}}}
          coverage: {{needs: test, if: "!cancelled()", {STEPS}}}
          report: {{needs: [test, coverage], if: always(), {STEPS}}}
        """,
    )
    assert list(results_of(jobs).values()) == ["success", "cancelled", "cancelled", "cancelled", "success"]
    assert [need["result"] for need in tasks[-1].contexts["needs"].values()] == ["cancelled", "cancelled"]


def test_a_matrix_comes_from_an_output_that_passed_through_a_called_workflow():
    jobs, _ = walk(
        main="""
        on: push
        jobs:
          plan: {uses: ./.github/workflows/called.yaml}
          test:
            needs: plan
            strategy:
              matrix:
                python: ${{ fromJSON(needs.plan.outputs.versions) }}
                os: [a, b]
                exclude: [{python: "3.10", os: b}]
                include: [{python: "3.12", extra: 1}, {python: "3.13"}]
            runs-on: x
            steps: []
        """,
        called=f"""
        on: {{workflow_call: {{outputs: {{versions: {{value: "${{{{ jobs.list.outputs.found }}}}"}}}}}}}}
        jobs:
          list: {{outputs: {{found: '["3.10", "3.12"]'}}, {STEPS}}}
        """,
    )
    assert list(jobs) == ["plan / list", "test (3.10, a)", "test (3.12, a)", "test (3.12, b)", "test (3.13)"]


@pytest.mark.parametrize("matrix", ["{python: []}", "{include: []}"])
def test_an_empty_matrix_fails(matrix):
    jobs, _ = walk(main=f"{{on: push, jobs: {{a: {{strategy: {{matrix: {matrix}}}, {STEPS}}}}}}}")
    assert results_of(jobs) == {"a": "failure"}


CALLED = f"""
on:
  workflow_call:
    inputs: {{push: {{type: boolean, required: true}}}}
    secrets: {{TOKEN: {{required: false}}}}
jobs:
  a: {{permissions: {{contents: read}}, {STEPS}}}
"""


def calling(keys):
    return f"{{on: push, jobs: {{call: {{uses: ./.github/workflows/called.yaml, {keys}}}}}}}"


def test_a_called_workflow_has_only_the_secrets_that_it_is_passed():
    main = calling("with: {push: true}, secrets: {TOKEN: '${{ secrets.A }}'}")
    _, [task] = walk(secrets={"A": "a", "B": "b"}, main=main, called=CALLED)
    assert task.scope.secrets == {"TOKEN": "a"}


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("with: {push: true, psuh: true}", "inputs that are not declared: psuh"),
        ("with: {}", "leaves out required inputs: push"),
        ("with: {push: 'false'}", "push must be a boolean"),
        ("with: {push: true}, secrets: {OTHER: x}", "secrets that are not declared: OTHER"),
        ("with: {push: true}, permissions: {}, if: false", "more than its caller grants: contents"),
        ("with: {push: true}, needs: nothing", "unknown job: nothing"),
        ("with: {push: true}, needs: call", "need each other"),
        ("with: {push: true}, if: secrets.A", '"secrets" is not available'),
    ],
)
def test_what_github_would_refuse_fails_with_the_reason(keys, complaint):
    jobs, tasks = walk(main=calling(keys), called=CALLED)
    [job] = jobs.values()
    assert (job.result, tasks) == ("failure", [])
    assert complaint in job.note


def test_a_rerun_repeats_what_failed_and_what_needs_it():
    main = f"""
    on: push
    jobs:
      build: {{{STEPS}}}
      test: {{needs: build, {STEPS}}}
      report: {{needs: test, if: always(), {STEPS}}}
    """
    first, _ = walk({"test": "failure"}, main=main)
    second, tasks = walk(before=first, main=main)
    assert [task.key for task in tasks] == ["test", "report"]
    assert set(results_of(second).values()) == {"success"}


@pytest.mark.parametrize(
    ("trigger", "ref", "changed", "expected"),
    [
        ("{tags: ['v[0-9]+.*']}", "refs/tags/v10.1", [], True),
        ("{tags: ['v[0-9]+.*']}", "refs/tags/very", [], False),
        ("{tags: ['v*']}", "refs/heads/v1", ["a"], False),
        ("{branches: [dev]}", "refs/tags/dev", [], False),
        ("{branches: ['release/**']}", "refs/heads/release/1/x", ["a"], True),
        ("{branches: ['release/*']}", "refs/heads/release/1/x", ["a"], False),
        ("{paths-ignore: ['.github/**']}", "refs/heads/dev", [".github/bin/x.py"], False),
        ("{paths-ignore: ['.github/**']}", "refs/heads/dev", [".github/bin/x.py", "a"], True),
        ("{paths: ['**/*.py', '!tests/**']}", "refs/heads/dev", ["a.py"], True),
        ("{paths: ['**/*.py', '!tests/**']}", "refs/heads/dev", ["tests/a.py"], False),
    ],
)
def test_a_push_starts_the_workflows_whose_filters_take_it(trigger, ref, changed, expected):
    workflow = workflows(main=f"{{on: {{push: {trigger}}}, jobs: {{}}}}")["main.yaml"]
    assert starts(workflow, Event("push", ref, "", "admin", changed=tuple(changed))) is expected
