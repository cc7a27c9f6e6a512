"""`code-quality`."""

import json

from slipway.spec.pipelines import Quality

from ..actions import checkout, setup_python
from ..draft import Draft, Input, Reusable, given, shell_step
from ..emit import Tree, expr, literal
from ..jobs import hosted

PRE_COMMIT = "python -m pip install pre-commit\npre-commit run --all-files --show-diff-on-failure\n"


def _jobs(draft: Draft) -> Tree:
    steps = [
        checkout(history=True),
        setup_python(expr("matrix.python")),
        *draft.setup_steps(),
        shell_step("Check the code", given("command")),
    ]
    strategy: Tree = {"fail-fast": False, "matrix": {"python": expr("fromJSON(inputs.python-versions)")}}
    return {"check": {"name": f"Python {expr('matrix.python')}", **hosted(steps, minutes=30, strategy=strategy)}}


CODE_QUALITY = Reusable(
    "code-quality",
    "Runs pre-commit, or the repo's own command, on each Python version.",
    _jobs,
    {
        "python-versions": Input("A JSON list of Python versions"),
        "command": Input("The shell command that checks the code", PRE_COMMIT),
    },
)


def check_quality(draft: Draft, quality: Quality) -> Tree:
    command = {"command": literal(quality.run)} if quality.run else {}
    return draft.call(CODE_QUALITY, {"python-versions": json.dumps(quality.python), **command})
