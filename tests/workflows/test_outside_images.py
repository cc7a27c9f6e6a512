"""Every leg of a run gets the same outside image: the one that the stack pinned, or that the plan looked up."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from slipway.ci.plan import digests
from tests.workflows.dry_run import DIGEST, Deployed, pulls
from tests.workflows.specs import stack_of

LEG = {"image": "python:3.12", "run": "pytest"}
PINNED = f"python:3.12@sha256:{'1' * 64}"


@pytest.mark.parametrize("occasion", ["pr", "fork", "dependabot", "schedule"])
def test_the_digest_that_a_stack_pinned_reaches_every_leg_and_nothing_is_looked_up(occasion):
    tests = {"unit": LEG, "hub": LEG | {"pool": "gpu", "secrets": "HF_TOKEN"}}
    stack = stack_of({"visibility": "public", "teams": {"infra": "admin"}, "fork_secrets": True, "tests": tests})
    repo, asked = Deployed(stack, pins={"python:3.12": PINNED}), []
    repo.look_up = asked.append
    assert ([leg.image for leg in repo.walk(occasion).definitions], asked) == ([PINNED, PINNED], [])


def test_under_grants_a_run_looks_up_each_tag_once_and_only_for_legs_that_start():
    tests = {
        "a": LEG | {"matrix": {"n": ["1", "2"]}},
        "later": LEG | {"after": "a"},
        "other": LEG | {"image": "ghcr.io/acme/tools:1"},
        "exact": LEG | {"image": PINNED},
        "idle": LEG | {"image": "acme/idle:1", "label": "idle"},
    }
    repo, asked = Deployed(stack_of({"tests": tests}), owner="grants"), []
    repo.look_up = lambda url: asked.append(url) or DIGEST
    assert {leg.name: leg.image for leg in repo.walk(pulls()).definitions} == {
        **dict.fromkeys(["a-1", "a-2", "later"], f"python:3.12@{DIGEST}"),
        "other": f"ghcr.io/acme/tools:1@{DIGEST}",
        "exact": PINNED,
    }
    assert sorted(asked) == [
        "https://ghcr.io/v2/acme/tools/manifests/1",
        "https://registry-1.docker.io/v2/library/python/manifests/3.12",
    ]


class Registry(BaseHTTPRequestHandler):
    """Wants a token for each repository, as Docker Hub does. The last word of an image's name says what goes wrong."""

    def do_HEAD(self):
        self.server.requests.append(("HEAD", self.path))
        name = self.path.removeprefix("/v2/").partition("/manifests/")[0]
        if name.endswith("basic"):
            self._reply(401, {"WWW-Authenticate": 'Basic realm="Registry"'})
        elif self.headers["Authorization"] != f"Bearer for repository:{name}:pull" or name.endswith("private"):
            realm = f"http://127.0.0.1:{self.server.server_port}/token"
            self._reply(
                401, {"WWW-Authenticate": f'Bearer realm="{realm}",service="hub",scope="repository:{name}:pull"'}
            )
        elif name.endswith("missing") or "oci.image.index" not in self.headers["Accept"]:
            self._reply(404)
        else:
            self._reply(200, {"Docker-Content-Digest": "none" if name.endswith("garbled") else DIGEST})

    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        self.server.requests.append(("GET", query["service"]))
        self._reply(200)
        key = "access_token" if "oauth" in query["scope"] else "token"
        self.wfile.write(json.dumps({key: f"for {query['scope']}"}).encode())

    def _reply(self, status, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def requests(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.requests = []
        monkeypatch.setenv("SLIPWAY_REGISTRY_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.requests
        server.shutdown()


@pytest.mark.parametrize(
    ("reference", "path"),
    [
        ("python:3.12", "docker.io/library/python/manifests/3.12"),
        ("ghcr.io/a/oauth", "ghcr.io/a/oauth/manifests/latest"),
    ],
)
def test_a_tag_is_looked_up_with_the_token_that_the_registry_asks_for_and_no_pull(requests, reference, path):
    assert digests.pinned(reference) == f"{reference}@{DIGEST}"
    assert requests == [("HEAD", f"/v2/{path}"), ("GET", "hub"), ("HEAD", f"/v2/{path}")]


@pytest.mark.parametrize("fault", ["basic", "private", "missing", "garbled"])
def test_a_tag_that_cannot_be_looked_up_is_left_to_each_leg_with_a_warning(requests, capsys, fault):
    assert digests.pinned(f"acme/{fault}:1") == f"acme/{fault}:1"
    assert f"::warning::acme/{fault}:1 cannot be looked up" in capsys.readouterr().out
    assert len(requests) == (1 if fault == "basic" else 3)
