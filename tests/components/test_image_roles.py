"""What the deployed roles may do in the ECR repositories that images are published to, by an IAM simulator."""

import json

import pytest

from tests.components.engine import ACCOUNT, REGION
from tests.components.program import declare_stack
from tests.judges import iam_allows
from tests.workflows.specs import DOCKER_HUB, stack_of

pytestmark = pytest.mark.slow

REPO = {
    "images": {"matrix": "m.yaml", "registries": ["ecr:ml/lib"], "private": ["ecr"], "publish": {"daily": "nightly"}},
    "tests": {"cpu": {"image": "a", "run": "x"}},
    "release": {"images": True},
}


def declared_with(repo=REPO, **top):
    return declare_stack(stack_of(repo, **{"aws": {"region": REGION, "account": ACCOUNT}, "runners": None} | top))


def roles_that_may(declared, action, repository):
    arn = f"arn:aws:ecr:{REGION}:{ACCOUNT}:repository/{repository}"
    policies = {name: json.loads(each["policy"]) for name, each in declared.inputs("RolePolicy").items()}
    return {name.rpartition("/")[2] for name, policy in policies.items() if iam_allows(policy, f"ecr:{action}", arn)}


def test_only_the_publishing_roles_push_and_only_to_the_named_repositories():
    declared = declared_with()
    for repository in ("ml/lib", "ml/lib/cuda"):
        assert roles_that_may(declared, "PutImage", repository) == {"release-images", "publish-images"}
    readers = {"release-images", "publish-images", "release-check", "staging-read"}
    assert roles_that_may(declared, "BatchGetImage", "ml/lib") == readers
    assert roles_that_may(declared, "PutImage", "ml/library") == set()
    assert roles_that_may(declared, "PutImage", "ci-staging/test/lib/trusted") == {"staging"}


def test_a_stack_that_is_not_production_cannot_push_to_them():
    assert roles_that_may(declared_with(production=False), "PutImage", "ml/lib") == set()


def test_a_repo_that_stages_on_docker_hub_gets_the_roles_and_no_ecr_repository():
    declared = declared_with(staging=DOCKER_HUB)
    assert roles_that_may(declared, "PutImage", "ml/lib") == {"release-images", "publish-images"}
    assert not [each for each in declared.resources if ":aws:ecr" in each.urn or "$aws:ecr" in each.urn]


def test_a_pools_nodes_can_pull_the_private_images():
    pools = {"monthly_budget_usd": 100, "pools": {"gpu": {"instance_types": ["g6.12xlarge"], "max_nodes": 1}}}
    declared = declared_with(REPO | {"tests": {"gpu": {"image": "a", "run": "x", "pool": "gpu"}}}, runners=pools)
    (node,) = roles_that_may(declared, "BatchGetImage", "ml/lib/cuda") - {
        "release-images",
        "publish-images",
        "release-check",
    }
    assert node not in roles_that_may(declared, "PutImage", "ml/lib/cuda")


def test_a_repo_that_builds_no_image_can_pull_the_one_that_it_names_and_gets_no_repository():
    pools = {"monthly_budget_usd": 100, "pools": {"gpu": {"instance_types": ["g6.12xlarge"], "max_nodes": 1}}}
    declared = declared_with({"grants": {"pools": {"gpu": {}}}, "images": {"private": "ecr:ml/base"}}, runners=pools)
    readers = roles_that_may(declared, "BatchGetImage", "ml/base/cuda")
    assert (len(readers), "staging-read" in readers) == (2, True)  # The other is the nodes'.
    assert (
        roles_that_may(declared, "BatchGetImage", "ml/lib") == roles_that_may(declared, "PutImage", "ml/base") == set()
    )
    assert not [each for each in declared.resources if "ecr/repository:" in each.urn]
