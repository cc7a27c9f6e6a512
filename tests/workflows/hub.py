"""What GitHub's API says of one repo's pull requests, runs, jobs and artifacts, kept in memory."""

import io
import itertools
import json
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote
from zipfile import ZipFile

from slipway.ci.job import StepError


@dataclass
class Listed:
    """A run, as the API lists it."""

    run: object
    status: str = "queued"
    conclusion: str | None = None
    jobs: dict = field(default_factory=dict)
    """By attempt and name."""
    artifacts: dict = field(default_factory=dict)
    """The files of each, by its name."""

    @property
    def details(self):
        return self.run.event.payload.get("pull_request")

    def job(self, name, attempt=None):
        return self.jobs.get((attempt or self.run.attempt, name))


class Hub:
    def __init__(self, queues=("main",)):
        self.pulls, self.runs, self.queues = {}, {}, set(queues)
        self.requests, self.reruns = [], []
        self._clock = itertools.count(1)

    def add(self, run):
        """List a run. Its pull request is taken to be as its event says, unless the test has set it."""
        self.runs[run.id] = Listed(run)
        return self.runs[run.id]

    def list_job(self, run, name, conclusion=None, *, kept=False):
        listed = self.runs[run.id]
        job = {
            "id": run.id,
            "name": name,
            "run_attempt": run.attempt,
            "html_url": f"https://github.com/{run.id}/{run.attempt}",
        }
        ended = listed.job(name, run.attempt - 1)["completed_at"] if kept else f"{next(self._clock):09}"
        job |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
        listed.jobs[run.attempt, name] = job | {"completed_at": ended if conclusion else None}

    def answer(self, permissions, method, address, body=None):
        """Answer as `web.github_bytes` does, to a job that has these permissions."""
        path, _, query = address.partition("?")
        self.requests.append((method, path))
        scope = "actions" if path.startswith("/actions") else "pull-requests" if path.startswith("/pulls") else None
        if scope and permissions.get(scope) not in (("read", "write") if method == "GET" else ("write",)):
            raise StepError(f"{method} {path} failed: 403 Resource not accessible by integration")
        reply = self._route(method, path, dict(parse_qsl(query)))
        return reply if isinstance(reply, bytes | None) else json.dumps(reply).encode()

    def _route(self, method, path, query):
        if found := re.fullmatch(r"/pulls/(\d+)", path):
            return self.pulls[int(found[1])]
        if found := re.fullmatch(r"/rules/branches/(.+)", path):
            return [{"type": "merge_queue"}] if unquote(found[1]) in self.queues else []
        if found := re.fullmatch(r"/actions/workflows/(.+)/runs", path):
            runs = [each for each in reversed(self.runs.values()) if each.run.file == found[1]]
            runs = [self._run(each) for each in runs if each.run.event.checked_commit == query["head_sha"]]
            return {"workflow_runs": _page(runs, query)}
        if found := re.fullmatch(r"/actions/jobs/(\d+)/rerun", path):  # Only Plan is asked for, by its run's id.
            return self._of_a_run(method, self.runs[int(found[1])], "plan", query)
        id, part = re.fullmatch(r"/actions/runs/(\d+)/?(.*)", path).groups()
        return self._of_a_run(method, self.runs[int(id)], part, query)

    def _of_a_run(self, method, listed, part, query):
        if method == "POST":
            if listed.status != "completed":
                raise StepError("403 This workflow is already running")
            self.reruns.append((listed, part == "rerun"))
            return None
        if part == "jobs":
            assert query["filter"] == "all"
            assert int(query["per_page"]) <= 30
            return {"jobs": _page(list(listed.jobs.values()), query)}
        if part == "artifacts":
            address = f"/actions/runs/{listed.run.id}/artifacts"
            artifacts = [
                {"id": id, "name": name, "expired": False, "archive_download_url": f"{address}/{name}"}
                for id, name in enumerate(listed.artifacts)
            ]
            return {"artifacts": _page(artifacts, query)}
        if part:
            with ZipFile(data := io.BytesIO(), "w") as archive:
                for name, content in listed.artifacts[part.removeprefix("artifacts/")].items():
                    archive.writestr(name, content)
            return data.getvalue()
        return self._run(listed)

    def _run(self, listed):
        run = listed.run
        state = {
            "event": run.event.name,
            "status": listed.status,
            "conclusion": listed.conclusion,
            "run_attempt": run.attempt,
        }
        return {"id": run.id, "display_title": run.title, "html_url": f"https://github.com/{run.id}", **state}


def _page(items, query):
    size = int(query["per_page"])
    return items[(int(query["page"]) - 1) * size :][:size]
