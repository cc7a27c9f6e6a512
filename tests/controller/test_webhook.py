import base64
import hashlib
import hmac
import json

import pytest

from slipway.controller.reading.webhook import Hints, read_messages, receive

LABEL = "slipway/pool=gpu/nodes=1/minutes=60/run=7-1/leg=gpu"


def event(action="queued", labels=(LABEL,)):
    job = {"id": 9, "run_id": 7, "labels": labels, "name": "tëst", "status": action, "created_at": "1970-01-02T00:00Z"}
    job |= dict.fromkeys(("completed_at", "runner_name", "conclusion"))
    return json.dumps({"action": action, "workflow_job": job, "repository": {"full_name": "a/b"}}, ensure_ascii=False)


def request(body, secret="secret", kind="workflow_job"):
    signature = hmac.new(secret.encode(), body.encode(), hashlib.sha256).hexdigest()
    return {"body": body, "headers": {"x-github-event": kind, "x-hub-signature-256": f"sha256={signature}"}}


def outcome(request):
    messages = []
    return receive(request, "secret", messages.append), read_messages(messages).runs


@pytest.mark.parametrize("action", ["queued", "completed"])
def test_a_pool_jobs_event_names_its_run_to_the_reconciler(action):
    assert outcome(request(event(action))) == (202, {7: "a/b"})


def test_a_queued_jobs_event_holds_enough_to_keep_its_place():
    messages = []
    for action in ("queued", "completed"):
        receive(request(event(action)), "secret", messages.append)
    (entry,) = read_messages(messages).queued
    assert (entry.run, entry.job, entry.name, entry.pool, entry.nodes, entry.since) == (7, 9, "tëst", "gpu", 1, 86400)


def test_a_body_in_base64_is_checked_as_it_was_sent():
    encoded = {"body": base64.b64encode(event().encode()).decode(), "isBase64Encoded": True}
    assert outcome(request(event()) | encoded) == (202, {7: "a/b"})


@pytest.mark.parametrize(
    ("given", "status"),
    [
        (request(event(), secret="guess"), 401),
        (request(event()) | {"body": event("completed")}, 401),
        ({"body": event(), "headers": {"x-hub-signature-256": "é"}}, 401),
        ({}, 401),
        (request("{}", kind="ping"), 204),
        (request(event("in_progress")), 204),
        (request(event(labels=["ubuntu-24.04"])), 204),
        (request("payload=%7B%7D"), 400),
        (request("[]"), 400),
    ],
)
def test_nothing_else_wakes_it(given, status):
    assert outcome(given) == (status, {})


@pytest.mark.parametrize("body", ['{"detail-type": "Scheduled Event"}', "not json", "[]"])
def test_any_message_but_a_hint_is_a_tick(body):
    assert read_messages([body, '{"repo": "a/b", "run": 7}']) == Hints({7: "a/b"}, tick=True)
