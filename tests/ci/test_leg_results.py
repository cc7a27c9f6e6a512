"""What a leg is given, and what it tells of its tests. These legs run on this machine's Python."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.ci.legs import own_call

PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -p no:cacheprovider"
SUITE = """\
import os
import pytest
from helper import check

def test_passes(): pass

@pytest.mark.skip
def test_skipped(): pass

class TestModel:
    @pytest.mark.parametrize("text", ["a,b::c%"])
    def test_fails(self, text):
        check(os.environ["TOKEN"])
"""
HELPER = "def check(token):\n    raise ValueError(f'{token} is wrong\\n::set-output name=a::b')\n"


@pytest.fixture
def leg(checkout):
    return lambda command, **env: own_call({"python": "3", "command": command}, LEG_PYTHON=sys.executable, **env)


def record():
    return json.loads(Path("test-results/slipway-leg.json").read_text())


def annotations(ran):
    return re.findall(r"(?m)^::error (.*?)::(.*)", ran.log)


@pytest.mark.slow
def test_every_pytest_of_a_leg_counts_and_each_failure_is_annotated_at_its_line(leg, checkout):
    checkout.write({"ops/tests/test_a.py": SUITE, "ops/tests/helper.py": HELPER, "test_b.py": "\nimport absent\n"})
    ran = leg(f"(cd ops && {PYTEST} tests) || {PYTEST} test_b.py", LEG_SECRETS='TOKEN="hush"')
    name = "ops/tests/test_a.py::TestModel::test_fails[a,b::c%]"
    assert record()["counts"] == {"passed": 1, "skipped": 1, "failed": 2}
    assert record()["failures"] == {
        name: "ValueError: *** is wrong\n::set-output name=a::b",
        "test_b.py": "ModuleNotFoundError: No module named 'absent'",
    }
    assert [place.partition(",title=")[0] for place, _ in annotations(ran)] == [
        "file=ops/tests/test_a.py,line=13",
        "file=test_b.py,line=2",
    ]
    assert annotations(ran)[0][0].endswith("test_fails[a%2Cb%3A%3Ac%25]")
    assert not re.search("(?m)^::set-output", ran.log)
    assert record()["cause"] == f"The leg unit failed with status 2, at {name} and 1 more."
    assert "test_b" in Path("test-results/junit.xml").read_text()


def test_a_test_that_several_ranks_ran_counts_once_and_a_cut_off_file_is_a_warning(leg, checkout):
    case = '<testsuite><testcase classname="gone" name="test_a">{}</testcase></testsuite>'
    files = {"junit.xml": case.format(""), "junit.rank1.xml": case.format('<error message="lost"/>'), "b.xml": "<te"}
    checkout.write({f"test-results/{name}": text for name, text in files.items()})
    ran = leg("false")
    assert (record()["counts"], record()["failures"]) == ({"failed": 1}, {"gone::test_a": "lost"})
    assert "::warning::test-results/b.xml cannot be read" in ran.log


def test_a_leg_that_cannot_start_records_why(checkout):
    assert not own_call({"command": "true"}).ok
    assert (record()["outcome"], record()["cause"][:34]) == ("failed", "The leg unit has nothing to run in")


@pytest.mark.parametrize("link", ["test-results", "test-results/slipway-leg.json"])
def test_the_record_is_not_written_through_a_link_that_the_leg_left(leg, tmp_path, link):
    (tmp_path / "outside").mkdir()
    assert leg(f"mkdir -p $(dirname {link}); ln -s {tmp_path}/outside{link.removeprefix('test-results')} {link}").ok
    assert (record()["outcome"], list((tmp_path / "outside").iterdir())) == ("passed", [])


PULL = {"pull_request": {"number": 7, "head": {"ref": "it's-$(a)", "sha": "head"}}}
QUEUE = {"merge_group": {"base_ref": "refs/heads/main", "head_ref": "refs/heads/gh-readonly-queue/main/pr-7-abc"}}


@pytest.mark.parametrize(
    ("name", "ref", "event", "expected"),
    [
        ("pull_request", "refs/pull/7/merge", PULL, "it's-$(a)|head|7"),
        ("pull_request_target", "refs/heads/main", PULL, "it's-$(a)|head|7"),
        ("merge_group", QUEUE["merge_group"]["head_ref"], QUEUE, "main|tip|7"),
        ("push", "refs/heads/release/1", {}, "release/1|tip|"),
        ("push", "refs/tags/v1", {}, "|tip|"),
    ],
)
def test_a_leg_is_told_what_it_runs_for(leg, checkout, tmp_path, name, ref, event, expected):
    checkout.tag("v1")
    (tmp_path / "event").write_text(json.dumps(event))
    run = {"GITHUB_EVENT_NAME": name, "GITHUB_REF": ref, "GITHUB_SHA": "tip", "GITHUB_EVENT_PATH": tmp_path / "event"}
    run["GITHUB_REF_NAME"] = ref.split("/", 2)[2]
    ran = leg('printf %s "$SLIPWAY_EVENT|$SLIPWAY_BRANCH|$SLIPWAY_COMMIT|$SLIPWAY_PR" > seen', **run)
    assert ran.ok, ran.log
    assert Path("seen").read_text() == f"{name}|{expected}"


def test_a_leg_on_the_runner_has_its_python_and_its_secrets_and_not_the_steps_settings(leg):
    ran = leg("command -v python > seen; env >> seen", LEG_SECRETS='TOKEN="mine"', BUILD_SECRETS="hush")
    python, *variables = Path("seen").read_text().splitlines()
    assert (ran.ok, Path(python).parent) == (True, Path(sys.executable).parent)
    assert "TOKEN=mine" in variables
    assert not [line for line in variables if re.match("(BUILD_SECRETS|LEG_\\w+|INPUTS)=", line)]
