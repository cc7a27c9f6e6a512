"""A leg on an image in the stack's ECR that the repo does not build."""

import pytest

from slipway.sandbox import base_image
from slipway.spec.library import PATH
from tests.rehearsal.fixtures import deployed, needs_engine

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, needs_engine]

ECR = "123456789012.dkr.ecr.us-west-2.amazonaws.com"
REPO = {"visibility": "public", "teams": {"infra": "admin"}, "grants": {}, "images": {"private": ["ecr:ml/base"]}}
STACK = {
    "github": {"owner": "acme", "deploy_app": 123456},
    "aws": {"region": "us-west-2", "account": "123456789012"},
    "repos": {"trainer": REPO},
}
LEGS = f"""\
tests:
  there: {{image: "{ECR}/ml/base:1", run: test -f pyproject.toml}}
  missing: {{image: "{ECR}/ml/base:2", run: "true"}}
"""


def test_a_leg_pulls_it_with_the_deployed_role_and_is_not_run_if_the_sandbox_lacks_it(new_sandbox):
    rehearsal = deployed(new_sandbox, STACK)
    base_image.publish(rehearsal.box.urls.registry, f"{ECR}/ml/base:1")
    outcome = rehearsal.pull_request({PATH: LEGS}, only="pr-cpu.yaml")
    there, missing, gate = (outcome.unskipped[f"pr-cpu: {name}"] for name in ("there", "missing", "pr-cpu gate"))
    assert (there.result, missing.result, gate.result) == ("success", "not run", "provisional"), outcome.report()
    assert "Assumed arn:aws:iam::123456789012:role/" in there.log
    assert missing.note == "the sandbox's ECR does not have ml/base:2"
