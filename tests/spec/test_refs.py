"""A branch pattern means the same in a stack file, a ruleset, an environment and a workflow's trigger."""

from itertools import product

import pytest

from slipway.observe.github import patterns
from slipway.spec import Repo, filters, refs
from slipway.workflows import requirements_of
from tests.doctor.helpers import AWS, stack

BRANCHES = ["/".join(parts) for depth in (1, 2, 3, 4) for parts in product(("r", "rx", "x"), repeat=depth)]


@pytest.mark.parametrize("pattern", ["r/*", "r/**", "r**", "**", "r/**/x", "**/x", "r**x", "r**/x", "r/***", "r/**x"])
def test_every_part_of_github_is_told_the_same_branches(pattern):
    meant = [branch for branch in BRANCHES if refs.matches(pattern, branch)]
    [_, declared] = Repo(protect=[pattern]).protected
    forms = refs.fnmatch_forms(declared)
    assert meant
    assert [branch for branch in BRANCHES if any(patterns.matches(form, branch) for form in forms)] == meant
    assert [branch for branch in BRANCHES if filters.matches([declared], [branch])] == meant


def test_an_environment_admits_every_depth_that_the_rulesets_protect():
    repo = {"protect": ["release/**"], "images": {"matrix": "images.yaml"}, "daily": {"on_push": True}}
    declared = stack(aws=AWS, repos={"lib": repo | {"tests": {"cpu": {"image": "cpu", "run": "pytest"}}}})
    [staging] = [each for each in requirements_of(declared, "lib").environments if each.name == "staging"]
    assert staging.branches == ("main", "release/**", "release/**/*")
