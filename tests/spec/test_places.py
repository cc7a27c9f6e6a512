"""`runner` on any system, `exclude`, and `downloads`, as a library writes them."""

import json

import pytest

from slipway.spec.legs import awaited, downloaded
from slipway.spec.library import written
from tests.spec.test_library import HOSTED, chain, read, refusals

STANDARD = ["macos-15", "macos-15-intel", "macOS-latest", "windows-2025", "windows-11-arm", "ubuntu-24.04-arm"]
OWN = ["macos-15-xlarge", "ubuntu-latest-8-cores", "[self-hosted, macos-15]", "{group: gpus}", "CUDA-Windows-x64"]
OWN += ["ubuntu-20.04", "macos-13", "windows-2019", "windows-11"]  # GitHub has no such runner.
MATRIX = "tests:\n  t:\n    matrix: {py: ['3.10', '3.12'], torch: ['2.8', '2.9']}\n    run: x {py} {torch}\n"
MATRIX += "    python: '{py}'\n"


@pytest.mark.parametrize("label", STANDARD)
def test_a_standard_label_is_a_hosted_leg_that_needs_no_grant(label):
    assert not read(f"tests: {{t: {{{HOSTED}, runner: {label}}}}}").tests["t"].costly


@pytest.mark.parametrize("runner", OWN)
def test_any_other_runner_needs_the_grant(runner):
    text = f"tests: {{t: {{{HOSTED}, runner: {runner}}}}}"
    assert read(text, grants={"runners": True}).tests["t"].costly
    assert "`grants.runners: true`" in refusals(text)[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (f"{HOSTED}, runner: {{group: a, lables: b}}", 'runner.lables: unknown key. Did you mean "labels"?'),
        (f"{HOSTED}, runner: {{group: [a, b]}}", "runner.group: expected one value"),
        (f"{HOSTED}, runner: macos-15, timeout_minutes: 400", "after 360 minutes"),
        (f"{HOSTED}, runner: ubuntu-slim", "Say timeout_minutes: 15"),
        ("image: a/b, run: x, runner: ubuntu-slim, timeout_minutes: 9", "ubuntu-slim has no Docker"),
        ("image: a/b, run: x, runner: {group: windows-gpus}", "a Windows runner runs no containers"),
    ],
)
def test_what_a_runner_cannot_do_is_refused(keys, message):
    [found] = refusals(f"tests: {{t: {{{keys}}}}}", grants={"runners": True})
    assert message in found


@pytest.mark.parametrize(
    ("exclude", "names"),
    [
        ("[{py: 3.10, torch: 2.9}]", ["t-3.10-2.8", "t-3.12-2.8", "t-3.12-2.9"]),
        ("{torch: 2.8}", ["t-3.10-2.9", "t-3.12-2.9"]),
        ("", ["t-3.10-2.8", "t-3.10-2.9", "t-3.12-2.8", "t-3.12-2.9"]),
    ],
)
def test_exclude_leaves_out_every_combination_that_has_its_values(exclude, names):
    repo = read(f"{MATRIX}    exclude: {exclude}")
    assert list(repo.tests) == list(read(json.dumps(written(repo))).tests) == names


def test_a_matrix_is_counted_without_what_it_leaves_out():
    leg = {"python": "3.12", "run": "x", "matrix": {"a": [*"0123456789abcdefg"], "b": [*"0123456789abcdef"]}}
    assert "has 272 combinations" in refusals(json.dumps({"tests": {"t": leg}}))[0]
    assert len(read(json.dumps({"tests": {"t": leg | {"exclude": {"a": "g"}}}})).tests) == 256


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{MATRIX}    exclude: [{{py: 3.1}}]", "has no combination with {py: 3.1}, which is entry 1 of `exclude`"),
        (f"{MATRIX}    exclude: [{{python: 3.10}}]", "has no combination with {python: 3.10}"),
        (f"{MATRIX}    exclude: [{{py: 3.10}}, {{py: 3.12}}]", "has nothing that `exclude` leaves"),
        (f"{MATRIX}    exclude: [{{py: [3.10]}}]", "exclude[0].py: expected one value"),
        (f"tests: {{t: {{{HOSTED}, exclude: {{a: b}}}}}}", "matrix: is required"),
    ],
)
def test_an_exclude_that_does_not_fit_its_matrix_is_one_mistake(text, message):
    [found] = refusals(text)
    assert message in found


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (f"{HOSTED}, artifacts: out/", "biuld", 'no leg "biuld". Did you mean "build"?'),
        (HOSTED, "build", '"build" hands on no files. List them in its `artifacts`'),
        (f"{HOSTED}, artifacts: out/, required: false", "build", "is not required, but its failure would stop"),
        ("image: a/b, run: x, pool: efa, artifacts: out/", "build", "take pr out of its `when`"),
        (f"{HOSTED}, artifacts: out/", "quality", 'no leg "quality"'),
    ],
)
def test_downloads_that_could_not_arrive_are_refused(source, name, message):
    [found] = refusals(f"tests:\n  build: {{{source}}}\n  t: {{{HOSTED}, downloads: {name}}}")
    assert found.startswith("3: tests.t.downloads[0]: ")
    assert message in found


def test_a_pull_requests_hosted_leg_cannot_reach_a_gpu_through_another_leg():
    text = f"""\
        tests:
          train: {{image: a/b, run: x, pool: efa, artifacts: out/, when: manual}}
          export: {{{HOSTED}, downloads: train, artifacts: out/, when: daily}}
        """
    assert read(text).tests["export"].downloads == ("train",)
    [found] = refusals(f"{text}  t: {{{HOSTED}, downloads: export}}")
    assert 'tests.t.downloads[0]: a leg on a standard hosted runner cannot wait for "train"' in found


def test_a_pattern_stands_for_the_legs_that_it_matches():
    build = f"{{{HOSTED}, artifacts: out/, matrix: {{os: [linux, mac], cuda: [12, 13]}}}}"
    legs = read(f"tests: {{build: {build}, t: {{{HOSTED}, downloads: '*-mac-*', after: 'b*-12'}}}}").tests
    assert downloaded(legs)["t"] == ("build-mac-12", "build-mac-13")
    assert set(awaited(legs)["t"]) == {"build-linux-12", "build-mac-12", "build-mac-13"}
    assert 'no leg "win-*"' in refusals(f"tests: {{t: {{{HOSTED}, downloads: win-*}}}}")[0]


def joining(*names):
    wheels = {"python": "3.12", "run": "x", "downloads": names}
    return {"release": {"pypi": "trusted", "packages": {"lib": {"wheels": wheels}}}}


def test_a_leg_that_the_stacks_wheels_download_must_stay():
    [found] = refusals(f"tests: {{other: {{{HOSTED}}}}}", **joining("build"))
    assert 'release.packages.lib.wheels.downloads.0: no leg "build"' in found


def test_a_build_of_wheels_takes_a_stage_of_its_own():
    legs = {name: leg | {"artifacts": "out/"} for name, leg in chain(4).items()}
    assert read(json.dumps({"tests": legs}), **joining("n2"))
    [found] = refusals(json.dumps({"tests": legs}), **joining("n3"))
    assert "n0 -> n1 -> n2 -> n3 -> wheels-lib is 5 in a row" in found
