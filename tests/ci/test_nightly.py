"""A nightly's version, the day on which there is one, and its pre-releases on GitHub's stand-in."""

import re
import shutil
import zipfile
from pathlib import Path

import pytest
from packaging.version import Version

from slipway.ci.packages import index, nightly_release, nightly_version
from slipway.sandbox.github import DEPLOY, serve
from tests.ci import steps
from tests.ci.live_repo import LiveRepo
from tests.ci.wheels import describe, sdist, wheel

N = 20260314061700


@pytest.mark.parametrize(
    ("source", "released", "base", "next_release"),
    [
        ("0.1.0", "", "0.1.0", "0.1.0a1"),
        ("1.2.0", "1.1.0 1.2.0", "1.2.1", "1.2.1rc1"),
        ("1.2", "1.2", "1.2.1", "1.3"),
        ("1.3.0.dev0", "1.2.0", "1.3.0", "1.3.0rc1"),
        ("1.3.0.dev0", "1.3.0rc1", "1.3.0rc2", "1.3.0rc2"),
        ("1.3.0", "1.3.0rc1", "1.3.0rc2", "1.3.0"),
        ("1.3.0rc1", "1.2.0", "1.3.0rc1", "1.3.0rc1"),
        ("1.3.0rc1", "1.3.0rc1", "1.3.0rc2", "1.3.0"),
        ("1.3.0.dev0", "1.3.0 1.3.2", "1.3.3", "1.4.0"),
        ("1.2.0", "1.2.0 1.2.0.post1", "1.2.1", "1.2.1"),
        ("1.2.1.dev3+g1234", "1.2.0 1.2.1.dev20260313000000", "1.2.1", "1.2.1"),
        ("2.7.4.1", "2.7.4.1", "2.7.4.2", "2.7.5"),
    ],
)
def test_the_version_lies_between_the_last_release_and_the_next(source, released, base, next_release):
    released = list(map(Version, released.split()))
    found = nightly_version.of(Version(source), released, N)
    assert str(found) == f"{base}.dev{N}"
    assert all(each < found for each in released)
    assert found < nightly_version.of(Version(source), released, N + 1) < Version(next_release)
    assert nightly_version.of(found, released, N) == found


def test_each_commit_has_a_higher_number_than_its_parent_whatever_its_clock_said(checkout, monkeypatch):
    numbers = []
    for date in ("2026-03-14T08:17:00+02:00", "2026-03-01T00:00:00Z", "2026-03-15T00:00:00Z"):
        monkeypatch.setenv("GIT_COMMITTER_DATE", date)
        checkout.commit({})
        numbers.append(nightly_version.number())
    assert numbers == [N, N + 1, 20260315000000]


@pytest.fixture
def dist(tmp_path):
    return tmp_path / "dist"


@pytest.fixture
def stamp(checkout, dist, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-14T06:17:00Z")
    checkout.commit({})

    def stamp(*files, to="pypi", served=()):
        monkeypatch.setattr(index, "_listed", lambda project: dict(served))
        monkeypatch.setattr(nightly_version, "number", lambda: N)
        if files:
            describe(dist, *files)
        ran = steps.step("nightly", "stamp", settings={"nightly": to}, RUNNER_TEMP=dist.parent)
        left = (file for file in dist.rglob("*.*") if file.name != "release.json")
        return sorted(str(file.relative_to(dist)).replace(str(N), "N") for file in left) if ran.ok else ran.log

    return stamp


def test_only_wheels_stay_and_only_an_own_builds_keep_a_local_version(stamp, dist):
    own = (wheel(dist / "github", name="ops", version="1.0.0+cu128"), {"build": "wheels-ops"})
    files = [wheel(dist / "pypi", version="1.0.0+g123"), sdist(dist / "pypi"), wheel(dist / "sdists", name="ops"), own]
    stamped = ["github/ops-1.0.0.devN+cu128-py3-none-any.whl", "pypi/gizmo-1.0.0.devN-py3-none-any.whl"]
    assert stamp(*files) == stamp() == stamped
    assert stamp(to="github") == sorted(name.replace("pypi/", "github/") for name in stamped)


def test_wheels_that_differ_only_in_what_pypi_refuses_are_not_merged(stamp, dist):
    assert "Two wheels would be called" in stamp(*(wheel(dist / "pypi", version=f"1.0+{each}") for each in "ab"))


def test_a_wheel_from_windows_gets_its_version_and_follows_its_sibling(stamp, dist):
    text = "Metadata-Version: 2.4\r\nName: gizmo\r\nVersion: 1.0.0\r\nRequires-Dist: ops==1.0.0\r\n\r\nVersion: 0\r\n"
    stamp(wheel(dist / "pypi", {"+METADATA": text}, tag="cp312-cp312-win_amd64"), wheel(dist / "pypi", name="ops"))
    with zipfile.ZipFile(*dist.glob("pypi/gizmo-*")) as archive:
        found = archive.read(f"gizmo-1.0.0.dev{N}.dist-info/METADATA").decode()
    assert found == text.replace("1.0.0", f"1.0.0.dev{N}")


def test_the_last_release_is_an_admins_tag_or_on_the_index_and_lacks_this_commit(stamp, checkout, dist):
    checkout.tag("v1.0.0", "99.0")
    built = checkout.commit({})
    checkout.tag("v2.0.0")
    checkout.git("switch", "--detach", built)
    served = {"gizmo-1.0.4.tar.gz": {}, "gizmo-2.0.0.tar.gz": {}, "gizmo-7.0.tar.gz": {"yanked": True}, "x.egg": {}}
    assert stamp(wheel(dist / "pypi"), served=served) == ["pypi/gizmo-1.0.5.devN-py3-none-any.whl"]


@pytest.mark.parametrize(("version", "is_full"), [("0.9.dev1", True), ("0.9", False)])
def test_nightlies_stop_before_they_fill_the_project_on_pypi(stamp, dist, version, is_full):
    served = {f"gizmo-{version}-py3-none-{system}.whl": {"size": 3 * 2**30} for system in ("any", "win32")}
    assert ("Delete old ones" in stamp(wheel(dist / "pypi"), served=served)) == is_full


def renamed(folder):
    return wheel(folder).rename(folder / "gizmo-1.0.0.dev1-py3-none-any.whl")


@pytest.mark.parametrize(
    ("make", "refusal"),
    [
        (lambda folder: wheel(folder, version="1.0.0.dev2"), ""),
        (wheel, "is no dev version"),
        (lambda folder: wheel(folder, version="1.0.0rc1"), "is no dev version"),
        (renamed, "is no dev version"),
        (lambda folder: sdist(folder, version="1.0.0.dev1"), "is no wheel"),
    ],
)
def test_the_job_that_uploads_takes_only_dev_versions_whatever_the_build_says(checkout, make, refusal):
    describe(Path("dist"), wheel(Path("dist/pypi/gizmo"), version="0.9.dev1"))
    make(Path("dist/pypi/gizmo"))
    ran = steps.step("nightly", "check")
    assert (ran.ok, refusal in ran.log) == (not refusal, True)


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("github")) as hub:
        hub.create_org("acme", teams={"infra": ["alice"]})
        hub.create_app(1, "acme", DEPLOY)
        yield hub


@pytest.fixture
def repo(hub, checkout):
    checkout.commit({})
    return LiveRepo(hub)


def nightly(repo, step, permissions):
    env = {"GITHUB_API_URL": f"{repo.hub.url}/api/v3", "GITHUB_SERVER_URL": repo.hub.url, "GITHUB_RUN_ID": 7}
    env |= {"GITHUB_REPOSITORY": repo.name, "GITHUB_TOKEN": repo.hub.workflow_token(repo.name, permissions)}
    env |= {"GITHUB_SHA": repo.get("/commits/main")["sha"], "RUNNER_TEMP": ".."}
    return steps.step("nightly", step, settings={"nightly": "github"}, **env)


def decide(repo):
    return nightly(repo, "decide", {"contents": "read", "statuses": "read"})


def publish(repo, day, version="1.0.0"):
    shutil.rmtree("../dist", ignore_errors=True)
    describe(Path("../dist"), wheel(Path("../dist/github"), version=f"{version}.dev202603{day:02}000000+cu128"))
    return nightly(repo, "github", {"contents": "write"})


def linked(repo):
    return re.findall(r"\]\(\S+/releases/download/(\S+)\)", repo.get("/releases/tags/nightly-builds")["body"])


@pytest.mark.slow
def test_a_commit_is_new_until_all_of_its_nightly_is_out(repo):
    assert publish(repo, 1).ok
    assert decide(repo).outputs == {"new": "true"}
    assert nightly(repo, "record", {"statuses": "write"}).ok
    assert ((ran := decide(repo)).ok, ran.outputs) == (True, {})
    repo.hub.commit(repo.name, "main", {"new.py": ""}, "Change")
    assert decide(repo).outputs == {"new": "true"}


@pytest.mark.slow
def test_a_commit_that_a_release_has_is_not_new(repo, checkout):
    checkout.tag("v1.0")
    assert ((ran := decide(repo)).ok, ran.outputs) == (True, {})


@pytest.mark.slow
@pytest.mark.parametrize("is_immutable", [False, True])
def test_one_address_links_to_the_newest_and_only_the_last_few_stay(repo, is_immutable, monkeypatch):
    monkeypatch.setattr(nightly_release, "KEPT", 2)
    if is_immutable:
        repo.api.put(f"/repos/{repo.name}/immutable-releases").raise_for_status()
    repo.api.post(f"/repos/{repo.name}/releases", json={"tag_name": "nightly-20200101000000"}).raise_for_status()
    for day in (1, 2, 4, 4, 3):
        assert (ran := publish(repo, day)).ok, ran.log
    assert linked(repo) == ["nightly-20260304000000/gizmo-1.0.0.dev20260304000000%2Bcu128-py3-none-any.whl"]
    kept = {"nightly-20200101000000", "nightly-20260303000000", "nightly-20260304000000", "nightly-builds"}
    assert {each["tag_name"] for each in repo.get("/releases")} == {each["name"] for each in repo.get("/tags")} == kept
    assert repo.get("/releases/latest")["tag_name"] == "nightly-20200101000000"
    tagged = repo.get("/commits/nightly-20260304000000")
    assert (tagged["parents"], tagged["sha"] == repo.get("/commits/main")["sha"]) == ([], False)


@pytest.mark.slow
def test_a_draft_is_published_with_only_the_files_of_the_attempt_that_finishes_it(repo):
    repo.hub.inject("error_after", method="POST", path="/assets")
    assert not publish(repo, 1).ok
    assert publish(repo, 1, "1.0.1").ok
    assert [link.split("-")[2] for link in linked(repo)] == ["1.0.1.dev20260301000000%2Bcu128"]


@pytest.mark.slow
def test_a_release_of_the_repos_own_with_that_name_is_refused_before_the_build(repo):
    repo.api.post(f"/repos/{repo.name}/releases", json={"tag_name": "nightly-builds", "body": "Ours"})
    assert "has a release nightly-builds of its own" in decide(repo).log
    assert not publish(repo, 1).ok
    assert [each["body"] for each in repo.get("/releases")] == ["Ours"]
