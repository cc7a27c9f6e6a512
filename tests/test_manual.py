"""The README and the pages under docs/, as a reader follows them. `make generated` writes the README's quotes."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

import pytest
import yaml

from components.runners.controller_dashboard import dashboard_body
from slipway.ci.images import config as image_config
from slipway.controller.config import Config
from slipway.controller.services.ledger import config_item
from slipway.names import AwsNames
from slipway.previews import report
from slipway.spec.library import LibraryFile, read_library, terms
from slipway.spec.problems import SpecError
from slipway.spec.stack import StackFile
from slipway.workflows import costs, derive, derive_repo, files_of
from tests.ci import steps
from tests.ci.test_report import write_record
from tests.previews.pulumi_json import Offline, result_of, step
from tests.previews.test_costs import library
from tests.previews.test_report import FILES
from tests.spec.projects import load

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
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


def test_the_manual_is_short_and_a_library_s_developers_meet_no_pulumi():
    assert sum(len(page.read_text("utf-8").split()) for page in (ROOT / "docs").rglob("*.md")) <= 22_700
    for name in ("library", "legs", "recipes"):
        assert "pulumi" not in (ROOT / f"docs/{name}.md").read_text("utf-8").lower()


def yaml_blocks(text):
    return re.findall(r"```yaml\n(.*?)```", text, flags=re.DOTALL)


STACK, LIBRARY_FILE = yaml_blocks(README.read_text("utf-8"))
UNDER_A_REPO = "# In the stack, under the repo"


def test_the_readme_s_two_files_fit_on_one_screen_and_give_three_gates(tmp_path):
    assert len((STACK + LIBRARY_FILE).splitlines()) <= 34
    gates = derive(load(tmp_path, STACK)).repos["trainer"].requirements.gates
    assert [gate.check for gate in gates] == [f"pr-{kind} gate" for kind in ("cpu", "gpu", "docker")]


def quoted(markdown):
    return "".join(f"> {line}".rstrip() + "\n" for line in markdown.splitlines())


def comment_on_an_edit(project):
    """Pulumi's part is played here: an update of the resources that hold the budget and the files."""

    def inputs(text):
        stack = load(project, text)
        budget = stack.runners.monthly_budget_usd
        return {
            "item": json.dumps(config_item(Config(budget, {}, {}))),
            "dashboardBody": dashboard_body(AwsNames(stack.name), stack.aws.region, budget),
            "files": files_of(stack, "trainer"),
            "owner": "acme",
            "repository": "trainer",
            "branch": "main",
            costs.INPUT: derive_repo(stack, "trainer").most_per_pull_request.model_dump(),
        }

    old, new = inputs(STACK), inputs(STACK.replace("usd: 8000", "usd: 9000") + '    code_owners: "/docs/ @acme/ml-eng"')
    steps = [
        step("update", "aws:dynamodb/tableItem:TableItem", "runners", old, new, paths=["item"]),
        step("update", "aws:cloudwatch/dashboard:Dashboard", "runners", old, new, paths=["dashboardBody"]),
        step("update", FILES, "trainer/files/main", old, new, paths=["files"]),
        library(old, new),
    ]
    result = result_of(*steps, live=Offline(old["files"], {"g5.12xlarge": 5.67, "p4d.24xlarge": 21.96}))
    return report.preview("3f78685", [result], "docs/previews.md", report.COMMENT_LIMIT)


def summary_of_a_run(folder):
    failure = {"tests/test_amp.py::test_loss_is_finite": "assert nan < 10"}
    cause = f"The leg gpu failed with status 1, at {next(iter(failure))}."
    write_record(folder, "gpu", failure, counts={"passed": 41, "failed": 1, "skipped": 2}, seconds=754, cause=cause)
    write_record(folder, "soak", counts={"passed": 3}, seconds=2710, required=False)
    return steps.step("report", RUNNER_TEMP=folder).summary.strip()


def test_the_readme_shows_the_comment_that_a_preview_writes(tmp_path):
    assert QUOTE.findall(README.read_text("utf-8"))[0] == quoted(comment_on_an_edit(tmp_path)), "run make generated"


def test_the_readme_shows_the_summary_that_a_run_writes(tmp_path):
    assert QUOTE.findall(README.read_text("utf-8"))[1] == quoted(summary_of_a_run(tmp_path)), "run make generated"


def check_examples(project, blocks):
    """A library's file must fit the stack that is shown before it, or else the README's."""
    stack = load(project, STACK)
    for block in blocks:
        data = yaml.safe_load(block)
        if isinstance(data, list):
            assert image_config.parse(block.encode(), "images.yaml", {})
        elif block.startswith(UNDER_A_REPO):
            top = STACK.partition("repos:")[0]
            stack = load(project, f"{top}repos:\n  trainer:\n    visibility: public\n{indent(block, '    ')}")
        elif data.keys() & {*StackFile.model_fields}:
            stack = load(project, block if "extends" in data else f"extends: base.yaml\n{block}", base=base_for(data))
        else:
            assert stack.repos["trainer"].grants
            assert data.keys() <= {*LibraryFile.model_fields}
            assert read_library(block.encode(), terms(stack, "trainer")).tests
        assert derive(stack).problems == []


def base_for(example):
    """The sections of the README's stack that an example leaves out. One that says `extends` gets them all."""
    whole = yaml.safe_load(STACK)
    whole["repos"]["trainer"]["grants"] = {}
    return yaml.safe_dump({key: value for key, value in whole.items() if key not in example or "extends" in example})


EXAMPLES = [
    pytest.param(blocks, id=f"{page.relative_to(ROOT)}: {section.splitlines()[0].lstrip('# ')}")
    for page in (*PAGES, ROOT / "slipway/cli/template/README.md")
    for section in re.split(r"(?m)^##+ ", page.read_text("utf-8"))
    if (blocks := yaml_blocks(section))
]


@pytest.mark.parametrize("blocks", EXAMPLES)
def test_every_example_is_accepted(tmp_path, blocks):
    check_examples(tmp_path, blocks)


def test_an_example_that_overreaches_its_grants_is_noticed(tmp_path):
    with pytest.raises(SpecError, match='pool "gpu" is not granted'):
        check_examples(tmp_path, [f"{UNDER_A_REPO}\ngrants: {{}}\n", "tests: {a: {image: a/b, pool: gpu, run: x}}"])


def test_the_library_s_page_shows_the_message_that_a_job_gives(tmp_path):
    page = (ROOT / "docs/library.md").read_text("utf-8")
    file = yaml_blocks(page)[0] + "  gpu: {image: a/b, pool: gpu, run: pytest}\n"
    with pytest.raises(SpecError) as caught:
        read_library(file.encode(), terms(load(tmp_path, base_for({})), "trainer"))
    assert str(caught.value).partition(" ")[2] in page


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        renderings = iter([comment_on_an_edit(Path(temporary)), summary_of_a_run(temporary)])
    README.write_text(QUOTE.sub(lambda _: quoted(next(renderings)), README.read_text("utf-8")), "utf-8")
