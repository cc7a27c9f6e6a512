"""The command that combines the legs' coverage."""

import json
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from coverage import CoverageData

from slipway.ci.reports import locating
from slipway.ci.tasks import Task
from tests.ci.legs import own_call, saved_plan
from tests.ci.test_report import write_record

FOUR_LINES = "a = 1\nb = 2\nc = 3\nd = 4\n"
INSTALLED = "/usr/lib/python3.10/site-packages"


@pytest.fixture
def combine(checkout):
    """Each of `measured` is one leg's data: a path, and the lines or the arcs that ran in it."""
    checkout.write({"src/lib/a.py": FOUR_LINES})
    numbers = count()

    def combine(*measured, floor=0):
        for (path, ran), number in zip(measured, numbers, strict=False):
            Path(f"../results/{number}").mkdir(parents=True)
            data = CoverageData(f"../results/{number}/.coverage{'.rank1' * (number % 2)}")
            (data.add_arcs if ran and isinstance(ran[0], tuple) else data.add_lines)({path: ran})
            data.write()
        return own_call({"floor": floor}, "coverage")

    return combine


@pytest.mark.parametrize(("floor", "ok"), [(0, True), (75, True), (75.1, False)])
def test_coverage_adds_up_wherever_each_leg_saw_the_code(combine, floor, ok):
    places = ("/workspace/src/lib/a.py", f"{INSTALLED}/lib/a.py", "src/lib/a.py")
    ran = combine(*((place, [line]) for line, place in enumerate(places, 1)), floor=floor)
    assert "Coverage: 75.00%" in ran.summary
    assert ran.summary.count("src/lib/a.py") == 1
    assert ran.ok == ok


def test_what_windows_measured_adds_up_with_the_rest(combine):
    places = (r"D:\a\lib\lib\src\lib\a.py", r"C:\Python\3.12.9\x64\Lib\site-packages\lib\a.py", r"src\lib\a.py")
    ours = (r"D:\a\lib\lib\.git\slipway\start.py", [1])
    ran = combine(*((place, [line]) for line, place in enumerate((*places, "/workspace/src/lib/a.py"), 1)), ours)
    assert ("Coverage: 100.00%" in ran.summary, ran.summary.count(".py"), "::warning" in ran.log) == (True, 1, False)


def planned_total(floor, *legs):
    return own_call(
        {"plan": saved_plan(Task("coverage", "coverage", "id", {"floor": floor, "legs": legs}))}, "coverage"
    )


def leave_results(leg, lines, folder="results/results-{}"):
    write_record("..", leg, folder=folder)
    data = CoverageData(f"../{folder.format(leg)}/.coverage")
    data.add_lines({"src/lib/a.py": lines})
    data.write()


def test_a_leg_that_is_not_required_cannot_lift_the_total_over_a_floor(combine):
    leave_results("unit", [1])
    leave_results("soak", [2, 3, 4])
    assert planned_total(50, "unit", "soak").ok
    ran = planned_total(50, "unit")
    assert "Coverage is 25.00%" in ran.log
    assert not ran.ok


def test_a_leg_of_an_earlier_run_counts_unless_this_run_has_it_too(combine):
    leave_results("slow", [1], "results/results-.earlier/results-{}")
    leave_results("unit", [3, 4], "results/results-.earlier/results-{}")
    leave_results("unit", [2])
    assert "Coverage: 50.00%" in planned_total(0, "slow", "unit").summary


def test_a_lone_artifact_is_known_by_its_record(combine):
    leave_results("unit", [1], "results")
    assert "Coverage: 25.00%" in planned_total(0, "unit").summary
    assert "No leg wrote coverage data" in planned_total(0, "other").summary


@pytest.mark.parametrize("root", ["python", "packages/core/src"])
@pytest.mark.parametrize("seen_at", [INSTALLED, "/opt/app"])
def test_a_package_counts_in_any_layout(combine, checkout, root, seen_at):
    checkout.write({f"{root}/gizmo/__init__.py": FOUR_LINES})
    ran = combine(("/workspace/src/lib/a.py", [1, 2, 3, 4]), (f"{seen_at}/gizmo/__init__.py", []), floor=90)
    assert ("Coverage: 50.00%" in ran.summary, ran.ok) == (True, False)


def test_another_package_is_not_taken_for_a_subpackage_of_the_same_name(combine, checkout):
    checkout.write({"src/lib/__init__.py": "", "src/lib/utils/__init__.py": FOUR_LINES})
    ran = combine(("src/lib/a.py", [1]), (f"{INSTALLED}/utils/__init__.py", [1, 2, 3, 4]))
    assert "Coverage: 25.00%" in ran.summary


@pytest.mark.parametrize(
    ("settings", "ending"),
    [
        ("", "The floor cannot be checked: the legs measured renamed,"),
        ("[paths]\nsource =\n  code\n  */site-packages/renamed", "Coverage: 62.50%"),
        ("[report]\nomit = */renamed/*", "Coverage: 100.00%"),
    ],
)
def test_a_package_with_no_source_cannot_lift_the_total_over_a_floor(combine, checkout, settings, ending):
    checkout.write({"code/b.py": FOUR_LINES, ".coveragerc": settings})
    ran = combine(("src/lib/a.py", [1, 2, 3, 4]), (f"{INSTALLED}/renamed/b.py", [1]), floor=90)
    assert ending in ran.log
    assert ran.ok == ("omit" in settings)


def test_a_file_that_no_leg_could_read_is_left_out_with_a_warning(combine):
    ran = combine((f"{INSTALLED}/lib/a.py", [1, 2]), (f"{INSTALLED}/lib/_version.py", [1]), floor=50)
    assert ran.ok
    assert "::warning::The total leaves out" in ran.log


@pytest.mark.parametrize("cut", [0, 100, 5000, -9000])
def test_a_stray_or_cut_off_file_is_a_warning(combine, cut):
    combine(("src/lib/a.py", [1, 2]))
    Path("../results/0/.coverage.cut").write_bytes(Path("../results/0/.coverage").read_bytes()[:cut])
    Path("../results/0/.coverage.xml").write_text("<coverage/>")
    Path("../results/0/.coverage.d").mkdir()
    ran = combine()
    assert (ran.ok, "Coverage: 50.00%" in ran.summary) == (True, True)
    assert "::warning::0/.coverage.xml is cut off" in ran.log


def test_branches_count_only_if_every_leg_measured_them(combine, checkout):
    checkout.write({"src/lib/a.py": "if a:\n    b = 2\nc = 3\nd = 4\n"})
    assert "Coverage: 50.00%" in combine(("src/lib/a.py", [(-1, 1), (1, 3)])).summary
    mixed = combine(("src/lib/a.py", [4]))
    assert (mixed.ok, "Coverage: 75.00%" in mixed.summary) == (True, True)
    assert "::warning::Only some of the legs measured branches" in mixed.log


def test_the_repos_report_settings_apply_without_its_plugins(combine, checkout):
    checkout.write({".coveragerc": "[run]\nplugins = absent\n[report]\nexclude_also = [cd] ="})
    assert "Coverage: 50.00%" in combine(("src/lib/a.py", [1])).summary


def test_no_coverage_data_fails_only_under_a_floor(combine):
    assert (combine().ok, combine(floor=1).ok) == (True, False)


def leave(path, measured):
    """Write a data file at a path in the artifact of the leg `unit`."""
    (file := Path("../results/results-unit", path)).parent.mkdir(parents=True, exist_ok=True)
    data = CoverageData(str(file))
    data.add_lines(measured)
    data.write()
    return file


NEWER = """\
\"\"\"No Python parses this yet.\"\"\"
lazy frozen class Batch:
    # A comment.
    def grow(
        self, x
    ):
        if x:
            x += 1
        else:
            x -= 1
"""


@pytest.mark.parametrize("settings", ["", "[report]\nignore_errors = True"])
@pytest.mark.parametrize(
    ("source", "ran", "total"),
    [(NEWER, [2, 4], "40.00"), (NEWER, [(-1, 2), (2, 4), (-4, 7), (7, 8)], "71.43"), ("a = 1\nb = (\n'", [1], "33.33")],
)
def test_a_file_that_cannot_be_parsed_stays_in_the_total(combine, checkout, settings, source, ran, total):
    checkout.write({"src/lib/new.py": source, ".coveragerc": settings})
    done = combine(("src/lib/new.py", ran), floor=80)
    assert f"Coverage is {total}%" in done.log
    assert "::warning::src/lib/new.py cannot be parsed here" in done.log


@pytest.mark.parametrize(
    ("pythons", "chosen"),
    [([["3.9", "3.14"], ["3.12"]], "3.14"), ([["3.8"]], "3.10"), ([["3.12"], []], "3.x"), ([], "")],
)
def test_the_code_is_analysed_by_the_newest_python_that_measured_it(combine, pythons, chosen):
    write_record("..", "without-data", folder="results/results-{}")
    for number, versions in enumerate(pythons):
        leave_results(f"leg{number}", [1])
        record = Path(f"../results/results-leg{number}/test-results/slipway-leg.json")
        record.write_text(json.dumps(json.loads(record.read_text()) | {"pythons": versions}))
    assert own_call({}, "coverage-python").outputs == {"python": chosen}


@pytest.mark.parametrize("seen_at", ["", "/workspace/{}/", f"{INSTALLED}/"])
def test_data_below_the_root_has_its_own_folders_files_and_settings(combine, checkout, seen_at):
    settings = {"one": "[report]\nomit = lib/b.py", "two": "[report]\nexclude_also = [cd] ="}
    for name, text in settings.items():
        checkout.write({f"{name}/lib/a.py": FOUR_LINES, f"{name}/lib/b.py": FOUR_LINES, f"{name}/.coveragerc": text})
    for name, path, lines in (("one", ".coverage", [1, 2, 3]), ("two", ".tox/.coverage.py312", [1])):
        leave(f"{name}/{path}", {f"{seen_at.format(name)}lib/{file}.py": lines for file in "ab"})
    rows = [line for line in combine().summary.splitlines() if ".py" in line]
    assert rows == [
        "| `one/lib/a.py` | 4 | 1 | 75% |",
        "| `two/lib/a.py` | 2 | 1 | 50% |",
        "| `two/lib/b.py` | 2 | 1 | 50% |",
    ]


def test_the_work_of_finding_a_file_does_not_grow_with_the_folders(checkout, monkeypatch):
    checkout.write({f"packages/p{number}/lib{number}/a.py": "" for number in range(200)})
    found, asked, is_file = locating.Locator(), [], Path.is_file
    monkeypatch.setattr(Path, "is_file", lambda path: asked.append(path) or is_file(path))
    assert found.find("/opt/app/lib199/a.py", Path()) == Path("packages/p199/lib199/a.py").resolve()
    assert len(asked) < 10


def summary_after(command, **env):
    """Run a leg, and combine its data where nothing of it is left but its artifact."""
    ran = own_call({"python": "3.12", "command": command}, LEG_PYTHON=sys.executable, **env)
    assert ran.ok, ran.log
    subprocess.run(["git", "clean", "-fdxq"], check=True)
    shutil.rmtree("../image", ignore_errors=True)
    Path("../leg-results").rename("../results")
    return own_call({}, "coverage").summary


def test_a_file_that_the_leg_made_counts_and_is_not_taken_for_another_of_its_name(checkout):
    checkout.commit({"api.py": "a = 1\n", "main.py": "import api, made.api\n"})
    command = "mkdir made; printf 'def f():\\n  a = 1\\n  b = 2\\n' > made/api.py; python -m coverage run main.py"
    summary = summary_after(command)
    assert "Coverage: 60.00%" in summary
    assert "| `made/api.py` | 3 | 2 | 33% |" in summary


def test_a_file_that_exists_only_in_the_image_counts_and_a_copy_counts_as_its_original(checkout):
    checkout.commit({"code/ops.py": FOUR_LINES, "main.py": "import lib.ops, lib.api_pb2\n"})
    image = "../image/site-packages"
    checkout.write({f"{image}/lib/ops.py": FOUR_LINES, f"{image}/lib/api_pb2.py": "def f():\n  a = 1\n  b = 2\n"})
    summary = summary_after(f"PYTHONPATH={image} python -m coverage run main.py")
    assert [line for line in summary.splitlines() if ".py" in line] == [
        "| `code/ops.py` | 4 | 0 | 100% |",
        "| `main.py` | 1 | 0 | 100% |",
        "| `site-packages/lib/api_pb2.py` | 3 | 2 | 33% |",
    ]


def test_data_is_found_under_any_name_and_a_secret_that_is_the_packages_name_hides_no_file(checkout):
    checkout.commit({"acme/model.py": "def f():\n  a = 1\n  b = 2\n", "main.py": "import acme.model\n"})
    command = "python -m coverage run --data-file=reports/cov.db main.py"
    assert "Coverage: 50.00%" in summary_after(command, LEG_SECRETS='WANDB_ENTITY="acme"')


@pytest.mark.parametrize(
    ("path", "ok"),
    [
        ("/opt/renamed/b.py", False),
        ("/opt/lib/protos/b.py", True),
        ("/tmp/torch/b.py", True),
        ("/w/.git/slipway/b.py", True),
    ],
)
def test_a_folder_with_no_source_cannot_lift_the_total_over_a_floor(combine, path, ok):
    ran = combine(("/opt/lib/a.py", [1, 2, 3, 4]), (path, [1]), floor=90)
    assert (ran.ok, "The floor cannot be checked: the legs measured /opt/renamed," in ran.log) == (ok, not ok)


def test_a_folder_whose_only_data_is_cut_off_fails_the_floor(combine):
    leave(".coverage", {"src/lib/a.py": [1, 2, 3, 4]})
    file = leave("other/.coverage", {"lib/b.py": [1]})
    file.write_bytes(file.read_bytes()[:5000])
    assert "The floor cannot be checked: results-unit/other/.coverage cannot be read" in combine(floor=90).log


def test_data_without_a_statement_passes_no_floor(combine, checkout):
    checkout.write({"src/lib/__init__.py": ""})
    assert not combine(("src/lib/__init__.py", [0]), floor=1).ok
