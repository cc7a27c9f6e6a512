"""The commands that need no sandbox, as a shell sees them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from slipway.cli import main
from slipway.workflows.tools import tools_files
from tests.spec.projects import HEAD, write

ROOT = Path(__file__).parents[2]
LEG = "repos:\n  lib:\n    tests:\n      cpu: {image: 'python:3.12', run: pytest, secrets: [HF_TOKEN]}\n"


@pytest.fixture
def slipway(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["slipway", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run


def test_the_shipped_stacks_are_valid(slipway):
    code, out, err = slipway("check", "-C", ROOT)
    assert (code, err) == (0, "")
    assert [line.split(":")[0] for line in out.splitlines() if ": ok" in line] == ["dev", "prod", "sandbox", "staging"]


def test_mistakes_of_all_stacks_come_together_and_a_shared_one_once(slipway, tmp_path):
    write(tmp_path, base="oops: 1\n", a="extends: base.yaml\n" + HEAD, b="extends: base.yaml\n", c=HEAD + "\tx: 1\n")
    code, out, err = slipway("check", "-C", tmp_path)
    assert (code, out) == (1, "")
    assert [line.split(": ")[0] for line in err.splitlines()] == [
        "stacks/b.yaml:1",
        "stacks/base.yaml:1",
        "stacks/c.yaml:2",
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "expected"),
    [
        ('"123456789012"', "1234", "aws.account: "),
        ("aws: ", "x-aws: ", "repos.trainer.images: images are staged in ECR"),
        ("matrix: ", "matirx: ", "repos.trainer.images.matirx: "),
        ("pytorch_stage", "trainer_stage", "repos.trainer.images.after"),
    ],
)
def test_a_mistake_that_leaves_no_workflows_to_derive_is_still_a_message(slipway, tmp_path, right, wrong, expected):
    files = {name: (ROOT / f"stacks/{name}.yaml").read_text().replace(right, wrong) for name in ("base", "prod")}
    code, _, err = slipway("check", "-C", write(tmp_path, **files))
    assert code == 1
    assert expected in err


@pytest.mark.parametrize(
    ("files", "places"),
    [
        ({"a": "extends: b.yaml\n", "b": "extends: a.yaml\n"}, ["a.yaml:1", "b.yaml:1"]),
        ({"a": "extends: a.yaml\n"}, ["a.yaml:1"]),
        ({"a": 'extends: "\\0"\n'}, ["a.yaml:1"]),
        ({"base": "repos: {}\n", "a": "extends: base.yaml\n\t" + HEAD}, ["a.yaml:2"]),
        ({"base": "repos: {}\n", "a": HEAD + "extends: base\n"}, ["a.yaml:2"]),
        ({"a": HEAD + "oops: 1\n", "Pulumi.a": "config: ["}, ["Pulumi.a.yaml:1", "a.yaml:2"]),
    ],
)
def test_a_broken_file_is_reported_and_neither_hides_nor_invents_a_mistake(slipway, tmp_path, files, places):
    code, _, err = slipway("check", "-C", write(tmp_path, **files))
    assert (code, [line.split(": ")[0] for line in err.splitlines()]) == (1, [f"stacks/{place}" for place in places])


def test_a_loop_of_links_is_a_message(slipway, tmp_path):
    (write(tmp_path, a=HEAD) / "stacks/b.yaml").symlink_to("b.yaml")
    assert slipway("check", "-C", tmp_path)[2].startswith("stacks/b.yaml:1: cannot be read")


def test_a_private_key_is_asked_for_from_a_file(slipway, tmp_path):
    out = slipway("check", "-C", write(tmp_path, prod=HEAD + "previews: {repo: infra}\n"))[1]
    assert "--stack prod PREVIEW_APP_PRIVATE_KEY < private-key.pem\n" in out


def test_one_stack_is_checked_without_the_mistakes_of_others(slipway, tmp_path):
    assert slipway("check", "--stack", "a", "-C", write(tmp_path, a=HEAD, b="\t")) == (0, "a: ok, 0 repos\n", "")


@pytest.mark.parametrize("only", [(), ("--stack", "dev")])
def test_two_stacks_cannot_manage_one_repo(slipway, tmp_path, only):
    dev = "github: {owner: ACME, deploy_app: 1, repo_prefix: dev-}\nrepos: {lib: {}}\n"
    code, _, err = slipway("check", *only, "-C", write(tmp_path, prod=HEAD + "repos: {Dev-lib: {}}\n", dev=dev))
    assert code == 1
    assert "stacks/dev.yaml:2: repos.lib: the stacks dev and prod both manage acme/dev-lib" in err
    assert slipway("check", *only, "-C", write(tmp_path, prod=HEAD + "repos: {lib: {}}\n"))[0] == 0


@pytest.mark.parametrize(
    ("config", "fault"),
    [
        ("encryptionsalt: x", "is not set"),
        ("config: {'other-project:HF_TOKEN': {secure: x}}", "is not set"),
        ("config: {'slipway:HF_TOKEN': hunter2}", "is stored in the clear"),
        ("config: {'slipway:HF_TOKEN': {secure: x}}", None),
        ("config: {'slipway:lib.HF_TOKEN': {secure: x}}", None),
    ],
)
def test_a_missing_or_clear_secret_prints_the_line_that_supplies_it(slipway, tmp_path, config, fault):
    write(tmp_path, prod=HEAD + LEG, **{"Pulumi.prod": config})
    (tmp_path / "Pulumi.yaml").write_text("name: slipway\n")
    code, _, err = slipway("check", "-C", tmp_path)
    assert code == bool(fault)
    if fault:
        assert err.startswith("stacks/prod.yaml:5: repos.lib.tests.cpu.secrets: HF_TOKEN")
        assert fault in err
        assert err.endswith("pulumi config set --secret --stack prod HF_TOKEN\n")
        assert "hunter2" not in err


def test_a_setting_may_come_from_the_projects_own_config(slipway, tmp_path):
    write(tmp_path, prod=HEAD + "previews: {repo: infra}\n", **{"Pulumi.prod": "config: {}"})
    assert "PREVIEW_APP_ID" in slipway("check", "-C", tmp_path)[2]
    (tmp_path / "Pulumi.yaml").write_text("name: infra\nconfig: {PREVIEW_APP_ID: 7}\n")
    assert "PREVIEW_APP_ID" not in slipway("check", "-C", tmp_path)[2]


def test_a_stack_that_pulumi_does_not_know_yet_lists_what_it_will_need(slipway, tmp_path):
    code, out, _ = slipway("check", "-C", write(tmp_path, prod=HEAD + LEG))
    assert code == 0
    assert "  pulumi config set --secret --stack prod HF_TOKEN\n" in out


def test_render_writes_under_the_repos_name_and_drops_what_has_gone(slipway, tmp_path):
    head = "github: {owner: acme, deploy_app: 1, repo_prefix: dev-}\n"
    arguments = ("render", "--stack", "dev", "--out", tmp_path / "out", "-C", tmp_path)
    workflows = tmp_path / "out/dev-lib/.github/workflows"
    write(tmp_path, dev=head + LEG)
    assert slipway(*arguments)[0] == 0
    assert (workflows / "pytest-cpu.yaml").exists()
    (workflows / "own.yaml").write_text("on: push\n")
    write(tmp_path, dev=head + "repos: {lib: {quality: {}}}\n")
    assert slipway(*arguments)[0] == 0
    assert sorted(file.name for file in workflows.iterdir()) == [
        "code-quality.yaml",
        "own.yaml",
        "pr-cpu.yaml",
        "slipway-legs.yaml",
        "slipway-stage.yaml",
    ]


def test_render_writes_the_tools_repo_again_but_not_over_another_repo(slipway, tmp_path):
    project = write(tmp_path, prod=HEAD + "repos: {lib: {quality: {}, teams: {infra: admin}}}")
    arguments, tools = ("render", "--stack", "prod", "--out", tmp_path, "-C", project), tmp_path / "slipway-prod"
    assert slipway(*arguments)[0] == 0
    (tools / "slipway/ci/older.py").touch()
    assert slipway(*arguments)[0] == 0
    assert {
        str(file.relative_to(tools)): file.read_text() for file in tools.rglob("*") if file.is_file()
    } == tools_files()
    (tools / "README.md").write_text("Mine")
    assert (slipway(*arguments)[0], (tools / "README.md").read_text()) == (1, "Mine")


@pytest.mark.parametrize(
    ("stacks", "problem"),
    [
        ({"prod": HEAD + "repos: {Slipway-prod: {}}"}, 'repos.Slipway-prod: "Slipway-prod" is also the name of'),
        ({"prod": HEAD + "previews: {repo: slipway-prod}"}, 'previews.repo: "slipway-prod" is also the name of'),
        ({"prod": HEAD, "dev": HEAD + "repos: {slipway-prod: {}}"}, "the stack dev manages acme/slipway-prod too"),
        ({"prod": HEAD, "dev": "github: {owner: acme, deploy_app: 1, tools_repo: slipway-prod}"}, "prod manages"),
    ],
)
def test_the_tools_repo_needs_a_name_of_its_own(slipway, tmp_path, stacks, problem):
    code, _, err = slipway("check", "-C", write(tmp_path, **stacks))
    assert code == 1
    assert problem in err
    assert "Give github.tools_repo another" in err


def test_render_leaves_a_hand_written_file_alone(slipway, tmp_path):
    mine = tmp_path / "lib/.github/workflows/pr-cpu.yaml"
    mine.parent.mkdir(parents=True)
    mine.write_text("on: push\n")
    code, _, err = slipway("render", "--stack", "prod", "--out", tmp_path, "-C", write(tmp_path, prod=HEAD + LEG))
    assert (code, mine.read_text()) == (1, "on: push\n")
    assert "pr-cpu.yaml" in err


def test_usage_errors_exit_2_and_a_folder_without_stacks_exits_1(slipway, tmp_path):
    assert slipway("render")[0] == 2
    code, _, err = slipway("check", "-C", tmp_path)
    assert code == 1
    assert "slipway init" in err


def test_version(slipway):
    assert slipway("--version")[1].startswith("slipway 0.")


@pytest.mark.parametrize(
    "command", ["", "init", "check", "render", "doctor", "import", "rehearse", "runners", "sandbox", "sandbox up"]
)
def test_help_has_an_example(slipway, command):
    code, out, _ = slipway(*command.split(), "--help")
    assert code == 0
    assert f"slipway {command}" in out.partition("\n")[2]


@pytest.mark.parametrize("group", [[], ["sandbox"]])
def test_no_command_s_summary_is_cut_short(slipway, monkeypatch, group):
    monkeypatch.setenv("COLUMNS", "80")
    summaries = slipway(*group, "--help")[1].partition("Commands:\n")[2].splitlines()
    assert summaries
    assert [line for line in summaries if line.endswith("...")] == []


def test_runners_says_how_to_sign_in_to_aws(slipway, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("AWS_", "BOTO_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    code, _, err = slipway("runners", "--stack", "prod", "-C", ROOT)
    assert code == 1
    assert "Set AWS_PROFILE, or the AWS_* keys, to credentials for 123456789012" in err


@pytest.mark.slow
def test_check_imports_no_provider_sdk():
    command = [sys.executable, "-X", "importtime", "-c", "from slipway.cli import main; main()", "check"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not {name for name in imported if name.startswith(("pulumi", "boto", "moto", "grpc"))}
