"""A library's own file, read against what its stack grants."""

import json
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from slipway.spec import Leg, Repo, load_stack
from slipway.spec.library import LibraryFile, read_library, terms, written
from slipway.spec.problems import SpecError
from tests.spec.projects import TOP, mistakes
from tests.workflows.specs import corpus, stack_of

ROOT = Path(__file__).parents[2]
GRANTS = {"pools": {"gpu": {"minutes": 30}, "efa": {"nodes": 2, "minutes": 90}}, "secrets": ["HF_TOKEN"]}
HOSTED = "python: '3.12', run: x"
ON_EFA = "image: 'a:1', run: x, pool: efa"


def terms_of(stack, key="lib"):
    """As a job gets them."""
    return json.loads(json.dumps(terms(stack, key)))


def read(text, **repo):
    return read_library(dedent(text).encode(), terms_of(stack_of({"grants": GRANTS} | repo)))


def refusals(text, **repo):
    with pytest.raises(SpecError) as caught:
        read(text, **repo)
    return [line.removeprefix(".github/slipway.yaml:") for line in str(caught.value).splitlines()]


def chain(length):
    return {f"n{n}": {"python": "3.12", "run": "x", "after": [f"n{n - 1}"] * bool(n)} for n in range(length)}


def test_a_file_within_its_grants_gives_one_repo_with_the_stacks_keys_and_its_own():
    text = """\
        x-gpu: &gpu {image: base, pool: efa, nodes: 2, timeout_minutes: 90, secrets: HF_TOKEN}
        quality:
        skip_drafts: true
        coverage: {floor: 80}
        tests:
          unit: {matrix: {v: [3.10, 3.12]}, python: {v}, run: pytest, after: quality}
          gpu: {<<: *gpu, run: pytest -m gpu, after: unit, cron: "0 3 * * 0"}
    """
    repo = read(text, images={"matrix": "m.yaml"}, protect="dev", daily={"cron": ["5 5 * * *", "0 3 * * 0"]})

    assert list(repo.tests) == ["unit-3.10", "unit-3.12", "gpu"]
    assert (repo.quality.python, repo.skip_drafts, repo.coverage.floor) == (("3.12",), True, 80)
    assert (repo.images.matrix, repo.protected, repo.daily.default) == ("m.yaml", ("main", "dev"), "5 5 * * *")


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n", "{}", "tests:\n", "---\n"])
def test_an_empty_file_means_no_legs(text):
    repo = read(text)
    assert (repo.tests, repo.quality) == ({}, None)


def test_a_missing_file_is_refused_with_an_example_that_works():
    with pytest.raises(SpecError, match=r"^\.github/slipway\.yaml:1: is missing\. Create it") as caught:
        read_library(None, terms_of(stack_of({"grants": {}})))
    assert list(read(str(caught.value).split("`")[1], grants={}).tests) == ["unit"]


@pytest.mark.parametrize(
    ("keys", "at", "cause", "advice"),
    [
        ("image: 'a:1', run: x, pool: big", "pool", 'pool "big" is not granted', "an admin for `grants.pools.big`"),
        ("image: 'a:1', run: x, pool: efaa", "pool", 'pool "efaa" is not granted', 'Did you mean "efa"?'),
        (f"{ON_EFA}, nodes: 3", "nodes", 'needs 3 nodes, and the grant of pool "efa" allows 2', ".efa.nodes: 3`"),
        (f"{ON_EFA}, timeout_minutes: 91", "timeout_minutes", "is 91, and", "`grants.pools.efa.minutes: 91`"),
        ("image: 'a:1', run: x, pool: gpu", "timeout_minutes", "is 60 by default, and", "Say timeout_minutes: 30"),
        (f"{HOSTED}, secrets: [HF_TOKEN, AWS_KEY]", "secrets[1]", "AWS_KEY is not granted", "`grants.secrets`"),
        (f"{HOSTED}, secrets: hf_token", "secrets[0]", "hf_token is not granted", 'Did you mean "HF_TOKEN"?'),
        (f"{HOSTED}, secrets: PYPI_TOKEN", "secrets[0]", "PYPI_TOKEN is one of the platform's", "Use another name"),
        (f"{HOSTED}, runner: self-hosted", "runner", "is none of GitHub's standard labels", "`grants.runners: true`"),
        (f"{HOSTED}, cron: 0 3 * * 0", "cron", 'the daily workflow does not start at "0 3 * * 0"', "`daily.cron`"),
    ],
)
def test_asking_for_more_than_was_granted_is_refused_with_the_line_and_what_to_ask_for(keys, at, cause, advice):
    [only] = refusals(f"tests:\n  fine: {{{HOSTED}}}\n  greedy: {{{keys}}}\n")
    assert only.startswith(f"3: tests.greedy.{at}: {cause}")
    assert advice in only


def test_each_leg_of_a_matrix_is_held_to_the_grant():
    [only] = refusals(f"tests: {{t: {{matrix: {{n: [1, 2, 4]}}, {ON_EFA}, nodes: '{{n}}'}}}}")
    assert only.startswith("1: tests.t.nodes: needs 4 nodes")


def test_a_runner_is_allowed_once_it_is_granted():
    assert read(f"tests: {{t: {{{HOSTED}, runner: rocm}}}}", grants={"runners": True}).tests["t"].runner == ("rocm",)


def test_the_stacks_builds_of_wheels_neither_need_a_grant_nor_give_one():
    release = {"packages": {"lib": {"wheels": {"image": "a:1", "pool": "efa", "run": "build"}}}}
    assert read("", grants={}, release=release).release.builds
    assert "is not granted" in refusals(f"tests: {{t: {{{ON_EFA}}}}}", grants={}, release=release)[0]


def test_a_chain_may_be_four_long_and_linting_counts():
    assert len(read(json.dumps({"tests": chain(4)})).tests) == 4
    assert refusals(json.dumps({"tests": chain(7)}))[0].startswith("1: tests.n4.after: n0 -> n1 -> n2 -> n3 -> n4 is 5")
    linted = chain(4)
    linted["n0"]["after"] = "quality"
    [only] = refusals(json.dumps({"quality": {}, "tests": linted}))
    assert "quality -> n0 -> n1 -> n2 -> n3 is 5 in a row, and the workflows have room for 4" in only


@pytest.mark.parametrize("key", ["setup", "images", "grants", "release", "daily", "repos"])
def test_a_key_of_the_stack_is_said_to_belong_there(key):
    [only] = refusals(f"quality:\n{key}: {{a: b}}\n")
    assert only.startswith(f"2: {key}: belongs to the stack, so ask an admin")


@pytest.mark.parametrize("text", ["- unit", "pytest"])
def test_a_file_that_is_no_map_is_told_its_keys(text):
    assert refusals(text) == [
        "1: expected keys at the top level. This file takes quality, tests, skip_drafts, coverage"
    ]


def test_every_mistake_comes_at_once_and_as_check_words_it(tmp_path):
    text = f"""\
        qualty: {{}}
        tests:
          a: {{{HOSTED}, after: b}}
          b: {{{HOSTED}, after: a, label: x, when: daily}}
          c: {{image: own, run: x, nodes: 2}}
          d: {{python: '3.12'}}
          e: {{{HOSTED}, after: d, paths: /src}}
          f: null
        coverage: {{floor: 101}}
    """
    in_a_stack = mistakes(tmp_path, TOP + "".join(f"    {line}\n" for line in dedent(text).splitlines()))

    found = [line.partition(": ")[2] for line in refusals(text)]
    assert found == [line.partition(": repos.lib.")[2] for line in in_a_stack]
    assert len(found) == 8


def test_a_leg_that_the_release_names_must_stay():
    release = {"pypi": "token", "packages": {"lib": {"tested_by": "unit"}}}
    assert read(f"tests: {{unit: {{{HOSTED}}}}}", release=release).wheel_legs
    [only] = refusals(f"quality:\ntests: {{units: {{{HOSTED}}}}}", release=release)
    assert only.startswith("2: tests: ")
    assert 'ask an admin to change release.packages.lib.tested_by: no leg "unit"' in only


def test_fork_secrets_do_not_keep_a_developer_from_deleting_a_leg():
    assert read("", fork_secrets=True).fork_secrets


def assert_round_trip(stack, key):
    repo = stack.repos[key]
    back = read_library(yaml.safe_dump(written(repo), sort_keys=False).encode(), terms_of(stack, key))
    same = (*LibraryFile.model_fields, "images", "jobs", "protected", "merge_queue", "fork_secrets")
    derived = ("granted", "pool_limits", "schedules", "stages", "all_legs", "wheel_legs")
    for name in (*same, *derived):
        assert getattr(back, name) == getattr(repo, name), name
    assert list(back.tests) == list(repo.tests)
    assert written(back) == written(repo)


def test_the_legs_of_any_valid_stack_come_back_from_its_file():
    for stack in corpus(25):
        assert_round_trip(stack, "lib")


@pytest.mark.parametrize("name", ["composer", "large", "trl"])
def test_the_legs_of_the_example_stacks_come_back_from_their_files(name):
    stack = load_stack(ROOT / "examples", name)
    assert_round_trip(stack, *stack.repos)


def test_a_stack_may_have_any_chain_and_any_schedule():
    tests = chain(9)
    tests["n0"]["cron"] = "0 3 * * 0"
    stack = stack_of({"tests": tests})
    assert (stack.repos["lib"].stages, stack.repos["lib"].schedules) == (9, ("17 6 * * *", "0 3 * * 0"))
    assert_round_trip(stack, "lib")


def test_a_matrix_is_written_unexpanded_even_from_models_built_in_python():
    leg = Leg(matrix={"n": ["1", "2"]}, python="3.12", run="pytest --group {n}", timeout_minutes=5)
    repo = Repo(tests={"t": leg})
    assert list(repo.tests) == ["t-1", "t-2"]
    plain = {"matrix": [{"n": "1"}, {"n": "2"}], "python": "3.12", "run": "pytest --group {n}", "timeout_minutes": 5}
    assert written(repo) == {"tests": {"t": plain}}


def test_the_terms_hold_no_defaults_and_do_not_grow_with_the_legs():
    def with_legs(count):
        return terms(stack_of({"tests": {f"t{n}": {"python": "3.12", "run": "x"} for n in range(count)}}), "lib")

    assert with_legs(1) == with_legs(256) == {"stages": 1, "grants": {}}


def test_the_longest_chain_and_the_densest_loop_are_checked_quickly():
    everyone = {"matrix": {"n": [str(n) for n in range(128)]}, "python": "3.12", "run": "x"}
    started = time.process_time()
    assert len(refusals(json.dumps({"tests": chain(256)}))) == 1
    assert len(refusals(json.dumps({"tests": {"a": everyone | {"after": "b"}, "b": everyone | {"after": "a"}}}))) == 2
    assert time.process_time() - started < 3


def imported_by(module):
    code = f"import sys, {module}; print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()


def test_a_job_can_read_the_file_with_nothing_of_slipway_but_spec():
    ours = {name.split(".")[1] for name in imported_by("slipway.spec.library") if name.startswith("slipway.")}
    assert ours == {"spec", "errors"}


def test_filters_and_branch_patterns_need_no_library():
    assert not {"pydantic", "yaml"} & set(imported_by("slipway.spec.filters, slipway.spec.refs"))
