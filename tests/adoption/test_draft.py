"""The draft of .github/slipway.yaml: its legs do what their jobs did, or it says otherwise."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from slipway.adoption.draft.file import Draft
from slipway.adoption.draft.library import Library
from slipway.ci.legs.shell import in_any_image, script
from slipway.observe.github.workflow_file import WorkflowFile
from slipway.spec import Repo
from slipway.spec.library import read_library

CHECKOUT = {"uses": "actions/checkout@v4"}
PYTHON = {"uses": "actions/setup-python@v5", "with": {"python-version": "3.12"}}
PIN = "1" * 40
GRANTS = {"secrets": ["HF_TOKEN", "KEY"], "runners": True}
DAILY = {"schedule": [{"cron": "0 1 * * *"}, {"cron": "0 1 * * *"}]}
TERMS = {"stages": 4, "grants": GRANTS, "daily": {"cron": ["0 1 * * *", "0 2 * * 0"]}}


def drafted(text, files=None):
    source = Library(
        "acme/lib", Repo(), (files or {}).get, lambda repo, ref: None if ref == "gone" else PIN, lambda _: None
    )
    draft = Draft(source, [WorkflowFile(".github/workflows/ci.yml", text)])
    said = " ".join(line.strip(" #") for line in draft.text.splitlines() if line.startswith(("#", "  #")))
    legs = read_library(draft.text.encode(), TERMS).tests
    verdicts = [each.verdict for each in draft.outcomes]
    return SimpleNamespace(legs=legs, said=said, verdicts=verdicts, text=draft.text, jobs=draft.jobs, cron=draft.cron)


def several(on="pull_request", **jobs):
    return drafted(yaml.safe_dump({"on": on, "jobs": jobs}, sort_keys=False))


def hooks_of(leg):
    return {key: [step.model_dump(exclude_defaults=True) for step in steps] for key, steps in leg.hooks.items()}


def job(*steps, **keys):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps or ["pytest"]]
    return {"runs-on": "ubuntu-latest", "steps": [CHECKOUT, *[PYTHON] * ("container" not in keys), *steps], **keys}


def one(*steps, on="pull_request", files=None, **keys):
    return drafted(yaml.safe_dump({"on": on, "jobs": {"unit": job(*steps, **keys)}}, sort_keys=False), files)


@pytest.fixture
def run(tmp_path):
    """Runs each leg in the shell that a job gives it, and returns what each printed and whether it passed."""
    (tmp_path / "sub dir").mkdir()
    given = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "KEY": "a 'b' $c", "TMPDIR": str(tmp_path)}

    def run(found):
        for leg in found.legs.values():
            command = in_any_image(script(str(tmp_path), [], leg.run))
            done = subprocess.run(command, env=given | leg.env, input="", capture_output=True, text=True)
            yield done.stdout.strip().replace(str(tmp_path), "."), done.returncode == 0

    return lambda found: list(run(found))


@pytest.mark.parametrize(
    ("steps", "printed", "passes"),
    [
        (["cd 'sub dir'\nexport A=1\nset +e", "echo $PWD$A", "false", "echo no"], ".", False),
        (["exit 0", "echo yes"], "yes", True),
        (["false\necho no"], "", False),
        (["false && true", "echo no"], "", False),
        (["false | true", "echo yes"], "yes", True),
        ([{"run": "false | true", "shell": "bash"}, "echo no"], "", False),
        ([{"run": "false\necho no", "continue-on-error": True}, "echo yes"], "yes", True),
        ([{"run": "false\necho yes", "shell": "bash {0}"}], "yes", True),
        ([{"run": "pwd", "working-directory": "sub dir"}, "pwd"], "./sub dir\n.", True),
        ([{"run": "true", "working-directory": "absent"}, "echo no"], "", False),
        ([{"run": "import sys\nprint('STEP', sys.stdin.read())", "shell": "python"}], "STEP", True),
        (["cat\ncat <<STEP\nyes\nSTEP\n", "echo 2"], "yes\n2", True),
        (["echo 1 \\", "echo 2"], "1\n2", True),
        ([{"run": 'echo "$A ${{ env.A }}" | tr -d 1', "env": {"A": "1;"}}, "echo $A."], "; ;\n.", True),
        ([{"run": 'echo "$A"', "env": {"A": "$(false) 'x' `y`"}}], "$(false) 'x' `y`", True),
        ([{"run": "echo yes", "env": {"A": "1"}, "if": "env.A == 1"}], "yes", True),
        (['echo "A=b c" >> $GITHUB_ENV; echo $A.', "echo $A ${{ env.A }}"], ".\nb c b c", True),
        (["echo /first >> $GITHUB_PATH", "echo ${PATH%%:*}"], "/first", True),
        (["echo A=1 > vars; cat vars >> $GITHUB_ENV", "echo ${{ env.A }}"], "1", True),
        (["cd /; echo ${{ github.workspace }} $GITHUB_WORKSPACE ${{ github.repository }}"], ". . acme/lib", True),
        ([{"run": 'echo "$A"', "env": {"A": "<${{ secrets.key }}>"}}], "<a 'b' $c>", True),
        (['echo "${{ secrets.KEY }}"'], "a 'b' $c", True),
        (["echo '${{ '${{' }} x }}'"], "${{ x }}", True),
        ([{"run": "echo yes", "timeout-minutes": 1, "name": "a\nfalse"}], "yes", True),
    ],
)
def test_each_step_does_what_it_did_in_its_own_shell(run, steps, printed, passes):
    found = one(*steps)
    assert (found.verdicts, run(found)) == (["drafted"], [(printed, passes)])


def test_a_script_that_a_step_names_passes_its_variables_on(run, tmp_path):
    (tmp_path / "set.sh").write_text(text := "echo A=1 >> $GITHUB_ENV\n")
    assert run(one("sh set.sh", "echo $A", files={"set.sh": text})) == [("1", True)]


MATRIX = """\
on: pull_request
env: {MODE: on, LEVEL: 1.0, WHO: workflow}
defaults: {run: {working-directory: sub dir}}
jobs:
  unit:
    runs-on: ${{ matrix.os }}
    env: {WHO: job}
    continue-on-error: ${{ matrix.new == true }}
    strategy:
      matrix:
        os: [ubuntu-latest, macos-15]
        python: [3.9, 3.10]
        torch: [old, new]
        exclude: [{python: 3.9, torch: new}, {os: macos-15, torch: old}]
        include: [{torch: new, extra: x}, {os: ubuntu-latest, python: "3.13", torch: nightly, new: true}]
    steps:
      - uses: actions/checkout@v4
      - {uses: actions/setup-python@v5, with: {python-version: "${{ matrix.python }}", cache: pip}}
      - run: echo ${{ matrix.torch }}${{ matrix.extra }} $MODE $LEVEL $WHO $PWD
"""


def test_a_matrix_gives_just_githubs_entries(run):
    found = drafted(MATRIX)
    entries = [(leg.python, *leg.runner, leg.required) for leg in found.legs.values()]
    linux = [(python, "ubuntu-latest", True) for python in ("3.9", "3.10", "3.10")]
    assert entries == [*linux, ("3.10", "macos-15", True), ("3.13", False)]
    printed = ("old", "old", "newx", "newx", "nightly")
    assert run(found) == [(f"{each} on 1.0 job ./sub dir", True) for each in printed]
    assert ({leg.key for leg in found.legs.values()}, found.verdicts) == ({"unit", "unit-2"}, ["drafted"])
    assert {(leg.timeout_minutes, leg.cache) for leg in found.legs.values()} == {(360, ("pip",))}
    assert "GitHub reads a number: 3.10, 1.0." in found.said


@pytest.mark.parametrize("text", ["{word}", "{words}", "$"])
def test_text_that_looks_like_a_placeholder_stays_text(run, text):
    found = one(f"echo '{text}${{{{ matrix.word }}}}'", strategy={"matrix": {"word": ["a", "{word}"]}})
    assert run(found) == [(f"{text}a", True), (text + "{word}", True)]


def test_each_trigger_keeps_its_filter_and_its_steps():
    on = {
        "pull_request": {"paths-ignore": ["docs/**"]},
        "push": {"branches": ["main"]},
        "schedule": [{"cron": "0 1 * * *"}, {"cron": "0 2 * * 0"}],
    }
    found = one("pytest", {"run": "soak", "if": "github.event.schedule == '0 2 * * 0'"}, on=on)
    assert [(leg.when, leg.paths, leg.cron, leg.run) for leg in found.legs.values()] == [
        (("pr", "daily"), ("**", "!docs/**"), "0 1 * * *", "pytest\n"),
        (("push",), (), None, "pytest\n"),
        (("daily",), (), "0 2 * * 0", "pytest\nsoak\n"),
    ]
    assert found.verdicts == ["drafted"]


def test_a_push_to_any_branch_stands_for_pull_requests_and_a_label_stays_one():
    assert one(on="push").legs["unit"].when == ("push", "pr")
    assert one(**{"if": "contains(github.event.pull_request.labels.*.name, 'gpu')"}).legs["unit"].label == "gpu"


def test_a_push_to_any_branch_still_tests_what_pull_request_does_not():
    def due(*steps, on):
        return [(leg.when, leg.paths, leg.run) for leg in one(*steps, on=on).legs.values()]

    assert due("a", on=["push", "pull_request"]) == [(("push", "pr"), (), "a\n")]
    assert due("a", on={"push": {"branches-ignore": ["main"]}}) == [(("pr",), (), "a\n")]
    assert due("a", on={"push": None, "pull_request": {"paths": ["src/**"]}}) == [(("push", "pr"), (), "a\n")]
    slow = {"run": "slow", "if": "github.event_name == 'push'"}
    assert (("push", "pr"), (), "a\nslow\n") in due("a", slow, on=["push", "pull_request"])


def test_include_and_exclude_match_a_number_in_quotes_as_github_does(run):
    matrix = {"v": [3.9, "3.11"], "x": ["a", "b"], "exclude": [{"v": "3.9", "x": "B"}]}
    matrix["include"] = [{"v": 3.11, "e": "!"}]
    step = "echo ${{ matrix.v }}${{ matrix.x }}${{ matrix.e }} ${{ strategy.job-index }}/${{ strategy.job-total }}"
    printed = [each for each, _ in run(one(step, strategy={"matrix": matrix}))]
    assert printed == ["3.9a 0/3", "3.11a! 1/3", "3.11b! 2/3"]


def test_a_file_is_read_however_its_editor_saved_it():
    saved = "\ufeff" + MATRIX.replace("pull_request\n", "pull_request\t# Why\n").replace("\n", "\r\n")
    assert drafted(saved).text == drafted(MATRIX).text


@pytest.mark.parametrize(
    ("action", "given", "said"),
    [
        (PYTHON, {"cache": "pip", "token": "${{ github.token }}"}, "3.12 is guessed for a setup-python"),
        (PYTHON, {"python-version-file": "pyproject.toml"}, "3.12 is guessed for pyproject.toml"),
        ({"uses": "astral-sh/setup-uv@v6"}, {"version": "0.7.x", "github-token": "${{ github.token }}"}, "0.7.x"),
        (CHECKOUT, {"ref": "${{ github.event.pull_request.head.sha }}"}, "in place of its head"),
        (CHECKOUT, {"ref": "${{ inputs.ref }}"}, "run: |"),
    ],
)
def test_a_setup_actions_usual_inputs_leave_no_job_out(action, given, said):
    steps = [CHECKOUT, action | {"with": given}, {"run": "pytest"}]
    found = drafted(yaml.safe_dump({"on": "pull_request", "jobs": {"unit": job() | {"steps": steps}}}))
    assert (found.verdicts, said in found.said + found.text) == (["drafted"], True)


def test_a_container_keeps_its_runner_options_and_secrets():
    container = {"image": "ubuntu", "options": '--gpus all --shm-size "16gb" --init', "volumes": ["/a:/b"]}
    container["env"] = {"HF_TOKEN": "${{ secrets.HF_TOKEN }}"}
    leg = one(container=container, **{"runs-on": ["self-hosted", "gpu"], "timeout-minutes": 90}).legs["unit"]
    assert (leg.image, leg.runner, leg.secrets) == ("ubuntu:latest", ("self-hosted", "gpu"), ("HF_TOKEN",))
    assert (leg.docker_options, leg.timeout_minutes) == (
        ("--gpus=all", "--shm-size=16gb", "--init", "--volume=/a:/b"),
        90,
    )


def test_a_job_waits_as_it_did_wherever_a_leg_can():
    jobs = {
        "quality": job(),
        "gpu": job(needs="quality", **{"runs-on": "gpu"}),
        "hosted": job(needs=["quality", "gpu"]),
        "docs": {"uses": "./.github/workflows/docs.yml"},
        "links": job(needs="docs"),
    }
    found = drafted(yaml.safe_dump({"on": "pull_request", "jobs": jobs}))
    after = {name: leg.after for name, leg in found.legs.items()}
    assert after == {"ci-quality": (), "gpu": ("ci-quality",), "hosted": ("ci-quality",), "links": ()}
    assert 'It no longer waits for ci.yml, job "gpu": ' in found.said
    assert 'job "links": INCOMPLETE - Missing: It no longer waits for ci.yml, job "docs"' in found.said


@pytest.mark.parametrize(
    ("steps", "keys", "verdict", "said"),
    [
        ([{"uses": "acme/test@gone"}, "true"], {}, "left out", "git ls-remote https://github.com/acme/test gone"),
        ([{"uses": "acme/test@v1"}, "true"], {"container": "ubuntu"}, "left out", "acme/test in its container"),
        (["true", {"uses": "acme/test@v1"}], {"container": "ubuntu"}, "INCOMPLETE", "now runs outside the container"),
        (
            ["true", {"uses": "acme/test@v1"}],
            {"permissions": {"checks": "write"}},
            "INCOMPLETE",
            "longer write: checks",
        ),
        (["echo A=1 >> $GITHUB_ENV", {"uses": "acme/test@v1"}], {}, "INCOMPLETE", "does not reach `finally`"),
        ([{"uses": "acme/test@v1"}, "a", {"run": "x", "if": "env.A"}, "b"], {}, "left out", "`env.A`"),
        ([{"uses": "acme/test@v1", "with": {"a": "${{ vars.A }}"}}], {}, "left out", "`vars.A`"),
        (["true", {"uses": "pypa/gh-action-pypi-publish@v1"}], {}, "left out", "seems to publish"),
        ([{"uses": "docker/build-push-action@v6", "with": {"push": True}}], {}, "left out", "seems to publish"),
        ([{"run": "twine upload dist/*", "shell": "pwsh"}], {}, "left out", "It publishes"),
        ([{"run": "gh ${{ github.token }}", "shell": "pwsh"}], {}, "left out", "GitHub token"),
        (["true"], {"outputs": {"a": "b"}}, "INCOMPLETE", "No leg gets its `outputs`"),
        (["true"], {"on": {"workflow_dispatch": None, "release": None}}, "left out", "No leg runs on `release`"),
        (["true"], {"runs-on": "macos-15", "container": "ubuntu"}, "left out", "runs no containers"),
        (["true"], {"services": {"db": {}}}, "left out", "It has `services`"),
        (["true"], {"environment": "prod"}, "left out", "It has `environment`"),
        (["true"], {"if": "github.repository == 'other/lib'"}, "left out", "is false here"),
        (["true"], {"on": "pull_request_target"}, "left out", "No leg runs on `pull_request_target`"),
        (["true"], {"on": {"pull_request": {"types": ["closed"]}}}, "left out", "only when a pull request is closed"),
        (["true"], {"on": {"push": {"branches": ["docs"]}}}, "left out", "is not for main"),
        (["true"], {"strategy": {"matrix": "${{ fromJSON(needs.a.outputs.b) }}"}}, "left out", "`needs.a`"),
        (["true"], {"env": {"A": "${{ secrets.PYPI_TOKEN }}"}}, "left out", "platform's credentials"),
        (["true"], {"env": {"A": "${{ github.token }}"}}, "left out", "GitHub token"),
        (["true"], {"env": {"A": "${{ vars.A }}"}}, "left out", "`vars.A`"),
        (["true"], {"env": {"A": "${{ toJSON(secrets) }}"}}, "left out", "`secrets`"),
        (["echo ${{ github.ref }}"], {}, "left out", "github.ref"),
        (["echo '${{ secrets.KEY }}'"], {}, "left out", "would not expand"),
        (["echo ${{ 1 + }}"], {}, "left out", "cannot be worked out"),
        (["echo $GITHUB_SHA"], {"container": "python:3.12"}, "left out", "It reads GITHUB_SHA"),
        (["echo 'A<<E' >> $GITHUB_ENV"], {}, "left out", "several lines"),
        (["twine upload dist/*"], {}, "left out", "It publishes"),
        ([{"run": "ls", "shell": "pwsh"}], {"container": "ubuntu"}, "left out", "Its shell is pwsh"),
        ([CHECKOUT | {"with": {"ref": "dev"}}], {}, "left out", "It gives actions/checkout `ref`"),
        ([PYTHON, "true"], {"container": "ubuntu"}, "drafted", "uv fetches its Python"),
        (["true", {"run": "slow", "if": "inputs.slow"}], {}, "INCOMPLETE", 'Step "slow" is in no leg'),
        (["true", {"run": "x", "if": "github.event.pull_request.draft"}], {}, "INCOMPLETE", 'Step "x" is skipped'),
        (["true"], {"on": {"push": {"branches": ["main"], "tags": ["v*"]}}}, "INCOMPLETE", "not run on a pushed tag"),
        (["true"], {"strategy": {"matrix": {"unused": [1, 2]}}}, "INCOMPLETE", "(2) has no leg of its own"),
        (["./deploy"], {"on": DAILY, "permissions": {"contents": "write"}}, "left out", "seems to publish"),
        (["echo ${{ github.run_id }}"], {"container": "python:3.12"}, "left out", "It reads GITHUB_RUN_ID"),
        (["echo ${{ github.sha }}; uv publish --dry-run"], {"on": DAILY}, "drafted", "drafted"),
        (["true", {"run": "x", "if": "runner.os == 'Windows'"}], {}, "drafted", 'Step "x" is in no leg'),
        (
            ["true", {"run": "x", "if": "always()"}],
            {"container": "ubuntu"},
            "drafted",
            'Step "x" no longer runs after a failure',
        ),
        (["true", {"uses": "codecov/codecov-action@gone"}], {}, "drafted", "since it tests nothing"),
        (["true"], {"runs-on": "ubuntu-slim"}, "drafted", "cut to 15 minutes"),
        (["true"], {"if": "github.actor != 'bot'"}, "drafted", "Its `if` is: github.actor != 'bot'"),
    ],
)
def test_what_does_not_carry_over_is_named(steps, keys, verdict, said):
    found = one(*steps, **keys)
    assert (found.verdicts, bool(found.legs)) == ([verdict], verdict != "left out")
    assert said in found.said


def test_actions_stay_around_the_commands_that_test_with_their_conditions():
    setup = {"uses": "a/setup@v1", "id": "tool", "with": {"v": "${{ matrix.v }}", "sha": "${{ github.sha }}", "n": 3}}
    found = one(
        "make deps",
        setup,
        "echo ${{ steps.tool.outputs.path }}",
        "pip install .",
        "pytest",
        {"uses": "codecov/codecov-action@v5", "with": {"token": "${{ secrets.KEY }}"}},
        {"uses": "./report", "if": "always()"},
        {"run": "cat log", "if": "failure()"},
        {"uses": "./main", "if": "${{ github.actor == 'x' }}"},
        {"uses": "./never", "if": "matrix.v == 'c'"},
        strategy={"matrix": {"v": ["a", "b"]}},
        env={"T": "${{ secrets.HF_TOKEN }}"},
    )
    assert (found.verdicts, list(found.legs)) == (["drafted"], ["unit-a", "unit-b"])
    leg = found.legs["unit-b"]
    assert (leg.run, leg.secrets) == ('export T="${HF_TOKEN}"\npip install .\npytest\n', ("HF_TOKEN", "KEY"))
    steps = hooks_of(leg)
    assert [step.pop("env") for each in steps.values() for step in each] == [{"T": "${{ secrets.HF_TOKEN }}"}] * 7
    assert steps == {
        "before": [
            {"run": "make deps", "shell": "bash -e {0}"},
            {"uses": f"a/setup@{PIN}", "id": "tool", "with": {"v": "b", "sha": "${{ github.sha }}", "n": "3"}},
            {"run": "echo ${{ steps.tool.outputs.path }}", "shell": "bash -e {0}"},
        ],
        "finally": [
            {"if": "success()", "uses": f"codecov/codecov-action@{PIN}", "with": {"token": "${{ secrets.KEY }}"}},
            {"uses": "./report"},
            {"if": "failure()", "run": "cat log", "shell": "bash -e {0}"},
            {"if": "success() && (github.actor == 'x')", "uses": "./main"},
        ],
    }


def test_a_variable_that_an_action_may_have_set_is_read_when_the_leg_runs():
    assert "echo ${CUDA_PATH}" in one({"uses": "./cuda"}, "echo ${{ env.CUDA_PATH }}").legs["unit"].run


def test_a_job_of_actions_alone_keeps_its_second_checkout():
    other = {"uses": f"actions/checkout@{PIN}", "with": {"repository": "a/ci", "path": "ci"}}
    leg = one(other, {"uses": "./ci/test"}).legs["unit"]
    assert (hooks_of(leg), leg.run) == ({"before": [other, {"uses": "./ci/test"}]}, "true")


def test_each_system_keeps_its_label_its_steps_and_its_shell():
    labels = ["ubuntu-24.04-arm", "macos-15", "macos-15-intel", "windows-2025"]
    steps = [{"run": "Get-Date", "if": "runner.os == 'Windows'"}, "pytest ${{ runner.os }} ${{ runner.arch }}"]
    found = one(*steps, strategy={"matrix": {"os": labels}}, **{"runs-on": "${{ matrix.os }}"})
    assert [(*leg.runner, *leg.run.split()[1:], hooks_of(leg)) for leg in found.legs.values()] == [
        ("ubuntu-24.04-arm", "Linux", "ARM64", {}),
        ("macos-15", "macOS", "ARM64", {}),
        ("macos-15-intel", "macOS", "X64", {}),
        ("windows-2025", "Windows", "X64", {"before": [{"run": "Get-Date", "shell": "pwsh"}]}),
    ]
    runner = one(**{"runs-on": {"group": "gpu", "labels": "a10"}}).legs["unit"].runner
    assert (runner.group, runner.labels) == ("gpu", ("a10",))


def test_a_matrix_that_lacks_a_few_combinations_excludes_them(run):
    matrix = {"a": [1, 2], "b": ["x", "y", "z"], "exclude": [{"a": 1, "b": "x"}]}
    found = one("echo ${{ matrix.a }}${{ matrix.b }}", strategy={"matrix": matrix})
    assert yaml.safe_load(found.text)["tests"]["unit"]["exclude"] == [{"a": "1", "b": "x"}]
    assert sorted(printed for printed, _ in run(found)) == ["1y", "1z", "2x", "2y", "2z"]


def test_a_job_that_only_a_person_starts_is_manual_and_has_its_inputs_defaults(run):
    on = {"workflow_dispatch": {"inputs": {"a": {"default": "x"}, "b": {"type": "boolean"}, "c": {"required": True}}}}
    assert (one(on=on).legs["unit"].when, one(on=on).verdicts) == (("manual",), ["drafted"])
    found = one("echo ${{ inputs.a }} ${{ github.event.inputs.b }}", on=on)
    assert (run(found), found.verdicts) == ([("x false", True)], ["INCOMPLETE"])
    assert one({"uses": "./a", "with": {"c": "${{ github.event.inputs.c }}"}}, on=on).verdicts == ["left out"]
    by_hand = job(needs="unit", **{"if": "github.event_name == 'workflow_dispatch'"})
    legs = several(on | {"pull_request": None}, unit=job(), soak=by_hand).legs
    assert [(leg.when, leg.after) for leg in legs.values()] == [(("pr",), ()), (("manual",), ("unit",))]


@pytest.mark.parametrize(
    ("path", "given", "expected"),
    [
        ("out/*.so", {"name": "lib-b", "path": "out"}, ("build-b",)),
        ("./out", {"pattern": "lib-*", "path": "out/", "merge-multiple": True}, ("build-a", "build-b")),
        ("lib.so", {"name": "lib-a"}, ("build-a",)),
        ("out/lib.so", {"name": "lib-a"}, "puts them back in out/"),
        ("out", {"pattern": "lib-*", "path": "out"}, "It moves the files"),
        ("out", {"name": "other", "path": "out"}, "No drafted job that it needs uploads"),
        ("/tmp/out", {"name": "lib-a", "path": "/tmp/out"}, "An upload of /tmp/out is dropped"),
        ("out", {"name": "lib-a", "path": "out", "run-id": 1}, "`run-id`"),
    ],
)
def test_files_pass_between_legs_if_they_come_back_where_they_were(path, given, expected):
    upload = {"uses": "actions/upload-artifact@v4", "with": {"name": "lib-${{ matrix.v }}", "path": path}}
    build = job("make ${{ matrix.v }}", upload, strategy={"matrix": {"v": ["a", "b"]}})
    use = job({"uses": "actions/download-artifact@v4", "with": given}, "pytest", needs="build")
    found = several(["push", "pull_request"], build=build, use=use)
    if isinstance(expected, str):
        assert (found.verdicts, expected in found.said) == (["drafted", "left out"], True)
    else:
        assert (found.verdicts, found.legs["use"].downloads) == (["drafted"] * 2, expected)
        assert found.legs["build-a"].artifacts == (path.removeprefix("./"),)


def test_a_call_of_another_repos_workflow_becomes_entries_of_jobs():
    uses = "a/b/.github/workflows/docs.yml@"
    call = {"uses": f"{uses}main", "with": {"sha": "${{ github.sha }}", "v": "${{ matrix.v }}", "fast": True}}
    call |= {"secrets": {"key": "${{ secrets.KEY }}"}, "permissions": {"contents": "read", "pages": "write"}}
    found = several(
        {"pull_request": {"paths": ["docs/**"]}} | DAILY, docs=call | {"strategy": {"matrix": {"v": [1, 2]}}}
    )
    keys = {"uses": uses + PIN, "when": ["pr", "daily"], "paths": ["docs/**"], "secrets": ["KEY"]}
    keys["permissions"] = {"pages": "write"}
    given = [{"with": {"sha": "${{ github.sha }}", "v": v, "fast": "true"}} for v in "12"]
    assert found.jobs == {"ci": keys | given[0], "ci-2": keys | given[1]}
    assert (found.verdicts, found.legs, found.cron) == (["drafted"], {}, "0 1 * * *")
    assert several({"schedule": [{"cron": "0 1 * * *"}, {"cron": "0 2 * * 0"}]}, docs=call).verdicts == ["INCOMPLETE"]
    assert several(docs=call | {"secrets": {"key": "${{ secrets.b }}"}}).jobs["ci"]["secrets"] == {"key": "B"}
    for change in ({"secrets": "inherit"}, {"secrets": {"key": "${{ github.token }}"}}, {"uses": f"{uses}gone"}):
        assert several(docs=call | change).verdicts == ["left out"]
    assert several(unit=job(), docs=call | {"needs": "unit"}).verdicts == ["drafted", "left out"]


def test_a_step_that_frees_the_disk_spares_the_legs_python():
    steps = [CHECKOUT, {"run": 'sudo rm -rf /opt/ghc "$AGENT_TOOLSDIRECTORY"'}, PYTHON]
    found = drafted(yaml.safe_dump({"on": "pull_request", "jobs": {"unit": job() | {"steps": steps}}}))
    assert 'sudo rm -rf /opt/ghc "/opt/hostedtoolcache/CodeQL"' in found.legs["unit"].run
    assert "only CodeQL is deleted" in found.said


@pytest.mark.parametrize(
    "text",
    ["", "- a", "on: [", "? [a]\n: b", "on: push\njobs: 3", "on: push\njobs: {a: {needs: a}}", "on: 1\njobs: {a: }"]
    + [
        f"on: push\njobs: {{a: {{runs-on: x, steps: [{{uses: actions/checkout@v4}}, {step}], {key}}}}}"
        for step, key in [
            ("3", ""),
            ("{run: x, env: 3}", ""),
            ("{run: x, timeout-minutes: soon}", ""),
            ('{run: "\\0"}', ""),
            ("{run: x}", "strategy: {matrix: {a: 1}}"),
            ("{run: x}", "strategy: {matrix: {include: [1]}}"),
            ("{run: x}", "container: [1]"),
            ("{run: x}", "defaults: 1"),
        ]
    ],
)
def test_a_workflow_that_github_cannot_run_either_is_left_out(text):
    assert drafted(text).verdicts == ["left out"]
