"""How little a library's repo gets."""

from pathlib import Path

import pytest

from slipway.spec import library, load_stack
from slipway.workflows import files_of
from tests.workflows.dry_run import OWNERS, Deployed, pulls
from tests.workflows.specs import stack_of

ROOT = Path(__file__).parents[2]
LEG = {"python": "3.12", "run": "pytest"}


def with_legs(count):
    return stack_of({"teams": {"infra": "admin"}, "tests": {f"leg-{number}": LEG for number in range(count)}})


def lines(files):
    return sum(len(text.splitlines()) for text in files.values())


@pytest.mark.parametrize("owner", OWNERS)
def test_a_repo_with_one_leg_gets_at_most_400_lines_and_no_python(owner):
    repo = Deployed(with_legs(1), owner=owner)
    assert repo.walk(pulls()).legs == ["leg-0"]
    assert lines(repo.files) <= 400
    assert not [path for path in repo.files if path.endswith(".py")]


def test_under_grants_the_files_are_the_same_for_1_leg_or_256_and_they_run_90():
    one, ninety, most = (Deployed(with_legs(count), owner="grants") for count in (1, 90, 256))
    assert one.files == ninety.files == most.files
    walked = ninety.walk(pulls())
    assert (len(walked.legs), walked.failures) == (90, {})


def test_in_a_stack_more_legs_change_only_the_file_that_lists_them():
    one, *more = (files_of(with_legs(count), "lib") for count in (1, 90, 256))
    for files in more:
        assert [path for path in files | one if files.get(path) != one.get(path)] == [library.PATH]


@pytest.mark.parametrize("owner", OWNERS)
def test_the_example_gets_at_most_2000_lines(owner):
    stack = load_stack(ROOT, "prod")
    repo = stack.repos["trainer"]
    assert repo.grants
    if owner == "tests":
        read = library.read_library(
            (ROOT / "examples/trainer" / library.PATH).read_bytes(), library.terms(stack, "trainer")
        )
        own = {key: getattr(read, key) for key in library.written(read)}
        stack = stack.model_copy(update={"repos": {"trainer": repo.model_copy(update=own | {"grants": None})}})
    files = files_of(stack, "trainer")
    assert (library.PATH in files) == (owner == "tests")
    assert lines(files) <= 2000
