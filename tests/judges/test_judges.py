"""Each judge can say no."""

import pytest

from tests.judges import action_errors, iam_allows, workflow_errors

pytestmark = pytest.mark.slow

CALLED = "on: {workflow_call: {inputs: {image: {type: string}}}}\njobs: {a: {runs-on: x, steps: [{run: 'true'}]}}"
SAME_NAME = {"StringLike": {"aws:userid": "${aws:username}*"}}
QUEUE = "arn:aws:sqs:us-west-2:123456789012:jobs"


@pytest.mark.parametrize(
    ("job", "error"),
    [
        ("{runs-on: x, step: []}", "Unexpected value 'step'"),
        ("{runs-on: x, if: 'a &&', steps: [{run: 'true'}]}", "Unrecognized named-value: 'a'"),
        ("{runs-on: x, steps: [{run: '${{ nothing.here }}'}]}", "Unrecognized named-value: 'nothing'"),
        ("{uses: ./.github/workflows/called.yaml, with: {imgae: x}}", "imgae is not defined"),
    ],
)
def test_githubs_parser_refuses_a_broken_workflow(job, error):
    files = {".github/workflows/called.yaml": CALLED, ".github/workflows/a.yaml": f"on: push\njobs: {{a: {job}}}"}
    assert error in "\n".join(workflow_errors(files))


def test_githubs_parser_refuses_a_broken_action():
    action = "name: a\ndescription: a\nruns: {using: composite, steps: [{shell: bash, run: '${{ secrets.A }}'}]}"
    assert "Unrecognized named-value: 'secrets'" in "\n".join(action_errors({"action.yaml": action}))


def policy(*statements):
    common = {"Effect": "Allow", "Action": "sqs:Send*", "Resource": QUEUE}
    return {"Version": "2012-10-17", "Statement": [common | statement for statement in statements]}


@pytest.mark.parametrize(
    ("statements", "context", "allowed"),
    [
        ([{}], {}, True),
        ([{"Resource": f"{QUEUE}-2"}], {}, False),
        ([{}, {"Effect": "Deny"}], {}, False),
        ([{"Condition": {"StringLike": {"aws:userid": "a*"}}}], {"aws:userid": "abc"}, True),
        ([{"Condition": {"StringLike": {"aws:userid": "a*"}}}], {}, False),
        ([{"Condition": {"StringNotEquals": {"aws:userid": "a"}}}], {}, True),
        ([{"Condition": {"StringEqualsIfExists": {"aws:userid": "a"}}}], {}, True),
        ([{"Condition": {"Null": {"aws:userid": "true"}}}], {"aws:userid": "a"}, False),
        ([{"Condition": SAME_NAME}], {"aws:userid": "a", "aws:username": "a"}, True),
        ([{"Condition": SAME_NAME}], {"aws:userid": "a"}, False),
    ],
)
def test_the_simulator_and_rehearsals_evaluator_agree(statements, context, allowed):
    assert iam_allows(policy(*statements), "sqs:SendMessage", QUEUE, context) == allowed
