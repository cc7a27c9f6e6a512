"""`slipway runners` with nothing deployed, and its report of odd states. test_deployed.py runs it on a live stack."""

import io
import sys

import pytest
from rich.console import Console

from slipway.cli.fleet import Fleet, report
from slipway.controller.state import Node, Spend, Waiting
from tests.controller.sim.simulation import NEW_MONTH, config
from tests.controller.test_deployed import STACK
from tests.sandbox.projects import write_stack


def test_the_report_warns_of_a_silent_controller_and_shows_names_as_plain_text():
    waiting = [Waiting("a/b", 1, 2, "[red]x\x1b[2J", "gpu", 1, NEW_MONTH - 4000, "too big", "explained")]
    nodes = [Node("i-1", "running", "gpu", "unknown", NEW_MONTH - 5, "no GPU")]
    spend = [Spend("2027-02", "a/b", "gpu", 1234.5, 7200)]
    console = Console(file=io.StringIO(), width=120, markup=False)
    for part in report(Fleet(NEW_MONTH, config(budget=5000), NEW_MONTH - 600, waiting, [], nodes, spend)):
        console.print(part)
    lines = [" ".join(line.split()) for line in console.file.getvalue().splitlines()]
    assert lines[0] == "The controller last ran 10 min ago. It should run every minute."
    assert "a/b 1 [red]x [2J gpu 1 1 h 6 min refused: too big" in lines
    assert "i-1 gpu no launch bad: no GPU passed" in lines
    assert lines[-2:] == ["a/b gpu 2.0 1,234.50", "$1,234.50 of the $5,000.00 budget is spent."]


@pytest.mark.slow
def test_each_reason_that_there_is_nothing_to_show_is_one_line(new_sandbox):
    box = new_sandbox(STACK)
    write_stack(box, {"github": STACK["github"] | {"owner": "plain"}}, "plain")
    write_stack(box, STACK | {"aws": {"region": "us-west-2", "account": "999999999999"}}, "elsewhere")

    def error(stack):
        done = box.run(
            sys.executable, "-c", "from slipway.cli import main; main()", "runners", "-s", stack, check=False
        )
        assert done.returncode == 1
        return done.stderr.strip()

    assert error("plain") == "Stack plain has no runner pools."
    assert error("sandbox") == "Stack sandbox has no controller yet. Run: pulumi up --stack sandbox"
    assert error("elsewhere") == "Your AWS credentials are for account 123456789012, and the stack's is 999999999999."
