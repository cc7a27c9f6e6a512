"""The examples stay true. Run this file as a script to write examples/rendered again."""

import shutil
from pathlib import Path

import pytest
import yaml

from slipway.spec import load_stack
from slipway.workflows import files_of
from tests.workflows.scripts import script

ROOT = Path(__file__).parents[2]
RENDERED = ROOT / "examples" / "rendered"
LARGE = ROOT / "examples" / "stacks" / "large.yaml"
LARGE_MATRIX = ROOT / "examples" / "large-matrix.yaml"


def rendered():
    """The scripts are left out: they are copies of slipway/workflows/github-bin."""
    files = files_of(load_stack(ROOT, "prod"), "trainer")
    return {RENDERED / "trainer" / path: text for path, text in files.items() if not path.endswith(".py")}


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


@pytest.mark.slow
def test_its_image_config_plans_and_is_current_for_its_version(checkout):
    from tests.workflows.dry_run import Deployed

    stack = load_stack(ROOT / "examples", "large")
    repo = Deployed(stack.model_copy(update={"repos": {"lib": stack.repos["forge"]}}), config=LARGE_MATRIX.read_text())
    built = [env["IMAGE"] for env in repo.walk("schedule").envs("build_image")]
    assert (len(set(built)), [name.startswith("forge") for name in built]) == (11, [False] * 9 + [True] * 2)
    assert script("image_tags", IMAGE_CONFIG=LARGE_MATRIX, LIBRARY="forge", ALLOWED="docker.io/*", VERSION="0.9.0").ok
    assert not script(
        "image_tags", IMAGE_CONFIG=LARGE_MATRIX, LIBRARY="forge", ALLOWED="docker.io/*", VERSION="0.9.1"
    ).ok


def example(name):
    from tests.workflows.dry_run import Deployed

    stack = load_stack(ROOT / "examples", name)
    return Deployed(stack.model_copy(update={"repos": {"lib": stack.repos[name]}}))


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
    from tests.workflows.dry_run import pulls

    walked = example("trl").walk(pulls(changed=(path,), draft=draft))
    assert (sum(job.runner.startswith("slipway/") for job in walked.started), walked.failures) == (machines, {})


if __name__ == "__main__":
    shutil.rmtree(RENDERED, ignore_errors=True)
    for path, text in rendered().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
