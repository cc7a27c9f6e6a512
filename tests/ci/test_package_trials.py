"""Each file is built on a Python that it supports, and tried as its user will."""

import json
import os
import sys
import zipfile

import pytest

from slipway.ci.packages import sdists
from slipway.ci.packages.slipway_wheels import trial
from slipway.spec import library
from tests.ci import steps
from tests.ci.wheels import describe, sdist, wheel
from tests.workflows.dry_run import Deployed
from tests.workflows.specs import stack_of

INIT = "gizmo/__init__.py"
ASKS_FOR_AN_EXTRA = "try:\n    import absent\nexcept ImportError:\n    raise SystemExit('Install gizmo[cli]')"


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


@pytest.fixture
def step(checkout, tmp_path):
    """The job has this Python under the name of the usual one, and an index that is a folder."""
    for folder in ("bin", "index"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/python3.12").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (tmp_path / "bin/python3.12").chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "RUNNER_TEMP": tmp_path, "HOME": tmp_path}
    env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tmp_path / "index", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return lambda *command, **settings: steps.step(*command, settings=settings, **env)


def entries(group, value):
    return {"+entry_points.txt": f"[{group}]\nthing = {value}\n"}


@pytest.mark.parametrize(
    ("files", "failure"),
    [
        ({}, ""),
        ({INIT: "import absent"}, "`import gizmo` fails with ModuleNotFoundError"),
        ({INIT: "open('pyproject.toml')"}, "`import gizmo` fails with FileNotFoundError"),
        ({INIT: "import sys; sys.exit(0)"}, "`import gizmo` fails with SystemExit"),
        ({INIT: "import os; os._exit(0)"}, "Python stopped in `import gizmo`"),
        ({INIT: "import os; os.kill(os.getpid(), 9)"}, "Python stopped in `import gizmo`"),
        ({INIT: "import dist"}, "`import gizmo` fails with ModuleNotFoundError"),
        ({INIT: "import threading; threading.Thread(target=threading.Event().wait).start()"}, ""),
        ({"second/__init__.py": "0 / 0"}, "`import second` fails with ZeroDivisionError"),
        ({"acme/vision/__init__.py": "0 / 0"}, "`import acme.vision` fails"),
        (dict.fromkeys(["examples/__init__.py", "tests/__init__.py", "train.py", "gizmo/optional.py"], "0 / 0"), ""),
        ({"gizmo/cli.py": "def main(): 0 / 0"} | entries("console_scripts", "gizmo.cli:main"), ""),
        ({"gizmo/cli.py": ""} | entries("console_scripts", "gizmo.cli:main"), "`thing = gizmo.cli:main` of console_s"),
        ({"gizmo/cli.py": "main = 1"} | entries("gui_scripts", "gizmo.cli:main"), "it names no function"),
        (entries("console_scripts", "gizmo.old.cli:main"), "No module named 'gizmo.old'"),
        ({"gizmo/cli.py": "import absent"} | entries("console_scripts", "gizmo.cli:main"), "No module named 'absent'"),
        ({"gizmo/cli.py": "import absent"} | entries("console_scripts", "gizmo.cli:main [cli]"), ""),
        ({"gizmo/plugin.py": "import its_host"} | entries("host.plugins", "gizmo.plugin"), ""),
        (entries("host.plugins", "gizmo.gone"), "has no attribute 'gone'"),
        (entries("host.plugins", "gizmo.gone:Plugin"), "No module named 'gizmo.gone'"),
        ({INIT: "class Files: pass"} | entries("fsspec.specs", "gizmo.Files"), ""),
        ({"gizmo/napari.yaml": ""} | entries("napari.manifest", "gizmo:napari.yaml"), ""),
        ({"gizmo/cli.py": ASKS_FOR_AN_EXTRA} | entries("console_scripts", "gizmo.cli:main [cli]"), ""),
        ({"gizmo/cli.py": "0 / 0"} | entries("console_scripts", "gizmo.cli:main [cli]"), "ZeroDivisionError"),
        ({INIT: "__path__ = __import__('pkgutil').extend_path(__path__, __name__); 0 / 0"}, "ZeroDivisionError"),
        ({INIT: None, "gizmo/core.py": "0 / 0"}, "`import gizmo.core` fails"),
        ({"gizmo_ops.py": "0 / 0"}, "`import gizmo_ops` fails"),
    ],
)
def test_a_trial_imports_the_packages_and_loads_the_entry_points(tmp_path, files, failure):
    files = {path: text for path, text in ({INIT: ""} | files).items() if text is not None}
    zipfile.ZipFile(file := wheel(tmp_path, files)).extractall(tmp_path / "site")
    found = trial.failure(sys.executable, file, {"PYTHONPATH": str(tmp_path / "site")}, is_clean=True)
    assert failure in found
    assert bool(found) == bool(failure), found


@pytest.mark.slow
def test_a_wheel_gets_only_what_it_declares_and_the_releases_own_version_of_another(step, dist, tmp_path):
    wheel(tmp_path / "index", {"toml.py": ""}, name="toml")
    wheel(tmp_path / "index", {"core.py": "0 / 0"}, name="core", version="9")
    declared = "Requires-Dist: core\nProvides-Extra: dev\nRequires-Dist: toml; extra == 'dev'\n"
    bad = wheel(dist / "pypi/gizmo", {INIT: "import core, toml"}, metadata=declared)
    core = wheel(dist / "pypi/core", {"core.py": "import toml"}, name="core", metadata="Requires-Dist: toml\n")
    elsewhere = wheel(dist / "pypi/core", {"core.py": "0 / 0"}, name="core", tag="cp312-cp312-win_amd64")
    describe(dist, (bad, {"package": "gizmo"}), (core, {"package": "core"}), (elsewhere, {"package": "core"}))
    ran = step("try-packages")
    assert ran.ok, ran.log
    assert "untried unless a leg fits them: core-1.0.0-cp312-cp312-win_amd64.whl" in ran.summary

    describe(dist, wheel(dist / "pypi/gizmo", {INIT: "import toml"}, metadata=declared.partition("\n")[2]))
    ran = step("try-packages")
    assert not ran.ok
    assert "`import gizmo` fails with ModuleNotFoundError: No module named 'toml'" in ran.log
    assert "release.packages.gizmo.tested_by" in ran.log


@pytest.mark.slow
@pytest.mark.parametrize(("legs", "ok"), [(["gpu"], True), ([], False)])
def test_what_fails_here_is_left_only_to_legs_that_the_package_names(step, dist, legs, ok):
    describe(dist, (wheel(dist / "pypi", metadata="Requires-Dist: on-no-index\n"), {"tested_by": legs}))
    ran = step("try-packages")
    assert ran.ok == ok
    assert f"::{'warning' if ok else 'error'}::gizmo-1.0.0-py3-none-any.whl does not work in a clean" in ran.log


@pytest.mark.slow
def test_a_manual_run_tries_the_files_as_they_were_before_it_changed_their_versions(step, dist):
    describe(dist, (wheel(dist / "pypi"), {"build": "own"}), wheel(dist / "sdists"))
    assert steps.step("stamp-wheels", RUNNER_TEMP=dist.parent, GITHUB_RUN_ID=7, GITHUB_RUN_ATTEMPT=1).ok
    ran = step("try-packages")
    assert (ran.ok, ran.summary.count("installs and imports")) == (True, 2), ran.log


def test_a_pull_request_does_not_try_a_package_that_needs_wheels_which_only_a_release_builds(step, dist):
    needing = wheel(dist / "pypi", metadata="Requires-Dist: Gizmo_Kernels\n"), {"package": "gizmo"}
    describe(dist, needing, (sdist(dist / "pypi", name="gizmo-kernels"), {"package": "gizmo-kernels"}))
    ran = step("try-packages", builds={"wheels": {"package": "gizmo-kernels"}})
    assert (ran.ok, "gizmo is tried only in a release" in ran.summary) == (True, True)


@pytest.mark.parametrize(
    ("tag", "python", "fits"),
    [
        ("py3-none-any", ">=3.9", True),
        ("py3-none-any", "==3.12.1", False),
        ("cp312-cp312-musllinux_1_2_x86_64", ">=3", False),
    ],
)
def test_the_legs_are_told_of_each_wheel_that_no_hosted_runner_can_try(step, dist, tmp_path, tag, python, fits):
    describe(dist, (sdist(dist / "pypi"), {"package": "gizmo"}))
    wheel(tmp_path / "wheels/dist", tag=tag, metadata=f"Requires-Python: {python}\n")
    assert step("collect-wheels", packages={"gizmo": {}}, builds={"own": {"package": "gizmo", "to": "pypi"}}).ok
    assert json.loads((dist / "release.json").read_text())[1]["fits_a_hosted_runner"] == fits


@pytest.mark.parametrize(
    ("files", "versions"),
    [
        ({"pyproject.toml": '[project]\nrequires-python = ">=3.9"'}, ""),
        ({"pyproject.toml": '[project]\n# requires-python = "<3"\nrequires-python = ">= 3.13"'}, "3.13\n3.12"),
        ({"pyproject.toml": "\ufeff[project]\r\nrequires-python = '>=3.8,<3.12'\r\n"}, "3.11\n3.12"),
        ({"pyproject.toml": "[build-system]", "setup.cfg": "[options]\npython_requires = ~=3.14.1\n"}, "3.14\n3.12"),
        ({"setup.py": "# python_requires='<3'\nsetup(name='a', python_requires='==3.10.*')"}, "3.10\n3.12"),
        ({"setup.py": "REQUIRES_PYTHON = '>=3.13.0'\nsetup(python_requires=REQUIRES_PYTHON)"}, "3.13\n3.12"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.13"'}, "3.13\n3.12"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\npython = "~3.11"'}, "3.11\n3.12"),
        ({"pyproject.toml": "[project"}, ""),
    ],
)
def test_a_package_is_built_on_a_python_that_it_supports(step, checkout, files, versions):
    checkout.write({f"lib/{path}": text for path, text in files.items()})
    assert step("choose-pythons", "build", packages={"": {"path": "lib"}}).outputs == {"versions": versions}


def test_each_wheel_is_tried_on_a_python_that_it_supports(step, dist):
    machine = os.uname().machine
    tags = [f"cp39-cp39-manylinux2014_{machine}", f"cp310-abi3-linux_{machine}", f"cp311-cp311-musllinux_1_2_{machine}"]
    describe(dist, *(wheel(dist, tag=tag) for tag in tags), wheel(dist, metadata="Requires-Python: >=3.14\n"))
    assert step("choose-pythons", "try").outputs == {"versions": "3.9\n3.14\n3.12"}


# Its sdist has the files in SHIPPED. It reads requirements.txt for the metadata, and kernel.h for the wheel.
BACKEND = """\
import os, pathlib, shutil, tarfile, time

def build_sdist(folder, config_settings=None):
    with tarfile.open(f"{folder}/gizmo-1.0.0.tar.gz", "w:gz") as sdist:
        for name in os.environ["SHIPPED"].split():
            sdist.add(name, f"gizmo-1.0.0/{name}")
    return "gizmo-1.0.0.tar.gz"

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    open("requirements.txt")
    pathlib.Path(folder, name := "gizmo-1.0.0.dist-info").mkdir()
    pathlib.Path(folder, name, "METADATA").write_text("Metadata-Version: 2.1\\nName: gizmo\\nVersion: 1.0.0\\n")
    return name

def build_wheel(folder, config_settings=None, metadata_directory=None):
    open("kernel.h")
    eval(os.environ["COMPILER"])
    return os.path.basename(shutil.copy(os.environ["WHEEL"], folder))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lacks", "compiler", "said"),
    [
        ("", "1", None),
        ("kernel.h", "1", "::error::pip cannot build gizmo-1.0.0.tar.gz, though it can the checkout"),
        pytest.param("requirements.txt", "nvcc", "::error::pip cannot build", marks=pytest.mark.exhaustive),
        pytest.param("kernel.h", "nvcc", "machine. It lacks these sources: kernel.h", marks=pytest.mark.exhaustive),
        pytest.param("", "time.sleep(99)", "is not tried here, because its build takes", marks=pytest.mark.exhaustive),
    ],
)
def test_an_sdist_that_no_published_wheel_comes_from_is_built_too(
    step, checkout, dist, tmp_path, monkeypatch, lacks, compiler, said
):
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    checkout.commit(files := {"pyproject.toml": project, "backend.py": BACKEND, "requirements.txt": "", "kernel.h": ""})
    env = {"SHIPPED": " ".join(files.keys() - {lacks}), "COMPILER": compiler, "WHEEL": str(wheel(tmp_path))}
    monkeypatch.setattr(sdists, "MINUTES", 0.05 if "sleep" in compiler else 5)
    ran = step("build-packages", packages={"gizmo": {"to": "pypi", "wheel": False, "env": env}})
    assert ran.ok == ("::error::" not in (said or ""))
    assert (said or "") in ran.log
    assert bool(list(dist.glob("sdists/*.whl"))) == (not said)
    if ran.ok and said:
        assert "is the package's only file, and pip did not build it here" in step("try-packages").log
        assert step("try-packages", builds={"wheels-gizmo": {"package": "gizmo"}}).ok


@pytest.mark.parametrize(
    ("tag", "place"),
    [
        ("py3-none-macosx_14_0_arm64", "macos-latest 3.12"),
        ("cp39-abi3-macosx_10_9_x86_64.macosx_11_0_arm64", "macos-latest 3.12"),
        ("cp310-cp310-macosx_10_9_x86_64", "macos-15-intel 3.10"),
        ("cp313-cp313-win_amd64", "windows-latest 3.13"),
        ("py3-none-win_arm64", "windows-11-arm 3.12"),
        ("cp311-cp311-manylinux2014_aarch64.manylinux_2_17_aarch64", "ubuntu-24.04-arm 3.11"),
        ("cp39-cp39-win_arm64", ""),
        ("cp313-cp313t-win_amd64", ""),
        ("cp312-cp312-musllinux_1_2_x86_64", ""),
    ],
)
def test_a_wheel_for_another_system_goes_to_a_runner_or_is_warned_of(step, dist, tag, place):
    wheel(dist.parent / "wheels/dist", tag=tag)
    package = {"to": "pypi", "wheel": False, "sdist": False}
    assert step("collect-wheels", packages={"gizmo": package}, builds={"a": {"package": "gizmo", "to": "pypi"}}).ok
    ran = step("try-packages")
    assert " ".join(word for each in json.loads(ran.outputs["elsewhere"]) for word in each.values()) == place
    assert ("::warning::No plain runner tries these" in ran.log) == (not place)


@pytest.mark.slow
@pytest.mark.parametrize(("code", "ok"), [("", True), ("import absent", False)])
def test_that_runner_tries_the_wheels_that_were_left_to_it(step, dist, code, ok):
    others = wheel(dist / "pypi/ops", {"ops.py": "0 / 0"}, name="ops"), {"tried_on": ["macos-latest", "3.11"]}
    describe(dist, (wheel(dist / "pypi/gizmo", {INIT: code}), {"tried_on": ["macos-latest", "3.12"]}), others)
    (dist.parent / "bin/python").symlink_to("python3.12")
    ran = step("try-wheels", "macos-latest", "3.12")
    assert ran.ok == ok == ("installs and imports" in ran.summary) == ("No module named 'absent'" not in ran.log)
    assert not step("try-wheels", "windows-latest", "3.12").ok


GPU = {"image": "a/b:1", "pool": "gpu"}


def matched(step, checkout, dist, leg, tag, files=None):
    """Run the step that sees whether the leg, which `tested_by` names, fits a wheel. No other leg counts."""
    tests = {"named": leg | {"run": "pytest"}, "other": {"python": "3.12", "runner": "windows-latest", "run": "pytest"}}
    package = {"tested_by": "named", "wheels": {"python": "3.12", "run": "make"}}
    repo = Deployed(stack_of({"tests": tests, "release": {"pypi": "token", "packages": {"gizmo": package}}}))
    checkout.write({library.PATH: repo.file})
    known = {"build": "own", "tested_by": ["named"], "tried_on": ["windows-latest", "3.12"]}
    describe(dist, (wheel(dist / "pypi", files, tag=tag), known))
    assert step("match-testers", terms=repo.settings["terms"]).ok
    return json.loads((dist / "release.json").read_text())[0]["fits_a_tester"]


@pytest.mark.parametrize(
    ("leg", "tag", "fits"),
    [
        (GPU, "cp310-cp310-manylinux_2_28_x86_64", True),
        (GPU, "py3-none-win_amd64", False),
        (GPU, "py3-none-macosx_14_0_arm64", False),
        (GPU, "py3-none-manylinux_2_28_aarch64", False),
        ({"image": "a/b:1", "runner": ["self-hosted", "ARM64"]}, "py3-none-manylinux_2_28_aarch64", True),
        ({"image": "a/b:1", "runner": {"group": "farm"}}, "py3-none-manylinux_2_28_aarch64", False),
        ({"python": "3.12"}, "cp310-cp310-manylinux_2_28_x86_64", False),
        ({"python": "3.12", "runner": "windows-2025"}, "cp310-abi3-win_amd64", True),
        ({"python": "3.12", "runner": "windows-11-arm"}, "py3-none-win_amd64", False),
        ({"python": "3.12", "runner": "macos-15"}, "cp312-cp312-macosx_14_0_arm64", True),
        ({"python": "3.12", "runner": "macos-15-intel"}, "cp312-cp312-macosx_14_0_arm64", False),
    ],
)
def test_a_named_leg_fits_only_the_wheels_of_its_system_processor_and_python(step, checkout, dist, leg, tag, fits):
    assert matched(step, checkout, dist, leg, tag) == fits


@pytest.mark.slow
@pytest.mark.parametrize(("python", "ok"), [("3.12", True), ("3.11", False)])
def test_a_wheel_that_fails_is_left_only_to_a_named_leg_that_can_get_it(step, checkout, dist, python, ok):
    matched(step, checkout, dist, {"python": python}, "py312-none-any", {INIT: "import torch_of_the_user"})
    (dist.parent / "bin/python").symlink_to("python3.12")
    ran = step("try-wheels", "windows-latest", "3.12")
    assert (ran.ok, "::warning::" in ran.log, "No leg in `tested_by` fits gizmo" in ran.log) == (ok, ok, not ok)
