"""Tiny projects with the layouts of the libraries in examples/libraries, which need torch and the network.

Each script checks what it was given, and prints a line that starts with `said`.
"""

import re
import subprocess

from slipway.rehearsal import Rehearsal
from slipway.sandbox import example
from tests.ci.wheels import wheel
from tests.sandbox.projects import CHECKOUT, QUICKLY

EXAMPLES = CHECKOUT / "examples"
LINT = {".pre-commit-config.yaml": example.files()[".pre-commit-config.yaml"]}


def own_files(name):
    """What the example has of the library's repo."""
    root = EXAMPLES / "libraries" / name
    return {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*") if path.is_file()}


def project(module, version="1.0.0", name=None):
    setup = f"""\
import os
from setuptools import setup

setup(
    name={name or repr(module)}, version="{version}", packages=["{module}"], package_data={{"": ["*.so"]}},
    extras_require={{"all": [], "dev": [], "test": []}},
    long_description="A library.", long_description_content_type="text/markdown",
)
"""
    return {"setup.py": setup, f"{module}/__init__.py": "DONE = True\n", ".gitignore": "build\n*.egg-info\n"}


_MAKE = """\
#!/bin/sh
python -c 'import peft' && echo "said make $* with" ${HF_TOKEN:+a token} $CUDA_VISIBLE_DEVICES $RUN_SLOW $ACTIVE
"""
PEFT = project("peft") | {
    "Makefile": "quality:\n\t@echo said quality\ntest:\n\t@sh docker/peft-gpu/make test\n",
    "docker/peft-cpu/Dockerfile": "FROM python:3.12-slim AS compile-image\nENV DEVICE=cpu\n",
    "docker/peft-gpu/Dockerfile": "FROM python:3.12-slim AS build-image\nCOPY make activate /usr/local/bin/\n"
    "COPY torch /opt/torch\nRUN pip install /opt/torch\nENV PIP_NO_INDEX=1\n",
    "docker/peft-gpu/make": _MAKE,
    "docker/peft-gpu/activate": 'export ACTIVE="in $1"\n',
    **{f"docker/peft-gpu/torch/{path}": text for path, text in project("torch").items()},
}
_INTEGRATION = "def test_it(capsys):\n    import peft\n    with capsys.disabled():\n        print('\\nsaid {}')\n"
PEFTS_USERS = {
    "transformers": {"tests/peft_integration/test_it.py": _INTEGRATION.format("transformers")},
    "diffusers": {"tests/lora/test_lora_layers_peft.py": _INTEGRATION.format("diffusers")},
}

_COMPILE = 'mkdir -p "output/$RUNNER_OS/$RUNNER_ARCH" && touch "output/$RUNNER_OS/$RUNNER_ARCH/lib{}.so"\n'
BITSANDBYTES = {
    **project("bitsandbytes"),
    **LINT,
    ".github/scripts/build-cpu.sh": _COMPILE.format("cpu"),
    ".github/scripts/build-cuda.sh": _COMPILE.format("cuda-${CUDA_VERSION:?}"),
    ".github/scripts/build-rocm.sh": _COMPILE.format("rocm-${ROCM_VERSION:?}"),
    ".github/scripts/build-xpu.sh": _COMPILE.format("xpu-${ONEAPI_VERSION:?}"),
    ".github/scripts/set_platform_tag.py": "import sys\n\nprint({'X64': 'manylinux_2_24_x86_64'}[sys.argv[1]])\n",
    "tests/test_it.py": """\
import os
from importlib.metadata import version
from pathlib import Path

import bitsandbytes


def test_it(capsys):
    found = sorted(file.name for file in Path(bitsandbytes.__file__).parent.glob("*.so"))
    with capsys.disabled():
        print("\\nsaid", os.environ["BNB_TEST_DEVICE"], "with torch", version("torch"), "and", *found)
""",
}

_IMAGE = "- {{IMAGE_NAME: {}, TARGET: {}_stage, TAGS: ['acme/{}'], BASE_IMAGE: '{}'}}\n"
COMPOSER = {
    **project("composer", name='os.environ.get("COMPOSER_PACKAGE_NAME", "mosaicml")'),
    **LINT,
    "docker/build_matrix.yaml": _IMAGE.format("torch-2-6-0-cpu", "pytorch", "pytorch:2.6.0_cpu", "python:3.12-slim")
    + _IMAGE.format("torch-2-7-0-cpu", "pytorch", "pytorch:2.7.0_cpu", "python:3.12-slim")
    + _IMAGE.format("composer", "composer", "composer:{version}", "acme/pytorch:2.7.0_cpu"),
    "docker/Dockerfile": "ARG BASE_IMAGE\nFROM ${BASE_IMAGE} AS pytorch_stage\nENV TORCH=1\n"
    "FROM ${BASE_IMAGE} AS composer_stage\nARG COMPOSER_INSTALL_COMMAND\n"
    'RUN test "$TORCH" && echo "said $COMPOSER_INSTALL_COMMAND"\n',
    ".github/mcli/mcli_pytest.py": """\
import os, sys

key = os.environ["MCLOUD_API_KEY"].rpartition("-")[0].upper()
print("said", *sys.argv[1:], "in", os.environ["IMAGE"], "with", key)
""",
    "tests/test_smoketest.py": """\
import os

import pytest

import composer


def test_plain():
    assert composer.DONE


@pytest.mark.doctest
def test_docs():
    assert composer.DONE


@pytest.mark.daily
@pytest.mark.parametrize("kind", [None, pytest.param("docs", marks=pytest.mark.doctest)])
def test_slow(kind):
    assert bool(os.environ.get("GCS_KEY")) == ("COMPOSER_PACKAGE_NAME" in os.environ)
""",
}


def deployed(start_sandbox, folder, name, files):
    """Applies the example's stack, and commits its files with these. pip and git find what they fetch in `folder`."""
    box = start_sandbox((EXAMPLES / "stacks" / f"{name}.yaml").read_text())
    if is_adopted := box.stack.repos[name].adopt:
        box.api.post("/orgs/acme/repos", json={"name": name, "visibility": "public"}).raise_for_status()
    else:
        box.up(env=QUICKLY)
    scripts = [path for path, text in files.items() if text[:2] == "#!"]
    box.github.commit(f"acme/{name}", "main", own_files(name) | files, executable=scripts)
    if is_adopted:
        box.up(env=QUICKLY)
    torches = [("torch", version) for version in ("2.4.1", "2.12.0", "2.13.0", "2.14.0.dev1")]
    for package, version in [*torches, ("mosaicml-cli", "1.0"), ("transformers", "0.9")]:
        wheel(folder, {}, package, version)
    for user, tests in PEFTS_USERS.items():
        _repo(folder / "huggingface" / f"{user}.git", project(user) | tests)
    offline = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": f"{folder} {box.folder}/rehearsals/wheels",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{folder.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/",
    }
    return Rehearsal(box, f"acme/{name}", env=offline)


def _jobs(outcome):
    """No job of an example ever fails."""
    assert "failure" not in {job.result for job in outcome.jobs.values()}, outcome.report()
    return [(name.partition(": ")[2], job) for name, job in outcome.unskipped.items()]


def said(outcome):
    """What each job's script said, also in a Docker build."""
    lines = ((name, re.search(r"(?m)^(?:#\d+ [\d.]+ )?said (.*)", job.log)) for name, job in _jobs(outcome))
    return {name: line[1] for name, line in lines if line}


def ended(outcome, result):
    """The note of each job with that result."""
    return {name: job.note for name, job in _jobs(outcome) if job.result == result}


def _repo(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    for command in ("init", "add .", "-c user.name=Ann -c user.email=ann@example.com commit -m Start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)
