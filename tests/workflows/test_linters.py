"""GitHub's own parser, actionlint, shellcheck and zizmor on the workflows of generated stacks."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from slipway.sandbox.toolchain import tool
from slipway.workflows import files_of
from tests.judges import workflow_errors
from tests.workflows.specs import corpus, own_workflows

pytestmark = pytest.mark.slow

ZIZMOR = [Path(sys.executable).with_name("zizmor"), "--offline", "--persona=pedantic", "--format=json"]


@pytest.fixture(scope="module")
def checkouts(tmp_path_factory):
    found = {}
    for stack in corpus(12):
        root, files = tmp_path_factory.mktemp("repo"), files_of(stack, "lib")
        files |= own_workflows(stack.repos["lib"])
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


def test_actionlint_and_shellcheck_find_nothing(checkouts):
    for root in checkouts:
        argv = [tool("actionlint"), "-shellcheck", tool("shellcheck"), "-pyflakes", "", "-oneline"]
        done = subprocess.run(argv, cwd=root, capture_output=True, text=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_zizmor_finds_nothing_as_a_pedant(checkouts):
    done = subprocess.run([*ZIZMOR, "--strict-collection", *checkouts], capture_output=True, text=True)
    assert [finding["ident"] for finding in json.loads(done.stdout) if not finding["ignored"]] == []
    assert done.returncode == 0, done.stderr


def test_only_the_allowed_findings_are_suppressed_and_each_says_why(checkouts):
    for root, repo in checkouts.items():
        allowed = {"self-repository"}
        allowed |= {"dangerous-triggers", "unsafe-checkout"} if repo.fork_secrets else set()
        allowed |= {"use-trusted-publishing"} if repo.release and repo.release.pypi == "token" else set()
        for file in root.glob(".github/workflows/*"):
            for audit, reason in re.findall(r"zizmor: ignore\[(.*?)\](.*)", file.read_text()):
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
    assert len(used) >= 9
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40} # v[\d.]+", action) for action in used)
