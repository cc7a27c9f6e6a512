"""How a job talks to GitHub's API, against a server of the test's own."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from slipway.ci import web
from slipway.ci.job import StepError


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.path, self.headers["Authorization"]))
        status, headers, body = self.server.replies.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def api(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.replies, server.waits = [], [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GITHUB_REPOSITORY", "acme/lib")
        monkeypatch.setenv("GITHUB_TOKEN", "token")
        monkeypatch.setattr(time, "sleep", server.waits.append)
        yield server
        server.shutdown()


def test_a_list_under_a_key_is_read_to_its_last_page(api):
    api.replies = [(200, {}, {"jobs": jobs}) for jobs in ([1, 2], [3, 4], [5])]
    assert list(web.github_list("/jobs", "filter=all", "jobs", per_page=2)) == [1, 2, 3, 4, 5]
    assert api.asked[-1][0] == "/repos/acme/lib/jobs?per_page=2&page=3&filter=all"


def test_the_token_does_not_follow_a_redirect(api):
    api.replies = [(302, {"Location": "/storage"}, None), (200, {}, "zip")]
    assert web.github_bytes("GET", "/zip") == b'"zip"'
    assert api.asked == [("/repos/acme/lib/zip", "Bearer token"), ("/storage", None)]


@pytest.mark.parametrize(("method", "status"), [("GET", 403), ("GET", 429), ("POST", 403)])
def test_a_rate_limit_is_waited_out(api, method, status):
    api.replies = [(status, {"Retry-After": "60"}, None), (200, {}, "done")]
    assert (web.github(method, "/issues"), api.waits) == ("done", [60])


@pytest.mark.parametrize(
    ("method", "status", "headers", "tries"),
    [("GET", 502, {}, 4), ("POST", 502, {}, 1), ("GET", 403, {}, 1), ("GET", 429, {"Retry-After": "3600"}, 1)],
)
def test_only_what_may_soon_pass_and_does_no_harm_twice_is_tried_again(api, method, status, headers, tries):
    api.replies = [(status, headers, "no")] * 4
    with pytest.raises(StepError, match=f"failed: {status}"):
        web.github(method, "/issues")
    assert len(api.asked) == tries


def test_the_hourly_limit_says_when_to_run_again(api):
    api.replies = [(403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "3900"}, None)]
    with pytest.raises(StepError, match="Re-run after 01:05 UTC"):
        web.github("GET", "/pulls/7")
