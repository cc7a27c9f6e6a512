"""A release's leg tests the wheel and nothing else, whatever the layout and the command."""

import ast
import os
import re
import site
import sys
import sysconfig
import venv
import zipfile
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import pytest

from slipway.ci.legs import carrier
from slipway.ci.packages import slipway_wheels
from slipway.ci.packages.slipway_wheels import contents, placing
from slipway.ci.tasks import LegDefinition, RunPlan, Task
from tests.ci.steps import step
from tests.ci.wheels import describe, sdist, wheel

HERE = f"cp3{sys.version_info[1]}-cp3{sys.version_info[1]}-{sysconfig.get_platform().replace('-', '_')}"
BUILT = {"gizmo/__init__.py": "from .core import double\n", "gizmo/core.py": "double = 'the wheel'\n"}
SOURCE = BUILT | {"gizmo/core.py": "double = 'the checkout'\n"}
GETS_THE_WHEEL = "python3 -c \"import gizmo; assert gizmo.double == 'the wheel'\""
# It cannot build: a test that passes has never run it.
PROJECT = {"pyproject.toml": '[build-system]\nrequires = ["absent"]\n\n[project]\nname = "gizmo"\nversion = "1.0.0"\n'}


def under(root, files):
    return {root + path: text for path, text in files.items()}


def run(leg, temporary, **env):
    plan = RunPlan("release", 1, [Task("leg", leg.name, "id", asdict(leg))])
    with mock.patch.dict(os.environ, RUNNER_TEMP=str(temporary)):
        plan.save()
    env |= {"INPUTS": {"name": leg.name, "plan": plan.id}, "RUNNER_TEMP": temporary, "GITHUB_SHA": "abc"}
    return step("leg", settings={"packages": {"": {"to": "pypi"}}}, **env)


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


@pytest.fixture
def leg(checkout, dist, tmp_path):
    """Runs a `python` leg in a fresh environment. Only with `tools` does that have pip, pytest and coverage."""

    def leg(files, command, *built, tools=False, name="unit", brought=None, **more):
        checkout.commit(files)
        checkout.write(brought or {})
        describe(dist, *(built or [wheel(dist, BUILT)]))
        venv.create(tmp_path / "venv", symlinks=True)
        if tools:
            folder = Path(sysconfig.get_path("purelib", "venv", {"base": str(tmp_path / "venv")}))
            (folder / "lent.pth").write_text("".join(f"{path}\n" for path in site.getsitepackages()))
        env = {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_OFFLINE": "1", "HOME": tmp_path} | more
        definition = LegDefinition(name, command, key="cpu", python="3", wheel=True, downloads=["a"] if brought else [])
        return run(definition, tmp_path, LEG_PYTHON=tmp_path / "venv/bin/python", **env)

    return leg


@pytest.mark.parametrize("root", ["", "src/", "libs/gizmo/python/"])
def test_wherever_the_package_is_the_command_finds_the_wheels_files_and_no_others(leg, root):
    others = {"gizmo/forgotten/__init__.py": "", "gizmo/table.json": "", "gizmo/tests/test_a.py": ""}
    command = f"export PYTHONPATH={root or '.'}; {GETS_THE_WHEEL}; {GETS_THE_WHEEL.replace('python3', 'python3 -S')}"
    assert leg(under(root, SOURCE | others) | {"docs/gizmo/index.md": "", "tests/gizmo/__init__.py": ""}, command).ok
    left = {str(file.relative_to(root)) for file in Path(root, "gizmo").rglob("*") if "__pycache__" not in file.parts}
    assert left == {*BUILT, "gizmo/tests", "gizmo/tests/test_a.py"}
    assert Path("docs/gizmo/index.md").exists()
    assert Path("tests/gizmo/__init__.py").exists()


def test_downloads_in_the_package_make_way_for_the_wheels_files_and_do_not_make_up_for_any(leg, dist):
    brought = dict.fromkeys(["gizmo/shipped.so", "gizmo/forgotten.so", "gizmo/tests/data", "build/tool"], "downloaded")
    built = wheel(dist, BUILT | {"gizmo/shipped.so": "the wheel's"})
    ran = leg(SOURCE, "cat gizmo/forgotten.so", built, brought=brought)
    assert "The leg ran without the package's files that the wheel lacks: gizmo/forgotten.so\n" in ran.log
    left = {file: Path(file).read_text() for file in brought if Path(file).exists()}
    assert left == {"gizmo/shipped.so": "the wheel's", "gizmo/tests/data": "downloaded", "build/tool": "downloaded"}


@pytest.mark.parametrize(
    ("system", "machine", "fitting"),
    [
        ("Darwin", "arm64", ["any", "macosx_11_0_arm64", "macosx_10_13_universal2"]),
        ("Darwin", "x86_64", ["any", "macosx_10_13_universal2", "macosx_14_0_x86_64"]),
        ("Windows", "amd64", ["any", "win_amd64"]),
        ("Windows", "arm64", ["any", "win_arm64"]),
        ("Linux", "x86_64", ["any", "manylinux_2_28_x86_64"]),
    ],
)
def test_each_system_takes_only_its_own_wheels(monkeypatch, system, machine, fitting):
    monkeypatch.setattr(placing.platform, "system", lambda: system)
    monkeypatch.setattr(placing.platform, "mac_ver", lambda: ("14.7.1", (), machine))
    monkeypatch.setattr(placing.sysconfig, "get_platform", lambda: f"win-{machine}")
    monkeypatch.setattr(contents, "machine", lambda: machine)
    tags = ["any", "macosx_11_0_arm64", "macosx_15_0_arm64", "macosx_10_13_universal2", "macosx_14_0_x86_64"]
    tags += ["win_amd64", "win_arm64", "win32", "manylinux_2_28_x86_64"]
    assert [tag for tag in tags if placing._fits(f"gizmo-1.0-py3-none-{tag}.whl")] == fitting
    assert contents.module_name("gizmo/_core.cp312-win_amd64.pyd") == "gizmo._core"


def test_a_folder_of_scripts_that_the_wheel_took_along_stays_whole(leg, dist):
    stray = {"scripts/__init__.py": ""}
    assert leg(
        SOURCE | stray | {"scripts/test.sh": GETS_THE_WHEEL}, "sh scripts/test.sh", wheel(dist, BUILT | stray)
    ).ok


def test_a_leg_that_fails_without_a_file_is_told_that_the_wheel_lacks_it(leg):
    ran = leg(SOURCE | {"gizmo/table.json": ""}, "cat gizmo/table.json")
    assert not ran.ok
    assert "The leg ran without the package's files that the wheel lacks: gizmo/table.json" in ran.log


@pytest.mark.parametrize("tests", [{}, {"gizmo/tests/__init__.py": ""}], ids=["a folder", "a package"])
@pytest.mark.parametrize("shipped", [False, True])
def test_the_packages_own_tests_can_be_imported_whether_or_not_the_wheel_has_them(leg, dist, tests, shipped):
    tests = tests | {"gizmo/tests/helpers.py": "open(__file__.replace('gizmo/tests/helpers.py', 'README'))"}
    built = wheel(dist, BUILT | tests if shipped else BUILT)
    ran = leg(SOURCE | tests | {"README": ""}, "python3 -c 'import gizmo.tests.helpers'", built)
    assert ran.ok, ran.log


@pytest.mark.parametrize("file", ["gizmo/tools/train.py", "train.py"])
def test_a_script_of_the_wheel_is_not_run_a_second_time(leg, dist, file):
    built = BUILT | {file: "print('ran', file=open('log', 'a'))"}
    assert leg(built, f"python3 -m {file.removesuffix('.py').replace('/', '.')}", wheel(dist, built)).ok
    assert Path("log").read_text() == "ran\n"


def test_a_command_that_fails_keeps_its_status(leg):
    assert "failed with status 7" in leg(SOURCE, f"{GETS_THE_WHEEL}; exit 7").log


def test_the_checkout_looks_clean_to_the_command_and_a_runners_next_job_can_reset_it(leg, checkout):
    is_clean = 'test -z "$(git status --porcelain -- . ":!test-results" ":!.github/slipway.lock")"'
    ran = leg(SOURCE | PROJECT | {"gizmo/VERSION": ""}, is_clean)
    assert ran.ok, ran.log
    checkout.git("reset", "--hard")
    assert {path: Path(path).read_text() for path in SOURCE | PROJECT} == SOURCE | PROJECT
    assert Path("gizmo/VERSION").exists()


@pytest.mark.parametrize(
    ("code", "command", "module"),
    [
        ("import kernels", "import gizmo", "kernels"),
        ("def f():\n    import kernels", "import kernels, gizmo", "kernels"),
        ("try:\n    import kernels\nexcept ImportError:\n    pass", "import gizmo", "kernels"),
        ("", "import gizmo, gizmo_cli", "gizmo_cli"),
        ("", 'import os; os.wait() if os.fork() else (__import__("gizmo_cli"), os._exit(0))', "gizmo_cli"),
    ],
)
def test_a_package_that_the_wheel_lacks_fails_the_leg_although_the_checkout_has_it(leg, dist, code, command, module):
    built = {"gizmo/__init__.py": "from . import core", "gizmo/core.py": code}
    files = PROJECT | built | {"kernels/__init__.py": "", "gizmo_cli.py": ""}
    ran = leg(files, f"python3 -c '{command}'", wheel(dist, built))
    assert not ran.ok
    assert re.search(rf"It imported {module} from {module}\S+, and gizmo-1.0.0-py3-none-any.whl lacks it", ran.log)


@pytest.mark.parametrize(
    ("root", "name", "built"),
    [
        ("", "gizmo", {"fused_ops.py": ""}),
        ("", "acme-ml", {"tests/__init__.py": "", "scripts/__init__.py": ""}),
        ("src/", "acme-ml", {}),
    ],
)
def test_a_wheel_without_the_library_itself_fails_the_leg(leg, dist, root, name, built):
    command = f"PYTHONPATH=$PYTHONPATH:{root or '.'} python3 -c 'import gizmo'"
    ran = leg(PROJECT | built | under(root, SOURCE), command, wheel(dist, built, name=name))
    assert not ran.ok
    assert f"It imported gizmo from {root}gizmo/__init__.py, and" in ran.log


@pytest.mark.parametrize("path", [".", "meta"])
def test_a_wheel_may_hold_nothing_but_a_dependency_on_another_package_of_the_release(leg, dist, path):
    meta = wheel(dist, {}, name="acme", metadata="Requires-Dist: acme-core\n"), {"package": "acme", "path": path}
    core = sdist(dist, name="acme-core"), {"package": "acme-core"}
    ran = leg(PROJECT | SOURCE, "python3 -c 'import gizmo'", meta, core)
    assert ran.ok, ran.log


def test_any_package_beside_it_in_a_folder_of_sources_counts(leg):
    ran = leg(under("src/", SOURCE | {"kernels.py": ""}), "PYTHONPATH=src:$PYTHONPATH python3 -c 'import kernels'")
    assert "It imported kernels from src/kernels.py, and" in ran.log


def test_tests_may_import_their_helpers_the_examples_and_another_package_of_the_release(leg, dist):
    built = {"gizmo/__init__.py": "import gizmo_ops\nfrom importlib import import_module as load"}
    others = ("tests/helpers.py", "examples/demo.py", "gizmo/tests/test_a.py", "ops/gizmo_ops.py")
    code = "import gizmo, tests.helpers, gizmo.tests.test_a; gizmo.load('examples.demo')"
    files = PROJECT | built | dict.fromkeys(others, "")
    ops = sdist(dist, name="ops"), {"package": "ops", "path": "ops"}
    ran = leg(files, f'PYTHONPATH=ops:$PYTHONPATH python3 -c "{code}"', wheel(dist, built), ops)
    assert ran.ok, ran.log
    assert "not seen to import" not in ran.log


@pytest.mark.parametrize(("root", "helper"), [("", "gizmo_tests"), ("src/", "scripts")])
def test_helpers_that_are_named_after_the_package_or_lie_beside_it_are_not_taken_for_it(leg, root, helper):
    files = PROJECT | under(root, SOURCE | {f"{helper}/__init__.py": ""})
    ran = leg(files, f"PYTHONPATH=$PYTHONPATH:{root or '.'} python3 -c 'import gizmo, {helper}'")
    assert ran.ok, ran.log


def test_an_optional_dependency_may_be_a_project_in_the_checkout(leg, dist):
    built = {"gizmo/__init__.py": "def fast():\n    import apex"}
    files = PROJECT | built | under("third_party/apex/", {"setup.py": "", "apex/__init__.py": ""})
    command = "PYTHONPATH=$PYTHONPATH:third_party/apex python3 -c 'import gizmo; gizmo.fast()'"
    ran = leg(files, command, wheel(dist, built))
    assert ran.ok, ran.log


def test_the_wheels_own_tests_become_new_files_since_only_its_owner_can_set_a_files_mode(leg, dist, tmp_path):
    tests = {"gizmo/tests/test_a.py": ""}
    Path("gizmo/tests").mkdir(parents=True)
    (tmp_path / "the runners").touch()
    Path("gizmo/tests/test_a.py").hardlink_to(tmp_path / "the runners")
    assert leg(SOURCE | tests, GETS_THE_WHEEL, wheel(dist, BUILT | tests)).ok
    assert not Path("gizmo/tests/test_a.py").samefile(tmp_path / "the runners")


def test_a_leg_can_run_an_older_version_on_purpose_as_the_message_says(leg, tmp_path):
    old = f"python3 -m zipfile -e {wheel(tmp_path, SOURCE, version='0.9')} old; cd old"
    ran = leg(SOURCE, f"({old}; env -u PYTHONPATH python3 -c 'import gizmo'); {GETS_THE_WHEEL}")
    assert ran.ok, ran.log


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (SOURCE, "It imported gizmo.core from old/gizmo/core.py, which is not the file in gizmo-1.0.0"),
        (BUILT | {"gizmo/gone.py": ""}, "It imported gizmo.gone from old/gizmo/gone.py, and gizmo-1.0.0"),
    ],
)
def test_a_leg_that_imports_another_copy_fails_and_says_so(leg, tmp_path, other, message):
    file = wheel(tmp_path, other, version="0.9")
    code = "import gizmo" + ".gone" * ("gizmo/gone.py" in other)
    ran = leg(SOURCE, f"python3 -m zipfile -e {file} old; cd old; python3 -c '{code}'")
    assert not ran.ok
    assert "The leg unit did not test what would be published" in ran.log
    assert message in ran.log
    assert ("start it with `env -u PYTHONPATH`" in ran.log) == (other is SOURCE)


@pytest.mark.parametrize("namespace", ["__path__ = __import__('pkgutil').extend_path(__path__, __name__)", None])
def test_another_distribution_may_share_the_wheels_namespace(leg, dist, tmp_path, namespace):
    shared = {"acme/__init__.py": namespace} if namespace else {}
    audio = wheel(tmp_path, shared | {"acme/audio/__init__.py": "# Audio"}, name="acme-audio")
    built = shared | {"acme/vision/__init__.py": ""}
    command = f"python3 -m zipfile -e {audio} ../site; PYTHONPATH=../site python3 -c 'import acme.audio, acme.vision'"
    ran = leg(built, command, wheel(dist, built, name="acme-vision"))
    assert ran.ok, ran.log


@pytest.mark.slow
def test_a_python_in_which_pip_cannot_install_still_gets_the_wheel(leg, capfd):
    ran = leg(under("src/", SOURCE), GETS_THE_WHEEL, tools=True, PIP_PREFIX="/dev/null/unwritable")
    assert ran.ok, ran.log
    assert "python3 cannot install it" in capfd.readouterr().out


NEEDS_THE_LEG = {"tested_by": ["unit"]}


@pytest.mark.parametrize("ending", ["", "exec true", "trap true EXIT", "cd /; unset PYTHONPATH; exit 0"])
def test_no_command_can_skip_the_trial_of_a_wheel_that_names_the_leg(leg, dist, ending):
    built = {"gizmo/__init__.py": "open('config.json')"}
    ran = leg(built | {"config.json": ""}, f"python3 -c 'import gizmo'\n{ending}", (wheel(dist, built), NEEDS_THE_LEG))
    assert not ran.ok
    assert "`import gizmo` fails with FileNotFoundError" in ran.log


def test_a_leg_also_tries_a_wheel_that_no_hosted_runner_could(leg, dist):
    built = wheel(dist, {"gizmo/__init__.py": "0 / 0"}), {"fits_a_hosted_runner": False}
    assert "`import gizmo` fails with ZeroDivisionError" in leg(SOURCE, "true", built).log


@pytest.mark.parametrize(
    ("needs", "extra", "ok"),
    [
        ("torch", None, True),
        ("yaml", None, False),
        pytest.param("yaml", "", True, marks=pytest.mark.slow),
        pytest.param("yaml", "backend", True, marks=pytest.mark.exhaustive),
        pytest.param("yaml", "dev", False, marks=pytest.mark.slow),
    ],
)
def test_a_leg_tries_a_wheel_with_what_it_declares_and_the_torch_that_the_command_used(
    leg, dist, tmp_path, needs, extra, ok
):
    installed = [
        wheel(tmp_path, {"torch.py": "import sympy"}, name="torch-nightly", metadata="Requires-Dist: sympy\n"),
        wheel(tmp_path, {"sympy.py": ""}, name="sympy"),
        wheel(tmp_path, {"yaml.py": ""}, name="pyyaml"),
    ]
    venv.create(activated := tmp_path / "activated", symlinks=True)
    for file in installed:
        zipfile.ZipFile(file).extractall(sysconfig.get_path("purelib", "venv", {"base": str(activated)}))
    declares = {None: "", "": "Requires-Dist: PyYAML\n"}.get(
        extra, f"Provides-Extra: {extra}\nRequires-Dist: PyYAML; extra == '{extra}'\n"
    )
    built = {"gizmo/__init__.py": f"import {needs}"}
    command = f". {activated}/bin/activate; python3 -c 'import gizmo'"
    ran = leg(built, command, (wheel(dist, built, metadata=declares), NEEDS_THE_LEG))
    assert (ran.ok, "ModuleNotFoundError: it does not declare yaml" in ran.log) == (ok, not ok), ran.log


@pytest.mark.slow
@pytest.mark.parametrize("installs", [pytest.param(True, marks=pytest.mark.exhaustive), False])
def test_a_dependency_that_no_index_has_passes_only_if_the_command_installs_it(leg, dist, tmp_path, installs):
    install = f"python3 -m pip install {wheel(tmp_path, {'ops.py': ''}, name='ops')}\n" if installs else ""
    built = wheel(dist, BUILT, metadata="Requires-Dist: ops\n"), NEEDS_THE_LEG
    ran = leg(SOURCE, install + GETS_THE_WHEEL, built, tools=True)
    assert (ran.ok, "pip cannot install its dependencies" in ran.log) == (installs, not installs), ran.log


@pytest.mark.exhaustive
@pytest.mark.parametrize("code", ["", "import absent"])
def test_a_leg_builds_and_tries_the_sdist_of_a_package_that_has_no_wheel_and_names_it(leg, dist, code):
    setup = "import os, yaml, setuptools; assert not os.getenv('SKIP_CUDA')"
    setup += "; setuptools.setup(name='gizmo', version='1.0.0', packages=['gizmo'])"
    built = sdist(dist, {"setup.py": setup, "gizmo/__init__.py": code}), NEEDS_THE_LEG | {"env": {"SKIP_CUDA": "1"}}
    ran = leg(SOURCE, "true", built, tools=True)
    assert (ran.ok, "`import gizmo` fails with ModuleNotFoundError" in ran.log) == (not code, bool(code)), ran.log


def test_a_leg_that_is_named_for_a_wheel_which_does_not_fit_it_fails(leg, dist):
    ran = leg(SOURCE, "true", variant(dist, "a", "cp37-cp37m-linux_x86_64", **NEEDS_THE_LEG))
    assert not ran.ok
    assert "`tested_by` names the leg unit, but no wheel of gizmo fits" in ran.log


def test_a_leg_that_imports_nothing_of_the_wheel_passes_with_a_warning(leg):
    ran = leg(SOURCE, "true")
    assert ran.ok
    assert "::warning::The leg unit was not seen to import anything of gizmo-1.0.0" in ran.log


def test_the_environments_own_sitecustomize_still_runs(leg):
    files = SOURCE | {"hooks/sitecustomize.py": "import builtins\nbuiltins.hooked = True"}
    assert leg(files, "PYTHONPATH=$PYTHONPATH:hooks python3 -c hooked").ok


def variant(dist, build, tag=HERE, **more):
    file = wheel(dist, BUILT | {"gizmo/core.py": f"double = '{build}'"}, version=f"1.0.0+{build}", tag=tag)
    return file, {"package": "gizmo", "build": build, **more}


@pytest.mark.parametrize(
    ("tags", "testers", "outcome"),
    [
        (("cp37-cp37m-linux_x86_64", HERE), (None, None), "b"),
        ((HERE.replace("linux", "macosx_11_0"), "py3-none-any"), (None, None), "b"),
        ((f"cp38-abi3-{HERE.split('-')[2]}", "py3-none-any"), (None, None), "a"),
        ((HERE, HERE), (["other"], ["unit"]), "b"),
        ((HERE, HERE), (["cpu"], ["other"]), "a"),
        ((HERE, HERE), (None, None), "because 2 wheels of gizmo fit its Python"),
        (("cp37-cp37m-linux_x86_64", "py2-none-any"), (None, None), "because no wheel of gizmo fits its Python"),
    ],
)
def test_a_leg_tests_the_one_wheel_of_a_matrix_that_fits_or_names_it(leg, dist, tags, testers, outcome):
    built = [variant(dist, build, tag, tested_by=legs) for build, tag, legs in zip("ab", tags, testers, strict=True)]
    ran = leg(SOURCE, "python3 -c 'import gizmo; print(gizmo.double)' > got", *built)
    if outcome in ("a", "b"):
        assert (ran.ok, Path("got").read_text()) == (True, f"{outcome}\n")
    else:
        assert (ran.ok, outcome in ran.log, "`tested_by`" in ran.log) == (False, True, True)


@pytest.mark.parametrize(("name", "tested"), [("unit", "the wheel"), ("lite", "lite")])
def test_of_two_names_for_one_package_a_leg_tests_the_first_unless_the_other_names_it(leg, dist, name, tested):
    lite = wheel(dist, BUILT | {"gizmo/core.py": "double = 'lite'"}, name="gizmo-lite")
    built = (wheel(dist, BUILT), {"package": "gizmo"}), (lite, {"package": "gizmo-lite", "tested_by": ["lite"]})
    assert leg(SOURCE, GETS_THE_WHEEL.replace("the wheel", tested), *built, name=name).ok


@pytest.mark.slow
def test_a_build_that_reads_a_file_which_the_wheel_lacks_is_answered_with_the_wheel(leg):
    files = under("src/", SOURCE | {"gizmo/VERSION": "1.0.0"}) | {"setup.py": "open('src/gizmo/VERSION')"}
    steps = [
        "python3 setup.py build_ext --inplace",
        'test "$(python3 setup.py --version)" = 1.0.0',
        "python3 -m pip install .",
    ]
    ran = leg(files, "\n".join([*steps, GETS_THE_WHEEL.replace("python3", "python3 -I")]), tools=True)
    assert ran.ok, ran.log


@pytest.mark.slow
def test_an_editable_install_in_a_subfolder_keeps_the_paths_that_coverage_and_tests_rely_on(leg, dist):
    test = "import gizmo, pathlib\n\ndef test():\n    assert gizmo.double == 'the wheel'\n"
    test += "    assert pathlib.Path(gizmo.__file__).parents[2].joinpath('pyproject.toml').exists()\n"
    files = under("lib/", PROJECT | under("src/", SOURCE)) | {"tests/test_it.py": test}
    command = (
        "python3 -m pip install -e './lib[dev]'\nexport PYTEST_DISABLE_PLUGIN_AUTOLOAD=1\n"
        "python3 -m coverage run --source=lib/src/gizmo -m pytest\npython3 -m coverage report --fail-under=100"
    )
    ran = leg(files, command, (wheel(dist, BUILT, metadata="Provides-Extra: dev\n"), {"path": "lib"}), tools=True)
    assert ran.ok, ran.log


UV = Path(sys.executable).with_name("uv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("project", "command"),
    [
        (PROJECT, f"{UV} run --python python3 {GETS_THE_WHEEL}"),
        (PROJECT, f"{UV} build --python python3; {UV} pip install --python python3 dist/*.tar.gz; {GETS_THE_WHEEL}"),
        ({"setup.py": "0 / 0"}, f"{UV} pip install --python python3 -e .; {UV} run --python python3 {GETS_THE_WHEEL}"),
    ],
    ids=["run", "sdist", "setup.py"],
)
def test_uv_gets_the_wheel_too(leg, project, command):
    ran = leg(project | under("src/", SOURCE), f"unset PYTHONPATH; {command}")
    assert ran.ok, ran.log


def test_a_pools_other_nodes_hand_back_what_they_imported(checkout, dist, docker, tmp_path):
    checkout.commit(SOURCE)
    describe(dist, wheel(dist, BUILT))
    venv.create(tmp_path / "image", symlinks=True)
    definition = LegDefinition("gpu", GETS_THE_WHEEL, image="python:3.12", nodes=2, wheel=True)
    assert run(definition, tmp_path, PATH=f"{tmp_path}/image/bin:{os.environ['PATH']}").ok
    assert f"--collect={carrier.RECORDS}/*" in docker.called("slipway-node", "run")[0]


def test_what_runs_in_the_legs_python_is_valid_in_an_old_one():
    for file in Path(slipway_wheels.__file__).parent.glob("*.py"):
        tree = ast.parse(file.read_text(), feature_version=(3, 6))
        assert "__future__" not in file.read_text()
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        typed = [*tree.body, *(argument for function in functions for argument in function.args.args)]
        evaluated = [*(getattr(node, "annotation", None) for node in typed), *(each.returns for each in functions)]
        assert not [ast.unparse(each) for each in evaluated if isinstance(each, ast.Subscript | ast.BinOp)]
