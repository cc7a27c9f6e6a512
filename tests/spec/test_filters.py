"""GitHub's path filters."""

import pytest

from slipway.spec.filters import matches


@pytest.mark.parametrize(
    ("patterns", "matching", "others"),
    [
        ("*", "README.md .hidden", "docs/a.md"),
        ("*.jsx?", "page.js page.jsx", "page.jsxx a/page.js"),
        ("**.txt", "a.txt a/b/c.txt", "atxt a.txt/b"),
        ("docs/*", "docs/a.md", "docs/a/b.md docs"),
        ("docs/**/*.md", "docs/a.md docs/a/b/c.md", "docs.md a/docs/b.md"),
        ("**/README.md", "README.md js/README.md", "NOT-README.md"),
        ("**/*src/**", "a/src/app.js my-src/code/app.js", "src.js"),
        ("v[0-9]+.md", "v1.md v10.md", "v.md va.md"),
        (r"c\+\+/** \!a", "c++/a !a", "c/a a"),
        ("*.md !README.md README*", "a.md README.md README.doc", "docs/a.md"),
        ("src/** !**.md", "src/a.py", "src/a/b.md SRC/a.py"),
    ],
)
def test_a_filter_means_what_it_means_to_github(patterns, matching, others):
    paths = f"{matching} {others}".split()
    assert [path for path in paths if matches(patterns.split(), [path])] == matching.split()
