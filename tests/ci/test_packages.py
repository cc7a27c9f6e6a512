"""The commands that build a release's files, check them, and compare them with an index."""

import os
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

import httpx
import pytest
from packaging.version import Version
from werkzeug.serving import make_server

from slipway.ci.packages import checks, pythons
from slipway.ci.packages import index as package_index
from slipway.sandbox import indexes
from tests.ci import steps
from tests.ci.wheels import describe, sdist, wheel

TAG = {"GITHUB_REF": "refs/tags/v1.0.0", "GITHUB_REF_NAME": "v1.0.0"}
COMPILED = "cp312-cp312-manylinux_2_28_x86_64"


class Index:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def upload(self, file, **form):
        files = {"content": (file.name, file.read_bytes())}
        return httpx.post(f"{self.url}/legacy/", data=form, files=files, auth=("__token__", "token"), trust_env=False)


@pytest.fixture
def index(tmp_path):
    """The sandbox's index."""
    server = make_server("127.0.0.1", 0, indexes.application(tmp_path / "index", "token"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield Index(tmp_path / "index", f"http://127.0.0.1:{server.port}")
    server.shutdown()


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


@pytest.fixture
def step(checkout, dist, index):
    def step(command, settings=None, **env):
        env |= {"RUNNER_TEMP": dist.parent, "SLIPWAY_INDEX_MIRRORS": f"index.invalid={index.url}", **TAG}
        return steps.step(command, settings={"index_url": "https://index.invalid/simple/"} | (settings or {}), **env)

    return step


@pytest.fixture
def check(step, checkout, dist, monkeypatch):
    """Runs check-packages on these files, without twine, which takes a second to start."""
    monkeypatch.setattr(checks, "run", lambda *_: None)
    checkout.commit({})

    def check(*files):
        describe(dist, *files)
        return step("check-packages")

    return check


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    ("to", "version", "ok"),
    [
        ("pypi", "1.0.0", True),
        ("pypi", "1.0.1", False),
        ("pypi", "1.0.0+cu128", False),
        ("github", "1.0.0+cu128", True),
    ],
)
def test_each_files_version_must_be_the_tags(check, dist, to, version, ok):
    ran = check(wheel(dist / to, version=version))
    assert ran.ok == ok == (f"the tag is v1.0.0, but the file has the version {version}" not in ran.log)
    assert ran.outputs == ({"package": "gizmo", "version": "1.0.0"} if ok else {})


def test_a_wrong_version_names_the_commits_other_tags_and_is_no_fault_in_a_manual_run(check, step, checkout, dist):
    checkout.tag("v1.0.0", "nightly-2026")
    assert "The commit also has the tag nightly-2026" in check(wheel(dist / "pypi", version="2026")).log
    assert step("check-packages", GITHUB_EVENT_NAME="workflow_dispatch").ok


def test_a_wheel_from_windows_is_checked_against_the_sources_despite_its_line_endings(check, checkout, dist):
    checkout.commit({"lib/gizmo.py": "import gizmo_ops\n", "lib/gizmo_ops.py": "x = 1\n"})
    files = {"gizmo.py": "import gizmo_ops\r\n", "+entry_points.txt": "[console_scripts]\r\ngizmo = gizmo:main\r\n"}
    assert "the wheel lacks lib/gizmo_ops.py" in check(wheel(dist / "pypi", files, tag="py3-none-win_amd64")).log
    assert check(wheel(dist / "pypi", files | {"gizmo_ops.py": "x = 1\r\n"}, tag="py3-none-win_amd64")).ok


def test_a_package_must_build_under_the_name_that_the_stack_gives_it(check, dist):
    assert check((wheel(dist / "pypi", name="gizmo-lite"), {"package": "Gizmo.Lite"})).ok
    assert "the stack calls this package lite" in check((wheel(dist / "pypi"), {"package": "lite"})).log


@pytest.mark.parametrize("make", [wheel, sdist])
@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        ("Requires-Dist: k @ git+https://example.invalid/k.git ; extra == 'fast'", "depends on a URL"),
        ("Classifier: Private :: Do Not Upload", "is not among https://pypi.org/classifiers/"),
        ("Classifier: Natural Language :: Ukranian", "is not among"),
        (f"Summary: {'x' * 513}", "longer than 512"),
        ("License: MIT\nLicense-Expression: MIT", "both License and License-Expression"),
        ("License-File: COPYING", "names the license file COPYING"),
        ("Author-email: Ann <ann@localhost>", "not a valid email address"),
        ("Home-page: example.org", "not an http or https URL"),
        ("Project-URL: Source, git@github.com:acme/gizmo.git", "not an http or https URL"),
        (f"Project-URL: {'x' * 33}, https://example.org", "1 to 32 characters"),
        ("Obsoletes-Dist: not valid!", "its metadata is invalid"),
        ("Requires-Python: 3.9", "its metadata is invalid"),
    ],
    ids=lambda value: value[:20],
)
def test_the_build_and_the_sandboxs_index_refuse_the_metadata_that_pypi_does(
    check, dist, index, make, metadata, reason
):
    file = make(dist / "pypi", metadata=f"{metadata}\n")
    assert reason in check(file).log
    assert ((reply := index.upload(file)).status_code, reason in reply.text) == (400, True)
    assert check(make(dist / "github", metadata=f"{metadata}\n")).ok


def test_they_take_the_metadata_that_pypi_takes(check, dist, index):
    metadata = (
        "Requires-Dist: torch>=2; extra == 'gpu'\nProvides-Extra: gpu\nAuthor-email: Ann <ann@acme.org>, bob@acme.org\n"
        "Classifier: Environment :: GPU\nLicense-Expression: MIT\nLicense-File: LICENSE\nProject-URL: Docs, https://a.org\n"
    )
    files = [
        wheel(dist / "pypi", {"+licenses/LICENSE": ""}, metadata=metadata, tag=f"{COMPILED}.manylinux2014_x86_64"),
        sdist(dist / "pypi", {"LICENSE": ""}, metadata=metadata),
    ]
    assert check(*files).ok
    assert [index.upload(file).status_code for file in files] == [200, 200]


def test_they_take_what_an_old_setuptools_writes(check, dist, index):
    fields = "Metadata-Version: 2.1\nName: gizmo\nVersion: 1.0.0\nHome-page: UNKNOWN\nLicense-File: LICENSE\nAuthor:\n"
    assert check(file := wheel(dist / "pypi", {"+METADATA": fields})).ok
    assert index.upload(file).is_success


def appended(name, data="", method=zipfile.ZIP_STORED):
    def make(folder):
        with zipfile.ZipFile(file := wheel(folder), "a", method) as archive:
            archive.writestr(name, data)
        return file

    return make


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (partial(wheel, tag="cp312-cp312-linux_x86_64"), "needs a manylinux tag"),
        (partial(wheel, name="Gizmo"), "must start with gizmo-1.0.0"),
        (partial(sdist, name="Gizmo"), "must be gizmo-1.0.0.tar.gz"),
        (partial(wheel, files={"+entry_points.txt": "[console_scripts]\n../x = a:b"}), "cannot name a command"),
        (appended("gizmo/__init__.py"), "twice"),
        (appended("gizmo/data", "x", zipfile.ZIP_LZMA), "another method than deflate"),
    ],
)
def test_both_refuse_the_archives_that_pypi_does(check, dist, index, make, reason):
    assert reason in check(file := make(dist / "pypi")).log
    assert reason in index.upload(file).text


def test_a_file_over_the_limit_needs_a_raised_one_or_another_such_file_on_the_index(check, dist, index):
    file = wheel(dist / "pypi", {"gizmo/kernels": "x" * 2**20})
    assert "say so in the stack's release.packages.gizmo.max_file_mb" in check((file, {"max_file_mb": 1})).log
    assert "File too large" in index.upload(file, max_file_mb=1).text
    assert check((file, {"max_file_mb": 2})).ok
    assert index.upload(wheel(dist, {"gizmo/kernels": "x" * (2**20 + 99)}, version="0.9"), max_file_mb=2).is_success
    assert check((file, {"max_file_mb": 1})).ok
    ran = check((wheel(dist / "pypi", {"gizmo/kernels": "x" * (2**20 + 999)}), {"max_file_mb": 1}))
    assert (ran.ok, "more than any earlier file" in ran.log) == (True, True)


@pytest.mark.parametrize(
    ("to", "size", "message"), [("pypi", 101 * 2**20, "PyPI's limit is 100"), ("github", 2**31, "under 2 GiB")]
)
def test_the_limits_are_the_vendors(check, dist, to, size, message):
    os.truncate(file := sdist(dist / to), size)
    assert message in check(file).log


def test_the_index_takes_the_same_file_again_but_no_other_of_that_name(dist, index):
    assert [index.upload(wheel(dist, year=year)).status_code for year in (2020, 2020, 2021)] == [200, 200, 400]


def test_a_package_in_a_subfolder_is_pointed_out(step, checkout):
    checkout.write({"python/setup.py": ""})
    ran = step("build-packages", {"packages": {"": {"to": "pypi"}}})
    assert "The repo has one in: python. Give the package's folder in the stack's release.packages.NAME.path" in ran.log


def test_a_build_sees_the_releases_tag_and_not_an_annotated_candidate_on_the_same_commit(step, checkout, monkeypatch):
    checkout.tag("v0.9.0")
    checkout.commit({"setup.py": ""})
    checkout.git("tag", "-am", "Candidate", "v1.0.0rc1")
    checkout.git("tag", "v1.0.0")
    assert checkout.git("describe", "--tags") == "v1.0.0rc1"
    real_run = subprocess.run

    def build(argv, **options):
        if "build" not in argv:
            return real_run(argv, **options)
        sdist(Path(argv[-1]), version=checkout.git("describe", "--tags")[1:])
        return subprocess.CompletedProcess(argv, 0)

    monkeypatch.setattr(subprocess, "run", build)
    monkeypatch.setattr(pythons, "find", lambda minor: sys.executable)
    assert step("build-packages", {"packages": {"gizmo": {"to": "pypi"}}}).ok
    assert Path("../dist/pypi/gizmo/gizmo-1.0.0.tar.gz").exists()
    assert checkout.git("tag").split() == ["v0.9.0", "v1.0.0"]


@pytest.mark.parametrize(
    ("package", "event", "options"),
    [({"sdist": False}, "push", [["--wheel"]]), ({}, "schedule", [[]]), ({"wheel": False}, "schedule", [])],
)
def test_a_build_makes_only_what_is_wanted(step, checkout, monkeypatch, package, event, options):
    checkout.commit({"setup.py": ""})
    real_run, asked = subprocess.run, []

    def build(argv, **more):
        if "build" not in argv:
            return real_run(argv, **more)
        asked.append(argv[4:-2])
        wheel(Path(argv[-1]))
        return subprocess.CompletedProcess(argv, 0)

    monkeypatch.setattr(subprocess, "run", build)
    monkeypatch.setattr(pythons, "find", lambda minor: sys.executable)
    assert step("build-packages", {"packages": {"gizmo": {"to": "pypi"} | package}}, GITHUB_EVENT_NAME=event).ok
    assert asked == options


@pytest.fixture
def collect(step, dist):
    def collect(*builds):
        describe(dist, (sdist(dist / "pypi/gizmo"), {"package": "gizmo"}))
        settings = {build: {"package": "gizmo", "to": "github"} for build in builds}
        return step("collect-wheels", {"packages": {"gizmo": {"to": "pypi", "wheel": False}}, "builds": settings})

    return collect


def test_collecting_takes_each_builds_repaired_wheels(collect, dist, tmp_path):
    wheel(tmp_path / "wheels/artifacts-a/dist", tag="cp312-cp312-linux_x86_64")
    repaired = wheel(tmp_path / "wheels/artifacts-a/wheelhouse", tag=COMPILED)
    other = wheel(tmp_path / "wheels/artifacts-b/dist", version="1.0.0+b")
    wheel(tmp_path / "wheels/artifacts-unasked/dist", version="1.0.0+c")
    assert collect("a", "b").ok
    assert contents(dist / "github").keys() == {repaired.name, other.name}


def test_a_lone_build_is_not_given_the_wheels_of_a_leg_with_a_like_name(collect, dist, tmp_path):
    built = wheel(tmp_path / "wheels/artifacts-wheels-gizmo/dist")
    wheel(tmp_path / "wheels/artifacts-wheels-part/wheelhouse", version="1.0.0+part")
    assert collect("wheels-gizmo").ok
    assert contents(dist / "github").keys() == {built.name}


def test_a_build_with_no_wheel_or_with_anothers_name_is_refused(collect, tmp_path):
    wheel(tmp_path / "wheels/artifacts-a/dist")
    assert "b left no wheel" in collect("a", "b").log
    for build in "ab":
        wheel(tmp_path / f"wheels/artifacts-{build}/dist")
    assert "a and b both built gizmo-1.0.0-py3-none-any.whl" in collect("a", "b").log


def test_a_wheel_whose_name_pip_cannot_read_is_refused(collect, tmp_path):
    wheel(tmp_path / "wheels/dist", version="nightly")
    assert "pip could not install gizmo-nightly-py3-none-any.whl" in collect("a").log


@pytest.mark.parametrize("version", ["1.2.0", "1.2.0rc1", "1.2.0.post1", "1.2.1.dev3+g1234.d20260101"])
def test_each_manual_run_and_attempt_has_a_version_that_an_index_takes(step, dist, index, version):
    for run, attempt in ((1, 11), (11, 1), (11, 2)):
        for folder in (dist, dist.with_name("unstamped")):
            shutil.rmtree(folder, ignore_errors=True)
        describe(dist, wheel(dist / "pypi", version=version), sdist(dist / "pypi", version=version))
        assert step("stamp-wheels", GITHUB_RUN_ID=run, GITHUB_RUN_ATTEMPT=attempt).ok
        (file,) = (dist / "pypi").iterdir()
        assert str(Version(stamped := file.name.split("-")[1])) == stamped
        assert index.upload(file).is_success
    assert len(contents(index.folder)) == 3


@pytest.mark.slow
def test_stamped_wheels_are_whole_and_install_together(step, dist, tmp_path):
    files = {"gizmo.py": "", "gizmo-1.0.0.data/scripts/hello": "#!/bin/sh"}
    first = wheel(dist / "pypi", files, metadata="Requires-Dist: Gizmo_Ops (==1.0.0) ; python_version > '3'\n")
    describe(dist, first, wheel(dist / "pypi", {}, name="gizmo-ops"))
    step("stamp-wheels", GITHUB_RUN_ID=7, GITHUB_RUN_ATTEMPT=1)
    # Unpacking checks every hash in RECORD.
    subprocess.run([sys.executable, "-m", "wheel", "unpack", *dist.glob("pypi/gizmo-*")], cwd=tmp_path, check=True)
    install = ["install", "--no-index", "--find-links", dist / "pypi", "--target", tmp_path / "site", "--pre", "gizmo"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    installed = {(found.name, found.version) for found in distributions(path=[str(tmp_path / "site")])}
    assert installed == {("gizmo", "1.0.0.dev7001"), ("gizmo-ops", "1.0.0.dev7001")}
    assert (tmp_path / "site/bin/hello").exists()


def test_a_second_build_gives_way_to_the_files_that_are_published(step, dist, index):
    wheel(index.folder)
    describe(dist, wheel(dist / "pypi", year=2021), sdist(dist / "pypi", year=2021))
    built = contents(dist / "pypi")
    assert step("reuse-published").ok
    assert contents(dist / "pypi") == built | contents(index.folder) != built


@pytest.mark.parametrize("start", [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ\x90\0"], ids=["Linux", "macOS", "Windows"])
def test_a_compiled_file_may_differ_only_where_the_published_sdist_shows_the_same_source(step, dist, index, start):
    published = wheel(index.folder, {"gizmo/_c.so": start + b"1"}, tag=COMPILED)
    built = wheel(dist / "pypi", {"gizmo/_c.so": start + b"2"}, tag=COMPILED)
    describe(dist, built, sdist(dist / "pypi", {"c.c": "new"}))
    log = step("reuse-published").log
    assert "with another gizmo/_c.so. With no sdist there" in log
    assert ("release a new version" in log, "re-run" in log.lower()) == (True, False)
    sdist(index.folder, {"c.c": "old"})
    assert "with another gizmo-1.0.0/c.c" in step("reuse-published").log
    sdist(index.folder, {"c.c": "new"}, year=2021)
    assert step("reuse-published").ok
    assert built.read_bytes() == published.read_bytes()


def test_a_nightly_goes_on_with_the_published_file_whatever_its_build_wrote_into_it(dist, index, checkout):
    published = wheel(index.folder, {"gizmo.py": "built = 1"})
    describe(dist, built := wheel(dist / "pypi", {"gizmo.py": "built = 2"}))
    assert steps.step("nightly", "reuse", settings={"index_url": f"{index.url}/simple/"}, RUNNER_TEMP=dist.parent).ok
    assert built.read_bytes() == published.read_bytes()


def test_a_version_that_is_published_with_other_code_is_refused(step, dist, index):
    wheel(index.folder, {"gizmo.py": "x = 2"})
    describe(dist, wheel(dist / "pypi", {"gizmo.py": "x = 1"}))
    assert "already has gizmo-1.0.0-py3-none-any.whl, with another gizmo.py" in step("reuse-published").log
    assert "serves another gizmo-1.0.0-py3-none-any.whl than the one" in step("wait-for-index").log


def test_the_wait_ends_when_the_index_catches_up(step, dist, index, monkeypatch):
    describe(dist, wheel(dist / "pypi"), sdist(dist / "pypi"), wheel(dist / "github", version="1.0.0+cu128"))
    monkeypatch.setattr(time, "sleep", lambda _: shutil.copytree(dist / "pypi", index.folder, dirs_exist_ok=True))
    assert step("wait-for-index").log.count("is served") == 2


def test_the_wait_is_bounded(step, dist, monkeypatch):
    monkeypatch.setattr(package_index, "WAIT_SECONDS", 0.05)
    describe(dist, wheel(dist / "pypi"))
    assert "does not serve gizmo-1.0.0-py3-none-any.whl" in step("wait-for-index").log
