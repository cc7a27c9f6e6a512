"""`grants` and `daily`, for the library's own file: the one that it has, or else a draft."""

from collections.abc import Iterable
from functools import cache, partial

from slipway.observe.github.live import LiveRepo
from slipway.observe.github.workflow_file import WorkflowFile
from slipway.spec import library
from slipway.spec.grants import covering
from slipway.spec.problems import SpecError
from slipway.spec.reader import document
from slipway.spec.salvage import salvage

from .draft.file import Draft
from .draft.library import Library
from .entry import Entry
from .jobs_key import add_jobs, commit_of, why_refused


def add_grants(entry: Entry, live: LiveRepo, workflows: Iterable[WorkflowFile]) -> Draft | None:
    """Return the draft, unless the repo has the file or no job. With no leg it gets no gates, which test nothing."""
    if (data := live.content(live.default_branch, library.PATH)) is not None:
        entry.explain(f"What the repo's {library.PATH} uses.")
        _set_schedules(entry, _grant(entry, data))
        return None
    repo, read = entry.stack_with().repos[entry.key], partial(live.file, live.default_branch)
    source = Library(live.full_name, repo, read, cache(partial(commit_of, live.api)), partial(why_refused, entry, live))
    draft = Draft(source, workflows, live.disabled_workflows)
    crons = [draft.cron]  # `jobs` run on the first.
    if draft.legs:
        branches = ", ".join(source.repo.branches)
        entry.explain(f"What the draft uses. Before you deploy, merge it as {library.PATH} into {branches}.")
        crons += _grant(entry, draft.text.encode())
    else:
        entry.explain(f"No test could be drafted. Merge a {library.PATH} that has some, and then add `grants: {{}}`.")
    _set_schedules(entry, crons)
    add_jobs(entry, draft)
    return draft if draft.outcomes else None


def _grant(entry: Entry, data: bytes) -> list[str]:
    """Return the legs' schedules. A mistake in the file grants nothing, and the check of the entry names it."""
    try:
        written = document(data, library.PATH, []).plain()
    except SpecError:
        written = {}
    tests = {"tests": written.get("tests", {})} if isinstance(written, dict) else {}
    legs = salvage(library.LibraryFile, tests).given.get("tests", {}).values()
    entry.set("grants", covering(legs).model_dump(mode="json", exclude_defaults=True))
    return [leg.cron for leg in legs if leg.cron]


def _set_schedules(entry: Entry, crons: list[str]) -> None:
    if any(crons):
        entry.set("daily", {"cron": list(dict.fromkeys(filter(None, crons)))})
