import os
import threading

import pytest
from werkzeug.serving import make_server

from slipway.doctor.dockerhub import check_dockerhub
from slipway.errors import UserError
from slipway.sandbox import dockerhub
from tests.doctor.helpers import said, stack

pytestmark = pytest.mark.slow
STAGING = "acme/ci-staging"
IMAGES = "- {IMAGE_NAME: a, TAGS: ['acme/lib:1', 'docker.io/acme/tools:1', 'ghcr.io/acme/lib:1']}"
MERGED = "- {IMAGE_NAME: a, <<: {TAGS: [acme/merged:1]}}\n"
CONFIG = {
    "DOCKERHUB_USERNAME": "releaser",
    "DOCKERHUB_TOKEN": "production",
    "DOCKERHUB_STAGING_USERNAME": "stager",
    "DOCKERHUB_STAGING_TOKEN": "staging",
    "DOCKERHUB_READ_TOKEN": "reading",
}


@pytest.fixture
def accounts(tmp_path, monkeypatch):
    file = tmp_path / "accounts.json"
    dockerhub.grant_settings(file, CONFIG, STAGING)
    server = make_server("127.0.0.1", 0, dockerhub.application(file))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("SLIPWAY_DOCKERHUB_AUTH_URL", f"http://127.0.0.1:{server.port}")
    yield file
    server.shutdown()


@pytest.fixture(scope="module")
def key(org):
    repo = org.repo()
    org.hub.commit(
        repo.name, "main", {"images.yaml": IMAGES, "merged.yaml": MERGED, "utf-16.yaml": MERGED.encode("utf-16")}
    )
    return repo.name.partition("/")[2]


def check(api, key, config=CONFIG, file="images.yaml", image="a", **images):
    repo = {
        "images": {"matrix": file, **images},
        "release": {"dockerhub": True},
        "teams": {"infra": "admin"},
        "tests": {"cpu": {"image": image, "run": "x"}},
    }
    declared = stack(production=True, staging={"registry": "dockerhub", "name": STAGING}, repos={key: repo})
    return list(check_dockerhub(declared, config, api))


def test_tokens_with_just_their_rights_pass(api, key, accounts):
    assert sorted(f"{finding.level} {finding.text}" for finding in check(api, key)) == [
        "ok DOCKERHUB_READ_TOKEN can pull acme/ci-staging",
        "ok DOCKERHUB_STAGING_TOKEN can push acme/ci-staging",
        "ok DOCKERHUB_TOKEN can push acme/lib, acme/tools",
    ]


@pytest.mark.parametrize(
    ("user", "token", "repositories", "read_only", "expected"),
    [
        ("stager", "staging", STAGING, True, "DOCKERHUB_STAGING_TOKEN cannot push acme/ci-staging"),
        (
            "stager",
            "staging",
            "acme/*",
            False,
            "DOCKERHUB_STAGING_TOKEN can push acme/lib, acme/tools, and pull requests",
        ),
        ("stager", "reading", "other/*", True, "DOCKERHUB_READ_TOKEN cannot pull acme/ci-staging"),
        ("stager", "reading", STAGING, False, "DOCKERHUB_READ_TOKEN can push acme/ci-staging"),
        ("releaser", "production", "acme/[cl]*", False, "DOCKERHUB_TOKEN cannot push acme/tools"),
    ],
)
def test_too_few_or_too_many_rights_fail(api, key, accounts, user, token, repositories, read_only, expected):
    dockerhub.grant(accounts, user, token, repositories, read_only=read_only)
    [line] = said(check(api, key)).splitlines()
    assert line.startswith(f"FAIL {expected}")
    assert "pulumi config set --secret --stack prod DOCKERHUB_" in line


@pytest.mark.parametrize("file", ["merged.yaml", "utf-16.yaml"])
def test_the_image_config_is_read_as_the_workflows_read_it(api, key, accounts, file):
    assert "DOCKERHUB_TOKEN can push acme/merged" in [finding.text for finding in check(api, key, file=file)]


def test_the_read_token_must_reach_the_published_images_if_they_are_private(api, key, accounts):
    dockerhub.grant(accounts, "stager", "reading", STAGING, read_only=True)
    assert said(check(api, key, private="dockerhub")).startswith("FAIL DOCKERHUB_READ_TOKEN cannot pull acme/lib, ")
    assert "acme/shared" in said(check(api, key, image="acme/shared:1", private="dockerhub"))


def test_the_production_login_must_read_what_it_promotes(api, key, accounts):
    dockerhub.grant(accounts, "releaser", "production", "acme/[lt]*")
    assert said(check(api, key)).startswith("FAIL DOCKERHUB_TOKEN cannot pull acme/ci-staging")


def test_a_repo_s_own_bad_token_is_named_but_not_shown(api, key, accounts):
    report = said(check(api, key, CONFIG | {f"{key}.DOCKERHUB_TOKEN": "dckr_expired"}))
    assert report.startswith(f"FAIL Docker Hub refuses releaser with {key}.DOCKERHUB_TOKEN")
    assert "dckr_expired" not in report


def test_what_cannot_be_checked_is_not_passed(api, key, accounts):
    assert "its rights were not checked" in said(check(api, key, file="absent.yaml"))
    assert said(check(api, key, {})).count("was not checked") == 3


def test_an_answer_that_is_not_docker_hub_s_is_an_error(api, key, accounts, monkeypatch):
    monkeypatch.setenv("SLIPWAY_DOCKERHUB_AUTH_URL", f"{os.environ['SLIPWAY_DOCKERHUB_AUTH_URL']}/elsewhere")
    with pytest.raises(UserError, match="cannot ask Docker Hub"):
        check(api, key)
