"""Nightlies of a production stack, rehearsed in one sandbox, and read back from its index, registry and GitHub."""

import json
import re
import sys
from dataclasses import replace

import pytest

from tests.rehearsal.fixtures import deployed, needs_engine
from tests.scenarios import packages
from tests.scenarios.library import commit, digest, failed, names

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive, needs_engine]

_UNIT = {"python": "3.12", "run": "test ! -e broken && python -c 'import gizmo'"}
_OWN = {"python": "3.12", "run": "pip wheel --no-deps --wheel-dir dist ."}
REPOS = {
    "trainer": {"tests": {"unit": _UNIT}, "release": {"pypi": "trusted", "nightly": "pypi"}},
    "kernels": {
        "tests": {"unit": _UNIT | {"when": "release"}},
        "release": {"nightly": "github", "packages": {"gizmo": {"sdist": False, "wheels": _OWN}}},
    },
    "images": {
        "images": {"matrix": "images.yaml", "dockerfile": "Dockerfile", "publish": {"daily": "{branch}-latest"}},
        "tests": {"unit": {"image": "new", "run": 'test "$FLAVOR" = new'}},
        "release": {"images": True},
    },
}
STACK = {
    "production": True,
    "github": {"owner": "acme", "deploy_app": 123456},
    "aws": {"region": "us-west-2", "account": "123456789012"},
    "repos": {key: {"visibility": "public", "teams": {"infra": "admin"}} | repo for key, repo in REPOS.items()},
}
GIZMO = {path: text for path, text in packages.NAMES_FILES.items() if not path.startswith("ops/")}
IMAGES = {
    "Dockerfile": "FROM python:3.12-slim\nARG FLAVOR\nENV FLAVOR=$FLAVOR\n",
    "images.yaml": json.dumps(
        [
            {"IMAGE_NAME": "old", "FLAVOR": "old", "TAGS": ["acme/tiny:{version}-old"]},
            {"IMAGE_NAME": "new", "FLAVOR": "new", "TAGS": ["acme/tiny:{version}", "acme/tiny:main-latest"]},
        ]
    ),
}


@pytest.fixture(scope="module")
def rehearsal(module_sandbox):
    return deployed(module_sandbox, STACK)


def library(rehearsal, key, files):
    commit(rehearsal := replace(rehearsal, repo=f"acme/{key}"), files, "main")
    return rehearsal


def passed(outcome):
    assert outcome.ok, outcome.report()
    return outcome


def get(rehearsal, path):
    return rehearsal.box.api.get(f"/repos/{rehearsal.repo}{path}").raise_for_status().json()


def test_a_new_commit_reaches_pypi_once_above_the_release_and_a_failing_one_never(rehearsal, tmp_path):
    gizmo = library(rehearsal, "trainer", GIZMO | {"pyproject.toml": None})
    passed(gizmo.tag("v1.0.0"))
    assert "the release 1.0.0 has this commit" in gizmo.schedule().jobs["daily: Is there a new commit"].summary

    commit(gizmo, {"broken": ""}, "main")
    outcome = gizmo.schedule()
    assert (outcome.published, "daily: unit" in failed(outcome)) == ([], True), outcome.report()

    commit(gizmo, {"broken": None}, "main")
    assert gizmo.dispatch("daily.yaml").published == []
    outcome = passed(gizmo.schedule())
    (file,) = names(outcome, "pypi")
    assert re.fullmatch(r"gizmo-1\.0\.1\.dev\d{14}-py3-none-any\.whl", file)
    assert f"Testing {file}" in "".join(job.log for job in outcome.jobs.values())
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--index-url", f"{gizmo.box.urls.pypi}/simple/"]
    for options, version in (([], "1.0.0"), (["--pre"], file.split("-")[1])):
        gizmo.box.run(*pip, *options, "--target", tmp_path / version, "gizmo")
        assert f"\nVersion: {version}\n" in (tmp_path / version / f"gizmo-{version}.dist-info/METADATA").read_text()

    outcome = passed(gizmo.schedule())
    assert outcome.published == []
    assert not [name for name in outcome.unskipped if "Nightly build" in name]


def test_a_nightly_on_github_that_fails_midway_opens_the_issue_and_a_re_run_finishes_it(rehearsal):
    kernels = library(rehearsal, "kernels", GIZMO)
    kernels.box.api.put(f"/repos/{kernels.repo}/immutable-releases").raise_for_status()
    kernels.box.github.inject("error_after", method="POST", path="/assets")
    first = kernels.schedule()
    assert failed(first).keys() == {"daily: Finish the nightly"}, first.report()
    assert first.published == []
    assert "`nightly-out` failed" in get(kernels, "/issues")[0]["body"]

    second = passed(kernels.rerun(first))
    (tag,) = set(names(second, "release")) - {"nightly-builds"}
    (asset,) = get(kernels, f"/releases/tags/{tag}")["assets"]
    assert asset["name"] == f"gizmo-1.0.0.dev{tag.removeprefix('nightly-')}-py3-none-any.whl"
    assert asset["browser_download_url"] in get(kernels, "/releases/tags/nightly-builds")["body"]
    assert get(kernels, "/issues") == []

    passed(kernels.tag("v1.0.0"))
    assert [each["name"] for each in get(kernels, "/releases/latest")["assets"]] == ["gizmo-1.0.0-py3-none-any.whl"]


def test_a_rolling_tag_goes_to_the_image_that_lists_it_and_legs_pull_it(rehearsal):
    tiny, tag = library(rehearsal, "images", IMAGES), "docker.io/acme/tiny:main-latest"
    outcome = passed(tiny.schedule())
    assert [name for name in names(outcome, "image") if name.startswith("docker.io")] == [tag]
    assert f"@{(rolling := digest(tiny, tag))}" in outcome.unskipped["daily: unit"].log

    outcome = passed(tiny.pull_request({"README.md": "New"}, only="pr-cpu.yaml"))
    assert "Running unit in acme/tiny:main-latest" in outcome.unskipped["pr-cpu: unit"].log

    commit(tiny, {"README.md": "Newer"}, "main")
    passed(tiny.tag("v1.0.0"))
    assert digest(tiny, tag) == rolling != digest(tiny, "docker.io/acme/tiny:1.0.0")
