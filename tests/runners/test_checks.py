"""Mistakes in pools, and in the legs that use them."""

import pytest

from tests.spec.projects import load, mistakes

STACK = """\
github: {{owner: acme, deploy_app: 1}}
aws: {{region: {region}, account: "123456789012"}}
runners:
  monthly_budget_usd: 100
  pools:
    efa: {{instance_types: [{types}], max_nodes: 2, {pool}}}
repos:
  trainer:
    tests:
      efa: {{image: "python:3.12", run: pytest, {leg}}}
"""
LEG = "stacks/prod.yaml:10: repos.trainer.tests.efa"
POOL = "stacks/prod.yaml:6: runners.pools.efa"


def stack(leg="pool: efa", pool="", types="p4d.24xlarge", region="us-west-2"):
    return STACK.format(leg=leg, pool=pool, types=types, region=region)


@pytest.mark.parametrize(
    ("wrong", "start", "right"),
    [
        (stack("pool: efaa"), f'{LEG}.pool: no pool "efaa". Did you mean "efa"?', stack()),
        (stack("pool: big"), f'{LEG}.pool: no pool "big". Add it under runners.pools.', stack("")),
        (stack("nodes: 2"), f"{LEG}.nodes: 2 nodes need a `pool`", stack("nodes: 1")),
        (
            stack("pool: efa, nodes: 3"),
            f'{LEG}.nodes: needs 3 nodes, but pool "efa" runs at most 2.',
            stack("pool: efa, nodes: 2"),
        ),
        (
            stack("pool: efa, nodes: 2, timeout_minutes: 71", "hourly_usd: 30"),
            f"{LEG}.pool: could cost $101.00 in its 71 minutes and 30 more",
            stack("pool: efa, nodes: 2, timeout_minutes: 70", "hourly_usd: 30"),
        ),
        (
            stack(pool="spot: true, capacity_block: cr-1, zone: us-west-2a"),
            f"{POOL}.spot: cr-1 is paid for already",
            stack(pool="spot: true, zone: us-west-2a"),
        ),
        (
            stack(region="us-gov-west-1"),
            "stacks/prod.yaml:2: aws.region: pools run only in AWS's commercial regions",
            stack(region="eu-north-1"),
        ),
        (
            stack(pool="zone: us-east-1a"),
            f'{POOL}.zone: "us-east-1a" is not in us-west-2',
            stack(pool="zone: us-west-2a"),
        ),
        (
            stack(pool="capacity_block: cr-1"),
            f"{POOL}.capacity_block: cr-1 is in one zone.",
            stack(pool="capacity_block: cr-1, zone: us-west-2a"),
        ),
        (
            stack(pool="capacity_block: cr-1, capacity_reservation: cr-2, zone: us-west-2a"),
            f"{POOL}.capacity_block: a pool launches into a Capacity Block or a capacity reservation, not both.",
            stack(pool="capacity_reservation: cr-2, zone: us-west-2a"),
        ),
        (
            stack(pool="capacity_reservation: cr-2, zone: us-west-2a", types="p5.48xlarge, p5e.48xlarge"),
            f"{POOL}.instance_types: cr-2 holds one instance type.",
            stack(types="p5.48xlarge, p5e.48xlarge"),
        ),
    ],
    ids=lambda value: "",
)
def test_a_mistake_is_reported_at_its_line_and_its_fix_is_accepted(tmp_path, wrong, start, right):
    assert [line[: len(start)] for line in mistakes(tmp_path, wrong)] == [start]
    assert list(load(tmp_path, right).pools) == ["efa"]


def test_a_pool_that_is_itself_wrong_is_not_also_reported_as_missing(tmp_path):
    [line] = mistakes(tmp_path, stack(types="P4D"))
    assert line.startswith(f"{POOL}.instance_types")
