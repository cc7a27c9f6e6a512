"""`jobs`, for the repo's jobs that call another repo's workflow."""

from urllib.parse import quote

from slipway.observe.github.api import GitHubApi
from slipway.observe.github.live import LiveRepo
from slipway.observe.github.own_jobs import check_own_jobs
from slipway.observe.report import Report
from slipway.spec.validation import RULES
from slipway.workflows import derive_repo

from .draft.file import Draft
from .draft.source import Map
from .entry import Entry


def add_jobs(entry: Entry, draft: Draft) -> None:
    if calls := [outcome for outcome in draft.outcomes if outcome.jobs]:
        said = (" ".join([f"{each.title}: {each.verdict}.", *each.remarks]) for each in calls)
        entry.explain("These run twice until you delete them from their workflows. On `pr` the gate counts them.", said)
        entry.set("jobs", draft.jobs)


def why_refused(entry: Entry, live: LiveRepo, jobs: Map) -> str | None:
    stack, report = entry.stack_with(jobs=jobs), Report()
    problems = [each for rule in RULES for each in rule(stack) if each.path[:3] == ("repos", entry.key, "jobs")]
    if not problems:
        check_own_jobs(stack, entry.key, derive_repo(stack, entry.key), live.api, live, report)
    return next((each.message for each in (*problems, *report.problems)), None)


def commit_of(api: GitHubApi, repo: str, ref: str) -> str | None:
    reply = api.send("GET", f"/repos/{repo}/commits/{quote(ref)}", params={"per_page": 1})
    return str(reply.json()["sha"]) if reply.is_success else None
