"""The README and the pages under docs/, as a reader follows them. `make generated` writes the README's quotes."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

import pytest

from components.runners.controller_dashboard import dashboard_body
from slipway.controller.config import Config
from slipway.controller.services.ledger import config_item
from slipway.names import AwsNames
from slipway.previews import report
from slipway.previews.summary import summarize
from slipway.workflows import derive, files_of
from tests.ci import steps
from tests.ci.test_report import write_record
from tests.previews.test_report import FILES, step
from tests.spec.projects import load

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
QUOTE = re.compile(r"(?:^>.*\n)+", flags=re.MULTILINE)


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


def quoted(markdown):
    return "".join(f"> {line}".rstrip() + "\n" for line in markdown.splitlines())


def comment_on_an_edit(project):
    """Pulumi's part is played here: an update of the three resources that hold the budget and the files."""

    def inputs(text):
        stack = load(project, text)
        budget = stack.runners.monthly_budget_usd
        return {
            "item": json.dumps(config_item(Config(budget, {}, {}))),
            "dashboardBody": dashboard_body(AwsNames(stack.name), stack.aws.region, budget),
            "files": files_of(stack, "trainer"),
            "branch": "main",
        }

    shown = yaml_blocks(README)[0]
    old, new = inputs(shown), inputs(shown.replace("usd: 8000", "usd: 9000").replace("soak.sh", "soak.sh --long"))
    steps = [
        step("update", "aws:dynamodb/tableItem:TableItem", "runners", old, new, paths=["item"]),
        step("update", "aws:cloudwatch/dashboard:Dashboard", "runners", old, new, paths=["dashboardBody"]),
        step("update", FILES, "trainer/files/main", old, new, paths=["files"]),
    ]
    result = summarize("prod", {"steps": steps}, drift=False)
    return report.preview("3f78685", [result], "docs/previews.md", report.COMMENT_LIMIT)


def summary_of_a_run(folder):
    failure = {"tests/test_amp.py::test_loss_is_finite": "assert nan < 10"}
    write_record(folder, "gpu", failure, counts={"passed": 41, "failed": 1, "skipped": 2}, seconds=754)
    write_record(folder, "soak", counts={"passed": 3}, seconds=2710, required=False)
    return steps.step("report", RUNNER_TEMP=folder).summary.strip()


def test_the_readme_shows_the_comment_that_a_preview_writes(tmp_path):
    assert QUOTE.findall(README.read_text("utf-8"))[0] == quoted(comment_on_an_edit(tmp_path)), "run make generated"


def test_the_readme_shows_the_summary_that_a_run_writes(tmp_path):
    assert QUOTE.findall(README.read_text("utf-8"))[1] == quoted(summary_of_a_run(tmp_path)), "run make generated"


@pytest.mark.parametrize(
    "recipe", [block for name in ("recipes", "legs", "pipelines") for block in yaml_blocks(ROOT / f"docs/{name}.md")]
)
def test_every_recipe_gives_workflows(tmp_path, recipe):
    top = yaml_blocks(README)[0].partition("repos:")[0]
    stack = load(tmp_path, f"{top}repos:\n  lib:\n    visibility: public\n{indent(recipe, '    ')}")
    derived = derive(stack)
    assert derived.problems == []
    text = "".join(derived.repos["lib"].files.values())
    assert all(name in text for name in (*stack.repos["lib"].tests, *stack.repos["lib"].jobs))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        renderings = iter([comment_on_an_edit(Path(temporary)), summary_of_a_run(temporary)])
    README.write_text(QUOTE.sub(lambda _: quoted(next(renderings)), README.read_text("utf-8")), "utf-8")
