import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from slipway.sandbox.github import Control, serve
from tests.github.helpers import Org, ok


@pytest.mark.parametrize(("method", "path"), [("GET", "/nonsense"), ("PATCH", "/topics")])
def test_an_unknown_route_is_not_found_and_is_logged(repo, method, path):
    repo.hub.clear_requests()
    assert repo(method, path).json()["message"] == "Not Found"
    assert [(entry.path, entry.route, entry.status) for entry in repo.hub.requests()] == [
        (f"/repos/{repo.name}{path}", None, 404)
    ]
    repo.hub.clear_requests()


def test_an_etag_saves_a_request_until_something_changes(repo):
    first = repo("GET")
    known = {"If-None-Match": first.headers["ETag"]}
    again = repo("GET", headers=known)
    assert again.status_code == 304
    assert int(again.headers["X-RateLimit-Used"]) <= int(first.headers["X-RateLimit-Used"])
    ok(repo("PATCH", "", {"description": "new"}))
    assert repo("GET", headers=known).status_code == 200


def test_links_lead_through_every_page(org, repo):
    for number in range(4):
        ok(repo.create_ref(f"heads/b{number}"))
    url, pages = f"/repos/{repo.name}/branches?per_page=2", []
    while url:
        response = org.clients["deploy"].get(url)
        pages.append([branch["name"] for branch in response.json()])
        url = response.links.get("next", {}).get("url")
    assert pages == [["b0", "b1"], ["b2", "b3"], ["main"]]


@pytest.mark.parametrize(("kind", "written"), [("error", "0 2 4 5"), ("error_after", "0 1 2 3 4 5")])
def test_a_server_error_comes_before_or_after_the_effect(repo, kind, written):
    repo.hub.inject(kind, "WRITE", skip=1, every=2, times=2)
    ok(repo("GET"))
    assert [repo.write(str(number)).status_code for number in range(6)] == [201, 502, 201, 502, 201, 201]
    assert sorted(repo.hub.files(repo.name, "main")) == [*written.split(), "README.md"]


def test_latency_delays_each_request_and_those_sent_together_overlap(repo):
    repo.hub.set_latency(0.5)
    try:
        started = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(repo, ["GET"] * 8))
        assert time.monotonic() - started < 8 * 0.5
    finally:
        repo.hub.set_latency(0)
    assert min(reply.elapsed.total_seconds() for reply in replies) >= 0.5


def test_rate_limits_look_as_clients_expect(repo):
    repo.hub.inject("rate_limit", seconds=30)
    repo.hub.inject("secondary_rate_limit", skip=1, seconds=7)
    primary, secondary = repo("GET"), repo("GET")
    assert (primary.status_code, primary.headers["X-RateLimit-Remaining"]) == (403, "0")
    assert time.time() < int(primary.headers["X-RateLimit-Reset"]) < time.time() + 32
    assert (secondary.status_code, secondary.headers["Retry-After"]) == (403, "7")
    assert secondary.json()["documentation_url"].endswith("secondary-rate-limits")
    ok(repo("GET"))


@pytest.mark.parametrize(("kind", "lands"), [("hold", False), ("hold_after", True)])
def test_a_held_write_blocks_nobody_else(repo, kind, lands):
    repo.hub.inject(kind, "PUT")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(repo.write, "a")
        assert repo.hub.wait_until_held() == f"PUT /repos/{repo.name}/contents/a"
        ok(repo("GET"))
        repo.hub.clear_faults()
        assert held.result().status_code == 502
    assert ("a" in repo.hub.files(repo.name, "main")) == lands


@pytest.mark.slow
def test_a_snapshot_is_kept_after_every_write(tmp_path):
    with serve(tmp_path) as hub:
        repo = Org(hub).repo()
        assert hub.snapshots() == []
        hub.keep_snapshots()
        path = f"/rulesets/{repo.protect('deletion')['id']}"
        ok(repo("PUT", path, {"enforcement": "disabled"}))
        ok(repo.set_secret("A", "x"))
        ok(repo.write("a"))
        states = [snapshot.repos[repo.name] for snapshot in hub.snapshots()]
        assert [[r["enforcement"] for r in state.rulesets] for state in states] == [[], ["active"], *[["disabled"]] * 3]
        assert [state.secrets for state in states[2:4]] == [{}, {"A": "x"}]
        assert states[3].heads["main"] != states[4].heads["main"] == repo.head()


@pytest.mark.slow
def test_it_runs_as_a_process_and_ends_when_told(tmp_path):
    command = [sys.executable, "-m", "slipway.sandbox.github", "--data", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert Control(process.stdout.readline().strip()).call("GET", "/health") == {"ok": True}
        finally:
            process.terminate()
        assert process.wait(60) == 0


def test_the_log_names_the_route_and_the_caller(repo):
    repo.hub.clear_requests()
    repo.write("a", who="bob", branch="absent")
    [entry] = repo.hub.requests()
    assert (entry.route, entry.actor, entry.write) == ("/repos/<owner>/<name>/contents/<path:path>", "bob", True)
    assert (entry.body["branch"], entry.reply["message"]) == ("absent", "Branch absent not found")


def test_a_lagging_read_sees_a_branch_as_it_was_before_its_last_move(repo):
    before = repo.head()
    ok(repo.write("a"))
    ok(repo.create_ref("heads/new"))
    repo.hub.inject("lag", "GET", times=3)
    assert repo.head() == before
    assert [repo("GET", path).status_code for path in ("/contents/a", "/branches/new", "/contents/a")] == [
        404,
        404,
        200,
    ]


def test_the_hourly_limits_refuse_writes_and_then_everything_but_the_question_of_what_is_left(org, repo):
    org.hub.limit(requests=3, writes=1)
    try:
        ok(repo.write("a"))
        secondary = repo.write("b")
        assert (secondary.status_code, "Retry-After" in secondary.headers) == (403, False)
        assert [repo("GET").headers["X-RateLimit-Remaining"] for _ in range(2)] == ["1", "0"]
        assert "API rate limit exceeded" in repo("GET").json()["message"]
        assert ok(org.clients["deploy"].get("/rate_limit"))["resources"]["core"]["remaining"] == 0
        ok(repo("GET", who="alice"))
    finally:
        org.hub.limit()
