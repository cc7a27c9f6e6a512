"""examples/stacks/bitsandbytes.yaml and its library's file. The last tests leave the stack only its wheel for Linux."""

import io
import re
from zipfile import ZipFile

import httpx
import pytest
import yaml

from tests.rehearsal.fixtures import on_x86_linux
from tests.rehearsal.libraries import BITSANDBYTES, EXAMPLES, deployed, ended, said
from tests.sandbox.projects import QUICKLY, write_stack

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, on_x86_linux]

CHANGE = {"csrc/kernels.cu": ""}
TESTS = {
    "cpu-linux-oldest": "cpu with torch 2.4.1 and libcpu.so",
    "cpu-linux": "cpu with torch 2.13.0 and libcpu.so",
    "cpu-icelake": "cpu with torch 2.13.0 and libcpu.so",
    "cuda-t4": "cuda with torch 2.4.1 and libcuda-11.8.0.so",
    "cuda-a10": "cuda with torch 2.12.0 and libcuda-12.6.3.so",
    "cuda-l40s": "cuda with torch 2.13.0 and libcuda-13.0.2.so",
}
WHEEL = r"bitsandbytes-{}-py3-none-manylinux_2_24_x86_64\.whl"


@pytest.fixture(scope="module")
def rehearsal(module_sandbox, tmp_path_factory):
    return deployed(module_sandbox, tmp_path_factory.mktemp("offline"), "bitsandbytes", BITSANDBYTES)


def test_a_pull_request_compiles_on_cpus_and_each_test_gets_just_its_own_library(rehearsal):
    outcome = rehearsal.pull_request(CHANGE)
    assert said(outcome) == TESTS
    assert {"pr-cpu gate", "pr-gpu gate"} <= ended(outcome, "provisional").keys()
    reasons = {note for name, note in ended(outcome, "not run").items() if not name.startswith("pr-docs")}
    assert reasons == {"it needs Windows", "it needs macOS", "it needs an Arm processor"}


@pytest.mark.parametrize("approve", [False, True])
def test_a_fork_reaches_the_gpus_only_once_it_is_approved(rehearsal, approve):
    outcome = rehearsal.pull_request(CHANGE, fork=True, approve=approve, only="pr-gpu.yaml")
    assert said(outcome) == {name: line for name, line in TESTS.items() if approve and "linux" not in name}


def test_a_leg_on_request_first_has_its_library_compiled(rehearsal):
    outcome = rehearsal.dispatch("daily.yaml", inputs={"legs": "torch-nightly"})
    assert said(outcome) == {"torch-nightly-l40s": "cuda with torch 2.14.0.dev1 and libcuda-13.2.0.so"}
    assert (outcome.ok, outcome.published) == (True, [])


def test_a_release_builds_the_wheel_for_linux_and_publishes_nothing_without_the_others(rehearsal):
    outcome = rehearsal.tag("1.0.0")
    assert "wheels-bitsandbytes-linux" in ended(outcome, "provisional")
    assert "files of jobs that were not run" in ended(outcome, "not run")["Collect the wheels"]
    assert outcome.published == []


@pytest.fixture(scope="module")
def for_linux(rehearsal):
    stack = yaml.safe_load((EXAMPLES / "stacks/bitsandbytes.yaml").read_text())
    del stack["repos"]["bitsandbytes"]["release"]["packages"]["bitsandbytes"]["wheels"]["matrix"][1:]
    write_stack(rehearsal.box, stack)
    rehearsal.box.up(env=QUICKLY)
    return rehearsal


def test_the_daily_run_publishes_a_dev_wheel_on_github(for_linux):
    outcome = for_linux.schedule()
    assert said(outcome).keys() == {*TESTS, "torch-nightly-l40s", *(f"Nightly build / {name}" for name in TESTS)}
    item, links = outcome.published
    assert links.name == "nightly-builds"
    release = for_linux.box.api.get(f"/repos/{for_linux.repo}/releases/tags/{item.name}").json()
    assert release["prerelease"]
    assert [bool(re.fullmatch(WHEEL.format(r"[\d.]+dev\d+"), each["name"])) for each in release["assets"]] == [True]


def test_a_tag_publishes_one_wheel_with_every_library_and_no_sdist(for_linux):
    outcome = for_linux.tag("1.0.0")
    assert said(outcome).keys() == TESTS.keys()
    [file] = [item.name for item in outcome.published if item.kind == "pypi"]
    assert re.fullmatch(WHEEL.format("1.0.0"), file)
    wheel = ZipFile(io.BytesIO(httpx.get(f"{for_linux.box.urls.pypi}/packages/{file}", trust_env=False).content))
    assert sum(name.endswith(".so") for name in wheel.namelist()) == 15
