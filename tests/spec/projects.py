"""Writes small projects, and reads back what is wrong with them."""

from textwrap import dedent

import pytest

from slipway.spec import load_stack
from slipway.spec.problems import SpecError

HEAD = "github: {owner: acme, deploy_app: 1}\n"
TOP = f"""{HEAD}\
aws: {{region: us-west-2, account: "123456789012"}}
runners: {{monthly_budget_usd: 100, pools: {{gpu: {{instance_types: g6.xlarge, max_nodes: 2, hourly_usd: 10}}}}}}
repos:
  lib:
"""
"""A stack with a pool, up to where the keys of its repo start."""


def write(project, **files):
    """Keyword `prod` becomes stacks/prod.yaml."""
    (project / "stacks").mkdir(exist_ok=True)
    for name, content in files.items():
        data = content if isinstance(content, bytes) else dedent(content).encode()
        (project / "stacks" / f"{name}.yaml").write_bytes(data)
    return project


def load(project, prod, **others):
    return load_stack(write(project, prod=prod, **others), "prod")


def mistakes(project, prod, **others):
    with pytest.raises(SpecError) as caught:
        load(project, prod, **others)
    return str(caught.value).splitlines()
