"""Matrices, and the keys that say when and where a leg runs."""

import re
from textwrap import indent

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from slipway.spec import Repo
from tests.spec.projects import HEAD, load, mistakes

TOP = (
    HEAD
    + """aws: {region: us-west-2, account: "123456789012"}
runners: {monthly_budget_usd: 9, pools: {g1: &g {instance_types: g6.xlarge, max_nodes: 2}, g2: *g}}
repos:
  lib:
    tests:
"""
)


def legs(project, tests):
    return load(project, TOP + indent(tests, " " * 6)).repos["lib"].tests


def names(matrix, key="unit"):
    return list(Repo(tests={key: {"matrix": matrix, "python": "3.12", "run": "x"}}).tests)


def test_a_product_fills_in_every_value_and_leaves_the_shells_braces(tmp_path):
    found = legs(
        tmp_path,
        "t:\n  matrix: {n: [1, 2], v: [3.10, '{n}']}\n  image: a:1\n  pool: g{n}\n  nodes: '{n}'\n"
        "  run: echo {v} ${v} {other} {a,b}\n  env: {V: '{v}'}\n  paths: ['v{n}/**']\n"
        "plain: {image: a:1, run: 'echo {v}'}\n",
    )
    assert list(found) == ["t-1-3.10", "t-1-n", "t-2-3.10", "t-2-n", "plain"]
    leg = found["t-2-3.10"]
    assert (leg.pool, leg.nodes, leg.env, leg.paths) == ("g2", 2, {"V": "3.10"}, ("v2/**",))
    assert (leg.run, found["t-2-n"].env, found["plain"].run) == (
        "echo 3.10 ${v} {other} {a,b}",
        {"V": "{n}"},
        "echo {v}",
    )


def test_a_placeholder_needs_no_quotes(tmp_path):
    (leg,) = legs(tmp_path, "t: {matrix: {v: [3.10]}, python: {v}, run: x, env: {V: {v}}, paths: [{v}]}").values()
    assert (leg.python, leg.env, leg.paths) == ("3.10", {"V": "3.10"}, ("3.10",))


@pytest.mark.parametrize(
    ("matrix", "command", "message"),
    [
        ("{shard: [1]}", "${{ matrix.shard }}", "${{ matrix.shard }} would stay as it is. Write {shard}"),
        ("{shard: [1]}", "{shards}", "the matrix has no key for {shards}. Did you mean {shard}?"),
        ("[{a: 1}, {b: 1}]", "{a}", 'entry 2 of the matrix has no value for {a}. For none, give it ""'),
    ],
)
def test_a_placeholder_that_would_not_be_filled_is_refused(tmp_path, matrix, command, message):
    found = mistakes(tmp_path, TOP + f"      t: {{matrix: {matrix}, image: a:1, run: '{command}'}}")
    assert found == [f"stacks/prod.yaml:7: repos.lib.tests.t: {message}"]


def test_names_are_readable_and_stay_when_other_combinations_come_and_go():
    assert names([{"m": "not gpu"}, {"m": ""}, {"name": "docs", "m": "x"}]) == ["unit-not-gpu", "unit", "unit-docs"]
    long = [f"mosaicml/pytorch:2.{minor}.0_cpu-python3.12-ubuntu22.04" for minor in (6, 7)]
    both = names({"image": long, "shard": ["1"]})
    assert re.fullmatch(r"unit-2\.7\.0_cpu-python3\.12-ubun\w*-1-[0-9a-f]{6}", both[1])
    assert names({"image": long[1:], "shard": ["1"]}) == both[1:]


@seed(1)
@settings(max_examples=60, database=None, deadline=None)
@given(
    st.lists(st.text("aA-/. é${'", max_size=50), min_size=1, max_size=6, unique=True), st.sampled_from(["u", "u" * 40])
)
def test_any_values_give_names_that_are_valid_and_distinct(values, key):
    found = names({"v": values}, key)
    assert len({name.lower() for name in found}) == len(values)
    assert all(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", name) for name in found)


def test_a_plain_leg_keeps_a_name_that_a_matrix_would_give_too(tmp_path):
    found = legs(tmp_path, "a: {matrix: {n: [1]}, image: a:1, run: matrix}\na-1: {image: a:1, run: plain}\n")
    assert (len(found), found["a-1"].run) == (2, "plain")


def test_a_pool_leg_may_still_ask_docker_for_all_gpus(tmp_path):
    assert legs(tmp_path, "t: {image: 'a:1', pool: g1, run: x, docker_options: [--gpus, all]}")["t"].gpus is None


@pytest.mark.parametrize(
    ("more", "minutes"),
    [("pool: g1", 20), ("pool: g1, stall_minutes: 0", 0), ("runner: big", 0), ("stall_minutes: 5", 5), ("", 0)],
)
def test_only_a_pool_leg_is_stopped_for_silence_unless_it_says_otherwise(tmp_path, more, minutes):
    assert legs(tmp_path, f"t: {{image: 'a:1', run: x, {more}}}")["t"].most_silent_minutes == minutes


def test_a_build_of_wheels_on_a_pool_may_be_silent():
    release = {"pypi": "trusted", "packages": {"lib": {"wheels": {"image": "a:1", "pool": "g1", "run": "x"}}}}
    assert [leg.most_silent_minutes for leg in Repo(release=release).all_legs.values()] == [0]


def test_a_label_alone_means_pull_requests_alone(tmp_path):
    found = legs(tmp_path, "a: {image: a:1, run: x, label: l}\nb: {image: a:1, run: x, label: l, when: [pr, daily]}\n")
    assert [leg.when for leg in found.values()] == [("pr",), ("pr", "daily")]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("matrix: {n: [1], exclude: [{n: 1}]}", "matrix: has no `exclude`. That goes beside `matrix`, not in it"),
        ("matrix: {n: []}", "matrix.n: needs at least one value"),
        ("matrix: {n: [1, 1]}", 'matrix.n: "1" is listed twice'),
        ("matrix: [{n: 1}, {n: 1}]", "matrix: entries 1 and 2 are the same"),
        ("matrix: [{n: [1]}]", "matrix[0].n: expected one value, not a list"),
        ("matrix: {" + ", ".join(f"{key}: [1, 2]" for key in "abcdefghn") + "}", "matrix: has 512 combinations"),
    ],
)
def test_a_bad_matrix_is_one_mistake_at_its_line(tmp_path, line, message):
    (found,) = mistakes(tmp_path, TOP + indent(f"t:\n  python: 3.1{{n}}\n  {line}\n  run: x\n", " " * 6))
    assert found.startswith(f"stacks/prod.yaml:9: repos.lib.tests.t.{message}")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("pool: gp{n}", 'pool: no pool "gp'),
        ("timeout_minutes: '{n}h'", 'timeout_minutes: expected a whole number, not "1h"'),
        ("lable: x", 'lable: unknown key. Did you mean "label"?'),
        ("python: 3.12", "python: a leg runs in an `image` or on the runner's `python`"),
        ("runner: big\n  pool: g1", "runner: a leg runs on a `pool` or on a `runner`"),
        ("runner: slipway/pool=g1", 'runner[0]: "slipway/pool=g1" is not the label of a runner'),
        ("gpus: 2", "gpus: counts the GPUs of a `pool`'s node. On a `runner`, say docker_options: [--gpus=2]"),
        ("gpus: 0\n  pool: g1", "gpus: "),
        ("docker_options: --gpus=2\n  pool: g1", "--gpus is for Slipway to set on a pool's nodes"),
        ("docker_options: [--gpus, device=1]\n  pool: g1", "--gpus is for Slipway to set on a pool's nodes"),
        ("docker_options: --gpus=all\n  pool: g1\n  gpus: 1", "--gpus is for Slipway to set on a pool's nodes"),
        ("stall_minutes: -1", "stall_minutes: "),
        ("cache: pipp", 'cache[0]: "pipp" is not one of pip, uv, huggingface, ccache, or a folder'),
        ("artifacts: ../x", 'artifacts[0]: "../x" is not a path or a glob inside the checkout'),
        ("docker_options: --device /dev/kfd", 'would be one argument. Write ["--device=/dev/kfd"]'),
        ("docker_options: --gpus all --ipc=host -v /a:/b", 'Write ["--gpus=all", "--ipc=host", "-v=/a:/b"]'),
        ("docker_options: --gpus=all --ipc=host", 'Write ["--gpus=all", "--ipc=host"]'),
        ("needs: gpu", "needs: unknown key. Say `after`, or `downloads`"),
        ("include: [{n: 3}]", "include: unknown key. Write the matrix as a list of maps"),
        ("paths: src/", 'paths[0]: "src/" would match no file. For all that is in the folder, write "src/**"'),
        ("paths: ./src/**", "Paths start at the top of the repo"),
        ("paths: '!**.md'", 'paths: only leaves paths out, so nothing would match. Put "**" first'),
        ("paths: '**/*.{py,cu}'", "has braces, which GitHub's filters do not expand. List each pattern"),
        ("runner: [self-hosted, macOS]", "runner: a macOS runner runs no containers. Say `python` in place of `image`"),
        *(
            (f"runner: {label}", "runs no containers. Say `python` in place of `image`. If it does run Linux")
            for label in ("CUDA-Windows-x64", "gpuwindows2022", "m2_Mac_OS", "win11-a10", "GpuWin", "darwin-arm64")
        ),
        ("runner: windows-latest", "a Windows runner runs no containers"),
        ("paths: c++/**", "is not a path filter"),
        ("paths: '[z-a]'", "is not a path filter"),
        ("paths: a\n  when: daily", "paths: counts only on pr, push and merge-queue"),
        ("label: a\n  when: daily", "label: only a pull request has labels"),
        ("cron: 0 3 * * 0\n  when: pr", "cron: is a schedule for the daily pipeline"),
        ("when: merge-queue", "when: the repo has no merge queue"),
        ("after: quality", "after[0]: the repo has no `quality` section"),
        ("after: nightyl", 'after[0]: no leg "nightyl". Did you mean "nightly"?'),
        ("after: t", 'after[0]: "t" would wait for this leg in turn'),
        ("after: optional", '"optional" is not required, but its failure would stop this leg'),
        ("after: gpu", 'cannot wait for "gpu", which has a `pool` or a `runner`'),
        ("after: nightly\n  when: pr", '"nightly" runs in none of this leg\'s pipelines'),
    ],
)
def test_a_mistake_in_an_expanded_leg_points_at_the_line_that_was_written(tmp_path, lines, message):
    others = {"nightly": "when: daily", "optional": "required: false", "gpu": "pool: g1"}
    text = f"t:\n  matrix: {{n: [1, 2]}}\n  {lines}\n  image: a:1\n  run: x\n"
    text += "".join(f"{name}: {{image: a:1, run: x, {more}}}\n" for name, more in others.items())
    found = mistakes(tmp_path, TOP + indent(text, " " * 6))
    assert len(found) == (2 if "gp{n}" in lines else 1)
    assert all(each.startswith("stacks/prod.yaml:9: repos.lib.tests.t.") and message in each for each in found)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("uses: acme/other/.github/workflows/a.yaml@v1", "git ls-remote https://github.com/acme/other v1 'v1^{}'"),
        ("uses: docs.yaml", "is not a workflow of this repo"),
        ("uses: .github/workflows/a.yaml, secrets: PYPI_TOKEN", "one of the platform's credentials"),
        ("uses: .github/workflows/a.yaml, permissions: {id-token: read}", "no `id-token: read`, and would start no"),
        ("uses: .github/workflows/a.yaml, permissions: {models: write}", "no job of the pipeline. Say read"),
        ("uses: ./.github/workflows/a.yml, when: released", "would never run: the repo has no `release`"),
    ],
)
def test_a_job_that_cannot_work_is_refused(tmp_path, job, message):
    (found,) = mistakes(tmp_path, HEAD + f"repos: {{lib: {{jobs: {{docs: {{{job}}}}}}}}}\n")
    assert message in found


@pytest.mark.parametrize("labels", ["darwin-cluster-linux", "Linux, darwin", "swin-gpu", "twin-a100", "big-machine"])
def test_a_linux_runner_may_have_a_label_that_only_looks_like_another_system(tmp_path, labels):
    stack = load(tmp_path, TOP + f"      unit: {{image: 'a:1', run: pytest, runner: [{labels}]}}")
    assert stack.repos["lib"].tests["unit"].runner == tuple(labels.split(", "))
