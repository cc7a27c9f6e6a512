import pytest

from slipway.observe.github.access import account_problems
from slipway.observe.state import StackState
from tests.doctor.helpers import AWS, stack
from tests.observe.states import staged

ROLE = ("aws:iam/role:Role", "arn:aws:iam::123456789012:role/a")
REGISTRY = ("aws:ecr/repository:Repository", "arn:aws:ecr:us-west-2:123456789012:repository/a")


@pytest.mark.parametrize(
    ("change", "resources", "refused"),
    [
        ({}, [REGISTRY, ROLE], []),
        ({"account": "999999999999"}, [REGISTRY, ROLE], ["account"]),
        ({"region": "eu-west-1"}, [REGISTRY, ROLE], ["region"]),
        ({"region": "eu-west-1"}, [ROLE], []),
    ],
)
def test_a_stack_cannot_leave_the_account_or_region_that_holds_its_resources(change, resources, refused):
    state = [staged(*resource) for resource in resources]
    assert [problem.path[1] for problem in account_problems(stack(aws=AWS | change), StackState(state))] == refused
