import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from slipway.spec.evaluation import evaluate
from slipway.workflows.emit import Folded, Inline, Noted, dump, literal
from tests.workflows.specs import awkward_text

texts = awkward_text | st.text(st.characters(codec="utf-8"), max_size=12)
trees = st.recursive(
    texts | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@pytest.mark.slow
@seeded
@given(trees)
def test_any_tree_reads_back_as_it_was(tree):
    assert yaml.safe_load(dump({"key": tree})) == {"key": tree}


@pytest.mark.slow
@seeded
@given(texts)
def test_any_text_survives_yaml_and_expressions(text):
    written = yaml.safe_load(dump({"plain": literal(text), "inline": Inline({"key": literal(text)})}))
    assert evaluate(written["plain"], {}) == text
    assert evaluate(written["inline"], {}) == {"key": text}


@pytest.mark.parametrize(
    "text", ["3.10", "on", "No", "null", "~", "1e3", "0x1F", ".inf", "2024-01-01", "*x", "a: b", ""]
)
def test_text_that_looks_like_something_else_is_quoted(text):
    assert dump({"key": text}) == f'key: "{text}"\n'


def test_the_layout_is_what_a_person_would_write():
    steps = [{"uses": Noted("a/b@1", "v1")}, {"run": "one\ntwo\n"}]
    tree = {"on": {"push": None}, "jobs": {"a": {"needs": ["b", "c"], "if": Folded(["!x", "&& y"]), "steps": steps}}}
    assert dump(tree, "Top") == (
        "# Top\non:\n  push:\n\njobs:\n  a:\n    needs: [b, c]\n    if: >-\n      !x\n      && y\n    steps:\n"
        "      - uses: a/b@1 # v1\n      - run: |\n          one\n          two\n"
    )
