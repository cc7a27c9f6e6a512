import pytest

from slipway.spec.evaluation import InvalidWorkflowError, evaluate, substitute
from tests.rehearsal.cases import CONTEXTS, EXPRESSIONS


@pytest.mark.parametrize(("source", "expected"), EXPRESSIONS.items())
def test_an_expression_has_the_value_that_github_documents(source, expected):
    value = evaluate(f"${{{{ {source} }}}}", CONTEXTS)
    assert (value, type(value)) == (expected, type(expected))


def test_expressions_among_text_become_text():
    assert evaluate("${{ inputs.minutes }}-${{ '}}' }}-${{ inputs.push }}", CONTEXTS) == "60-}}-false"


@pytest.mark.parametrize("source", ["", "1 +", "(1", "a.b", "inputs.name inputs", "fromJSON('{')", "contains(1", "1()"])
def test_a_bad_expression_is_refused(source):
    with pytest.raises(InvalidWorkflowError):
        evaluate(f"${{{{ {source} }}}}", CONTEXTS)


def test_a_context_is_replaced_only_where_it_is_read():
    step = {"if": "needs.a && x.needs", "run": "echo needs.a ${{ needs.a || 'needs.a' || needs-b }}"}
    assert substitute(step, {"needs": "N"}) == {
        "if": "N.a && x.needs",
        "run": "echo needs.a ${{ N.a || 'needs.a' || needs-b }}",
    }
