"""The README and the pages under docs/, as a reader follows them."""

import re
from pathlib import Path
from textwrap import indent

import pytest

from slipway.workflows import derive
from tests.spec.projects import load

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays in the project."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def broken(page):
    return [
        (file.name, anchor)
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    assert broken(page) == []


def test_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# 1. Run `it`\n```sh\n# comment\n```\n[ok](#1-run-it) [page](b.md) [heading](a.md#comment)\n")
    assert broken(page) == [("b.md", ""), ("a.md", "comment")]


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} <= {README}


def yaml_blocks(page):
    return re.findall(r"```yaml\n(.*?)```", page.read_text("utf-8"), flags=re.DOTALL)


def test_the_readme_s_stack_is_valid_and_fits_on_one_screen(tmp_path):
    shown = yaml_blocks(README)[0]
    assert len(shown.splitlines()) <= 34
    derived = derive(load(tmp_path, shown))
    assert derived.problems == []
    assert [gate.check for gate in derived.repos["trainer"].requirements.gates] == [
        f"pr-{kind} gate" for kind in ("cpu", "gpu", "docker")
    ]


@pytest.mark.parametrize("recipe", [*yaml_blocks(ROOT / "docs/recipes.md"), yaml_blocks(ROOT / "docs/when.md")[0]])
def test_every_recipe_gives_workflows(tmp_path, recipe):
    top = yaml_blocks(README)[0].partition("repos:")[0]
    stack = load(tmp_path, f"{top}repos:\n  lib:\n    visibility: public\n{indent(recipe, '    ')}")
    derived = derive(stack)
    assert derived.problems == []
    text = "".join(derived.repos["lib"].files.values())
    assert all(name in text for name in (*stack.repos["lib"].tests, *stack.repos["lib"].jobs))
