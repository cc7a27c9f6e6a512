"""GitHub's own parser, actionlint, shellcheck and zizmor on the workflows of generated stacks, and on our actions."""

import json
import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import pytest
import yaml

from slipway.rehearsal.actions import STAND_INS
from slipway.sandbox.toolchain import tool
from slipway.workflows import files_of, requirements_of
from slipway.workflows.stand_ins import stand_ins
from slipway.workflows.tools import tools_commit
from tests.judges import action_errors, workflow_errors
from tests.workflows.dry_run import OWNERS, with_grants
from tests.workflows.specs import FULL, corpus, own_workflows, stack_of

pytestmark = pytest.mark.slow

ZIZMOR = [Path(sys.executable).with_name("zizmor"), "--offline", "--persona=pedantic", "--format=json"]
ROOT = Path(__file__).parents[2]
ACTIONS = {path: path.read_text() for path in sorted(ROOT.glob("slipway/ci/actions/*/action.yaml"))}
ACTIONS_STEPS = [step for text in ACTIONS.values() for step in yaml.safe_load(text)["runs"]["steps"]]
SUPPRESSION = r"zizmor: ignore\[(.*?)\](.*)"


@pytest.fixture(scope="module", params=["some", pytest.param("all", marks=pytest.mark.exhaustive)])
def checkouts(request, tmp_path_factory):
    stacks, found = corpus(24), {}
    for owner, some in zip(OWNERS, ((0, 1, 5, 6, 8, 12), (2, 4, 6, 10, 14)), strict=True):
        for stack in stacks if request.param == "all" else [stacks[number] for number in some]:
            owned = with_grants(stack)[0] if owner == "grants" else stack
            root, files = tmp_path_factory.mktemp("repo"), files_of(owned, "lib") | own_workflows(stack.repos["lib"])
            (root / ".git").mkdir()
            for path, text in files.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(text)
            if (root / ".github/workflows").exists():
                found[root] = stack.repos["lib"]
    return found


def test_githubs_parser_accepts_every_workflow(checkouts):
    for root in checkouts:
        files = {path.relative_to(root).as_posix(): path.read_text() for path in root.glob(".github/workflows/*")}
        assert workflow_errors(files) == []


def test_the_stand_in_for_a_dropped_pipeline_reports_its_gate_on_the_same_events_and_calls_nothing():
    stack = stack_of(FULL | {"fork_secrets": True})
    files, gates = files_of(stack, "lib"), requirements_of(stack, "lib").gates
    found = stand_ins(files)
    assert (len(gates), workflow_errors(found)) == (len(found), []) == (4, [])
    for gate in gates:
        new, old = (yaml.load(each[gate.path], yaml.BaseLoader) for each in (found, files))
        assert list(new["on"]) == list(old["on"])
        assert [(job["name"], "uses" in job) for job in new["jobs"].values()] == [(gate.check, False)]


def test_actionlint_and_shellcheck_find_nothing(checkouts):
    for root in checkouts:
        argv = [tool("actionlint"), "-shellcheck", tool("shellcheck"), "-pyflakes", "", "-oneline"]
        argv += ["-ignore", 'unexpected key "cache-mode" for "workflow" section']  # It is newer than actionlint.
        done = subprocess.run(argv, cwd=root, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_zizmor_finds_nothing_as_a_pedant(checkouts):
    done = subprocess.run([*ZIZMOR, "--strict-collection", *checkouts], capture_output=True, text=True)
    assert [finding["ident"] for finding in json.loads(done.stdout) if not finding["ignored"]] == []
    assert done.returncode == 0, done.stderr


def test_only_the_allowed_findings_are_suppressed_and_each_says_why(checkouts):
    for root, repo in checkouts.items():
        allowed = {"self-repository"}
        allowed |= {"dangerous-triggers"} if repo.fork_secrets else set()
        allowed |= {"use-trusted-publishing"} if repo.release and repo.release.pypi == "token" else set()
        for file in root.glob(".github/workflows/*"):
            for audit, reason in re.findall(SUPPRESSION, file.read_text()):
                assert audit in allowed
                assert reason.strip()


def test_no_suppression_is_needless(checkouts):
    root = next(root for root, repo in checkouts.items() if repo.fork_secrets and repo.release.pypi == "token")
    done = subprocess.run([*ZIZMOR, "--no-ignores", root], capture_output=True, text=True)
    texts = [file.read_text() for file in root.glob(".github/workflows/*")]
    suppressed = [audit for text in texts for audit in re.findall(r"zizmor: ignore\[(.*?)\]", text)]
    assert sorted(suppressed) == sorted(finding["ident"] for finding in json.loads(done.stdout))


def test_every_action_is_pinned_by_commit(checkouts):
    texts = [file.read_text() for root in checkouts for file in root.glob(".github/workflows/*")]
    used = {action for text in texts for action in re.findall(r"uses: (?!\./)(.*)", text)}
    ours = {action for action in used if re.fullmatch(rf"acme/slipway-test/[\w-]+@{tools_commit()}", action)}
    assert {action.split("/")[2].partition("@")[0] for action in ours} == {path.parent.name for path in ACTIONS}
    theirs = used - ours | {action for text in ACTIONS.values() for action in re.findall(r"uses: (.*)", text)}
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40} # v[\d.]+", action) for action in theirs)
    assert sorted(action.partition("@")[0] for action in theirs) == sorted(STAND_INS)


def test_dependabot_bumps_the_pins_in_every_folder_that_has_any():
    updates = yaml.safe_load((ROOT / ".github/dependabot.yml").read_text())["updates"]
    patterns = [each for one in updates if one["package-ecosystem"] == "github-actions" for each in one["directories"]]
    for path in (*ACTIONS, ROOT / "slipway/workflows/pins/action.yaml"):
        assert any(fnmatch(f"/{path.parent.relative_to(ROOT)}", pattern) for pattern in patterns), path


def test_our_actions_give_a_third_party_action_only_inputs_that_it_has():
    for step in [step for step in ACTIONS_STEPS if "uses" in step]:
        known = STAND_INS[step["uses"].partition("@")[0]]
        assert set(known.required.split()) <= step.get("with", {}).keys() <= set(known.inputs.split()), step


def test_githubs_parser_accepts_our_actions():
    assert action_errors({str(path): text for path, text in ACTIONS.items()}) == []


def test_shellcheck_finds_nothing_in_our_actions_and_no_expression_is_pasted_into_them(tmp_path):
    for number, step in enumerate(step for step in ACTIONS_STEPS if "run" in step):
        assert (step["shell"], "${{" in step["run"]) == ("bash", False)
        (tmp_path / f"{number}.sh").write_text(f"set -eo pipefail\n{step['run']}")
    done = subprocess.run([tool("shellcheck"), "--shell=bash", *tmp_path.iterdir()], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_zizmor_finds_in_our_actions_just_what_they_suppress_with_a_reason():
    done = subprocess.run([*ZIZMOR, "--strict-collection", "--no-ignores", *ACTIONS], capture_output=True, text=True)
    suppressed = sorted(found for text in ACTIONS.values() for found in re.findall(SUPPRESSION, text))
    assert all(reason.strip() for _, reason in suppressed)
    assert sorted(finding["ident"] for finding in json.loads(done.stdout)) == [audit for audit, _ in suppressed]
    assert {audit for audit, _ in suppressed} <= {"github-env", "unsafe-checkout"}
