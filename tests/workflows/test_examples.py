"""The examples stay true. Run this file as a script to write examples/rendered again."""

import shutil
from pathlib import Path

import pytest
import yaml

from slipway.ci import versions
from slipway.spec import load_stack
from slipway.workflows import files_of
from slipway.workflows.tools import tools_commit
from tests.ci.steps import step
from tests.workflows.dry_run import Deployed, pulls

ROOT = Path(__file__).parents[2]
RENDERED = ROOT / "examples" / "rendered"
LARGE = ROOT / "examples" / "stacks" / "large.yaml"
LARGE_MATRIX = ROOT / "examples" / "large-matrix.yaml"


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


def test_composers_shape_fits_in_45_lines_with_no_anchors():
    text = (ROOT / "examples/stacks/composer.yaml").read_text()
    repo = load_stack(ROOT / "examples", "composer").repos["composer"]
    assert len(text.splitlines()) <= 45
    assert max(map(len, text.splitlines())) <= 120
    assert not [event for event in yaml.parse(text) if getattr(event, "anchor", None)]
    assert (len(repo.tests), len(repo.release.packages)) == (23, 2)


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
