"""What grows with the number of repos."""

import pytest

from slipway.doctor.roles import count_roles
from tests.components.program import declare_stack
from tests.spec.projects import load, mistakes

pytestmark = pytest.mark.slow

STACK = """\
github: {{owner: acme, deploy_app: 1}}
aws: {{region: us-west-2, account: "123456789012"}}
runners:
  monthly_budget_usd: 100
  dockerhub_username: ci
  pools:
    gpu: {{instance_types: [g6.xlarge], max_nodes: 2}}
repos:
{repos}"""
REPO = "  repo-{n}: {{images: {{matrix: m.yaml{more}}}, tests: {{gpu: {{image: torch, pool: gpu, run: pytest}}}}}}\n"


def stack(count, more=""):
    return STACK.format(repos="".join(REPO.format(n=n, more=more) for n in range(count)))


def test_the_node_role_is_the_same_for_any_number_of_repos_and_doctor_counts_every_role(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policies = []
    for count in (1, 2):
        declared = declare_stack(spec := load(tmp_path, stack(count)))
        policies.append(declared.inputs("RolePolicy")["runners.gpu"]["policy"])
        assert count_roles(spec) == len(declared.of("Role"))
    assert policies[0] == policies[1]
    assert len(policies[0]) < 2200  # What runner_checks.py leaves for it.


def test_check_says_when_private_images_would_outgrow_the_node_role(tmp_path):
    assert len(load(tmp_path, stack(40, ", private: [ecr]")).repos) == 40
    [line] = mistakes(tmp_path, stack(80, ", private: [ecr]"))
    assert "IAM allows a node's role" in line
