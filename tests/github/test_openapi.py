from dataclasses import replace

import pytest

from tests.github.helpers import ok
from tests.github.openapi import problems

pytestmark = pytest.mark.slow


def test_a_real_pulumi_up_keeps_to_the_description(example):
    requests = example.github.requests()
    assert any(request.method == "POST" and request.path.endswith("/git/trees") for request in requests)
    assert problems(requests) == []


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ({"path": "/repos/acme/x/nonsense"}, "no such operation"),
        ({"query": "colour=red"}, "query colour"),
        ({"body": {"description": 1}}, "request description"),
        ({"body": {"colour": "red"}}, "request colour: not in the description"),
        ({"reply": {"id": 1}}, "reply node_id: Field required"),
        ({"route": None, "status": 404, "reply": {"message": "Not Found"}}, "lacks this route"),
    ],
)
def test_a_departure_from_the_description_is_found(repo, flaw, message):
    ok(repo("PATCH", "", {"description": "new"}))
    request = repo.hub.requests()[-1]
    assert problems([request]) == []
    assert message in "\n".join(problems([replace(request, **flaw)]))
