"""The examples stay true. Run this file as a script to write examples/rendered again."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from slipway.ci import versions
from slipway.rehearsal.workflow import Workflows
from slipway.spec import library, load_stack
from slipway.workflows import files_of
from slipway.workflows.tools import tools_commit
from tests.ci.steps import step
from tests.judges import workflow_errors
from tests.rehearsal.libraries import COMPOSER, own_files
from tests.workflows import test_linters
from tests.workflows.dry_run import Deployed, pulls
from tests.workflows.specs import own_workflows

ROOT = Path(__file__).parents[2]
RENDERED = ROOT / "examples" / "rendered"
LARGE = ROOT / "examples" / "stacks" / "large.yaml"
LARGE_MATRIX = ROOT / "examples" / "large-matrix.yaml"
LIBRARIES = {"peft": [8, 8, 9, 2, 0], "bitsandbytes": [48, 48, 0, 20, 53], "composer": [9, 9, 17, 14, 3]}
"""How many legs each runs for a pull request, a fork, a push, the schedule and a tag. A wheel's build is one too."""


def rendered():
    """The tools repo's commit, and the script that is made from our source, would change with every edit."""
    return {
        RENDERED / "trainer" / path: text.replace(tools_commit(), "0" * 40)
        for path, text in files_of(load_stack(ROOT, "prod"), "trainer").items()
        if not path.endswith(".py")
    }


def test_the_committed_workflows_are_current():
    committed = {path: path.read_text() for path in RENDERED.rglob("*") if path.is_file()}
    assert committed == rendered(), "run `make generated`"


def test_a_large_library_fits_in_60_lines():
    lines = LARGE.read_text().splitlines()
    repo = load_stack(ROOT / "examples", "large").repos["forge"]
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 120
    assert len(repo.quality.python) == 3
    assert sorted(bool(leg.pool) for leg in repo.tests.values()) == [False] * 10 + [True] * 4
    assert repo.release.pypi
    assert repo.release.images


def example(name, key, **more):
    stack = load_stack(ROOT / "examples", name)
    return Deployed(stack.model_copy(update={"repos": {"lib": stack.repos[key]}}), **more)


@pytest.mark.slow
def test_its_image_config_plans_and_is_current_for_its_version(tmp_path, monkeypatch):
    repo = example("large", "forge", config=LARGE_MATRIX.read_text())
    built = [job.image for job in repo.walk("schedule").started if job.image]
    assert (len(set(built)), [name.startswith("forge") for name in built]) == (11, [False] * 9 + [True] * 2)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(versions, "released", list)
    images = repo.settings["images"] | {"config": str(LARGE_MATRIX)}
    settings = repo.settings | {"library": "forge", "images": images}
    for tag, is_current in (("v0.9.0", True), ("v0.9.1", False)):
        ref = {"GITHUB_REF": f"refs/tags/{tag}", "GITHUB_REF_NAME": tag, "GITHUB_REF_TYPE": "tag", "GITHUB_SHA": "tip"}
        ran = step("check-tags", settings=settings, **ref)
        assert (ran.ok, "is not for 0.9.1" in ran.log) == (is_current, not is_current), ran.log


def test_composers_shape_fits_in_20_lines_for_admins_and_45_for_developers_with_no_anchors():
    stack = load_stack(ROOT / "examples", "composer")
    texts = (ROOT / "examples/stacks/composer.yaml").read_text(), own_files("composer")[library.PATH]
    for text, most in zip(texts, (20, 45), strict=True):
        assert len(text.splitlines()) <= most
        assert max(map(len, text.splitlines())) <= 120
        assert not [event for event in yaml.parse(text) if getattr(event, "anchor", None)]
    repo = library.read_library(texts[1].encode(), library.terms(stack, "composer"))
    assert (len(repo.tests), len(repo.release.packages)) == (23, 2)


@pytest.mark.slow
def test_githubs_parser_actionlint_and_zizmor_find_nothing_in_the_libraries(tmp_path):
    for name in LIBRARIES:
        stack = load_stack(ROOT / "examples", name)
        files = files_of(stack, name) | own_files(name)
        for path, text in (files | {".git/HEAD": ""}).items():
            (tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / path).write_text(text)
        # The parser asks for another repo's workflow by its path alone.
        called = {
            re.sub(r".*/(?=\.github)|@.*", "", uses): text for uses, text in own_workflows(stack.repos[name]).items()
        }
        assert workflow_errors(called | {path: text for path, text in files.items() if "/workflows/" in path}) == []
    checkouts = [tmp_path / name for name in LIBRARIES]
    test_linters.test_actionlint_and_shellcheck_find_nothing(checkouts)
    test_linters.test_zizmor_finds_nothing_as_a_pedant(checkouts)


@pytest.mark.slow
@pytest.mark.parametrize("name", LIBRARIES)
def test_each_event_starts_a_librarys_legs_and_passes(name):
    files = own_files(name)
    config = files.get("docker/images.yaml") or COMPOSER["docker/build_matrix.yaml"]
    repo = example(name, name, file=files[library.PATH], config=config)
    texts = {path: text.encode() for path, text in (repo.files | own_workflows(repo.repo) | files).items()}
    repo.workflows = Workflows(texts, texts.get)
    walks = {occasion: repo.walk(occasion) for occasion in ("pr-without-docker", "fork", "push", "schedule", "tag")}
    assert [walked.failures for walked in walks.values()] == [{}] * 5
    assert [len(set(walked.legs)) for walked in walks.values()] == LIBRARIES[name]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "draft", "machines"), [("trl/a.py", False, 9), ("trl/a.py", True, 0), ("docs/a.md", False, 0)]
)
def test_in_trls_shape_a_draft_or_a_docs_change_starts_no_gpu_job(path, draft, machines):
    walked = example("trl", "trl").walk(pulls(changed=(path,), draft=draft))
    assert (sum(job.runner.startswith("slipway/") for job in walked.started), walked.failures) == (machines, {})


if __name__ == "__main__":
    shutil.rmtree(RENDERED, ignore_errors=True)
    for path, text in rendered().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
