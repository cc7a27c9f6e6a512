import os

import pytest

from slipway.observe.github.api import GitHubApi
from slipway.sandbox.github import serve
from tests.github.helpers import Org


@pytest.fixture(scope="session")
def org(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("github")) as hub:
        yield Org(hub)


@pytest.fixture(autouse=True)
def aimed_at_the_stand_ins(org, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "AWS_"))]:
        monkeypatch.delenv(name)
    variables = {
        "GITHUB_BASE_URL": org.hub.url,
        "GITHUB_TOKEN": org.tokens["deploy"],
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "SLIPWAY_DOCKERHUB_AUTH_URL": org.hub.url,
        "no_proxy": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def api(org):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GITHUB_BASE_URL", org.hub.url)
        patch.setenv("GITHUB_TOKEN", org.tokens["deploy"])
        patch.delenv("GITHUB_APP_ID", raising=False)
        return GitHubApi("acme")
