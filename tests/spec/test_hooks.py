"""A leg's `before` and `finally`, as a library writes them."""

import json

import pytest

from slipway.ci.tasks import LegDefinition
from slipway.spec.library import written
from tests.spec.test_library import read, refusals

SHA = "1" * 40
APPROVING = {"fork_secrets": True, "visibility": "public", "teams": {"infra": "admin"}}


def with_step(step, key="before", more=""):
    return f"tests:\n  t:\n    python: '3.12'\n    run: x\n    {key}:\n      - run: ok\n      - {step}\n    {more}"


def test_steps_keep_their_text_get_a_shell_and_take_the_matrixs_values():
    text = f"""\
        tests:
          t:
            matrix: {{uv: [0.10]}}
            python: 3.12
            run: x
            secrets: HF_TOKEN
            before:
              - {{uses: astral-sh/setup-uv@{SHA}, id: uv, with: {{version: {{uv}}, enable-cache: true}}}}
              - if: runner.os == 'Linux' && steps.uv.outputs.uv-version != '1.0'
                run: echo "${{{{ format('{{0}} secrets.A', github.event.number) }}}}"
                working-directory: ci
                continue-on-error: true
            finally:
              - uses: ./.github/actions/upload
                env: {{TOKEN: "${{{{ secrets.hf_token || secrets['GITHUB_TOKEN'] }}}}"}}
        """
    repo = read(text)
    assert LegDefinition.of("t", repo.tests["t-0.10"]).hooks == {
        "before": [
            {"uses": f"astral-sh/setup-uv@{SHA}", "id": "uv", "with": {"version": "0.10", "enable-cache": "true"}},
            {
                "if": "runner.os == 'Linux' && steps.uv.outputs.uv-version != '1.0'",
                "run": "echo \"${{ format('{0} secrets.A', github.event.number) }}\"",
                "shell": "bash",
                "working-directory": "ci",
                "continue-on-error": True,
            },
        ],
        "finally": [
            {"uses": "./.github/actions/upload", "env": {"TOKEN": "${{ secrets.hf_token || secrets['GITHUB_TOKEN'] }}"}}
        ],
    }
    assert read(json.dumps(written(repo))).tests["t-0.10"].hooks == repo.tests["t-0.10"].hooks


@pytest.mark.parametrize("key", ["before", "finally"])
@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("uses: astral-sh/setup-uv@v6", "git ls-remote https://github.com/astral-sh/setup-uv v6 'v6^{}'"),
        ("uses: github/codeql-action/init", "git ls-remote https://github.com/github/codeql-action HEAD"),
        ("uses: docker://alpine:3", "End it with the image's digest"),
        ("uses: .github/actions/own", "or ./FOLDER for one of this repo"),
        ("uses: ./../other", "is no action"),
        (f"uses: a/b/.github/workflows/c.yml@{SHA}", "The stack's `jobs` can call it"),
        ("{uses: ./a, run: b}", "a step has either `uses` or `run`"),
        ("name: idle", "a step has either `uses` or `run`"),
        ("{run: a, with: {b: c}}", "with: is not for a step with `run`"),
        ("{uses: ./a, shell: sh}", "shell: is not for a step with `uses`"),
        ("{run: a, timeout-minutes: 5}", "timeout-minutes: unknown key. Expected uses, with, run"),
        ("{run: a, working_directory: b}", 'Did you mean "working-directory"?'),
        ("pip install a", 'expected a map, not "pip install a"'),
        ("run: echo ${{ matrix.os }}", "For a value of the leg's matrix, write {KEY}"),
        ("{run: a, if: vars.ON}", "a step cannot read `vars`. Put the value in the leg's `env`"),
        ("run: echo ${{ secrets.HF_TOKEN }}", "Add HF_TOKEN there"),
        ("run: echo ${{ toJSON(secrets) }}", "only the leg's `secrets`, each by its name"),
        ("run: echo ${{ github.sha", "does not end"),
        ("{run: a, if: runner.os = 'Linux'}", 'GitHub could not read this. Unexpected "="'),
        ("{run: a, if: succes()}", '"succes" is not available'),
        ('{run: a, if: runner.os == "Linux"}', "only in single quotes"),
        ("run: echo ${{ }}", "ends too soon"),
        ("uses: ./.github/workflows/c.yml", "The stack's `jobs` can call it"),
        ("run: echo ${{ github.event.pull_request.title }}", "which the shell would run. Pass it in `env`"),
        ("run: echo ${{ github['head_ref'] }}", "which the shell would run"),
        ("{run: a, if: \"steps.build.outcome == 'success'\"}", 'has the id "build"'),
        (f"uses: actions/checkout@{SHA}", "would replace the commit under test"),
        (f"{{uses: actions/checkout@{SHA}, with: {{path: ./}}}}", "would replace the commit under test"),
    ],
)
def test_a_step_that_cannot_work_is_refused_at_its_line_with_the_way_out(key, step, message):
    [found] = refusals(with_step(step, key))
    assert found.startswith(f"7: tests.t.{key}[1]")
    assert message in found


def test_another_repo_may_be_checked_out_beside_the_code():
    step = f"{{uses: actions/checkout@{SHA}, with: {{repository: a/data, path: data}}}}"
    assert len(read(with_step(step)).tests["t"].before) == 2


def test_only_a_leg_with_secrets_may_not_save_a_cache_in_the_clear():
    step = f"{{uses: actions/cache@{SHA}, with: {{path: a, key: b}}}}"
    assert read(with_step(step)).tests["t"].before
    [found] = refusals(with_step(step, more="secrets: HF_TOKEN"))
    assert "Use the leg's `cache`, which is encrypted" in found


@pytest.mark.parametrize("ref", ["${{ github.head_ref }}", "refs/pull/${{ github.event.number }}/head"])
def test_an_approved_forks_leg_may_not_follow_its_branch(ref):
    text = with_step(f"{{uses: ./submit, with: {{ref: '{ref}'}}}}", more="secrets: HF_TOKEN")
    assert read(text).tests["t"].before
    [found] = refusals(text, **APPROVING)
    assert "can move after the approval" in found


def test_nor_may_a_leg_whose_files_such_a_leg_downloads():
    text = with_step("run: git checkout $SLIPWAY_BRANCH", more="artifacts: out/")
    assert read(text, **APPROVING).tests["t"].before
    [found] = refusals(f"{text}\n  user: {{python: '3.12', run: x, secrets: HF_TOKEN, downloads: t}}", **APPROVING)
    assert "can move after the approval" in found


def test_a_container_is_refused_as_a_step_on_another_system():
    [found] = refusals(with_step(f"uses: docker://a@sha256:{'1' * 64}", more="runner: macos-15"))
    assert "a macOS runner runs no containers" in found
