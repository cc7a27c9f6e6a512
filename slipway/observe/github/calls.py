"""The workflows that a repo's `jobs` call, and those that they call in turn, as far as they can be read."""

import base64
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import quote

import httpx

from slipway.spec import Repo

from .api import GitHubApi, GitHubError, web_url
from .live import LiveRepo
from .workflow_file import FOLDER, WorkflowFile

_DEEPEST = 9
"""GitHub joins ten levels of workflows, of which the pipeline is the first."""
_OPENNESS = ("private", "internal", "public")
_MERGE_IT_FIRST = "Deploy without this job, merge that file, and then add the job"


class UncallableError(Exception):
    """GitHub would not find this workflow. The message says why, and what to do."""


@dataclass
class Call:
    """One job that calls a workflow. That of another repo has all of its `uses` as its path."""

    caller: WorkflowFile
    key: str
    job: dict[str, Any]
    granted: object
    """The most `permissions` that the workflow may ask for."""
    workflow: WorkflowFile | None = None
    """None if it could not be read."""
    obstacle: str = ""
    unchecked: str = ""
    """What these credentials could not see, and what that leaves to the admin."""
    inner: list["Call"] = field(default_factory=list)

    @property
    def is_local(self) -> bool:
        return "@" not in self.job["uses"]

    def with_inner(self) -> Iterator["Call"]:
        yield self
        for call in self.inner:
            yield from call.with_inner()


class Calls:
    """Reads what one repo calls. `live` is None for a repo that this update creates."""

    def __init__(self, spec: Repo, files: Mapping[str, str], api: GitHubApi, live: LiveRepo | None) -> None:
        self._spec, self._files, self._api, self._live = spec, files, api, live
        self._visibility = spec.visibility or (live.settings["visibility"] if live else "private")
        self._get = cache(self._ask)

    def by_pipeline(self, branch: str) -> Iterator[dict[str, Call]]:
        """Yield the calls of each pipeline that has some, by their keys in `jobs`."""
        jobs = self._spec.jobs
        for path, text in self._files.items():
            if not (path.startswith(FOLDER) and any(job.uses in text for job in jobs.values())):
                continue
            pipeline, calls = WorkflowFile(path, text), {}
            for id, written in pipeline.jobs.items():
                if (job := jobs.get(written.get("name", ""))) and str(written.get("uses")).endswith(job.uses):
                    given = written | {"uses": job.uses, "with": job.inputs}
                    calls[written["name"]] = self._followed(Call(pipeline, id, given, written["permissions"]), branch)
            if calls:
                yield calls

    def _followed(self, call: Call, branch: str, above: tuple[str, ...] = ()) -> Call:
        uses = call.job["uses"]
        try:
            if uses in above or len(above) >= _DEEPEST:
                raise UncallableError(f"{uses} is called in a loop, or over ten levels deep. Take that call out")
            text = self._local(uses, branch) if call.is_local else self._remote(uses, call)
        except UncallableError as error:
            call.obstacle = str(error)
            return call
        if text is None:
            return call
        call.workflow = workflow = WorkflowFile(uses, text)
        for key, job in workflow.jobs.items():
            if isinstance(target := job.get("uses"), str):
                if path := workflow.calls.get(key):  # It is in the same repo as its caller, at the same commit.
                    target = path if call.is_local else f"{_repo_of(uses)}/{path}@{uses.partition('@')[2]}"
                given = job | {"uses": target, "with": workflow.inputs_of(key)}
                inner = Call(workflow, key, given, workflow.permissions_of(key, call.granted))
                call.inner.append(self._followed(inner, branch, (*above, uses)))
        return call

    def _local(self, path: str, branch: str) -> str:
        text = self._files.get(path) or (self._live.file(branch, path) if self._live else None)
        if text is None:
            raise UncallableError(f"{branch if self._live else 'a new repo'} has no {path}. {_MERGE_IT_FIRST}")
        return text

    def _remote(self, uses: str, call: Call) -> str | None:
        (name, _, ref), repo = uses.partition("@"), _repo_of(uses)
        is_our_own = repo.partition("/")[0].lower() == self._api.owner.lower()
        if not (settings := self._get(f"/repos/{repo}")):
            if is_our_own and (self._api.installation or {}).get("repository_selection") == "all":
                raise UncallableError(f"there is no repo {repo}. Correct its name")
            call.unchecked = (
                f"these credentials cannot read {repo}, so {uses} was not checked. Be sure that it exists, that this "
                "repo may call it, and that its inputs, secrets, permissions and concurrency fit"
            )
            return None
        if settings["full_name"].lower() != repo.lower():
            raise UncallableError(f"GitHub follows no redirect to a workflow. For {repo}, say {settings['full_name']}")
        if settings["private"] and not (self._live and self._live.settings["id"] == settings["id"]):
            self._check_access(settings, call, is_our_own=is_our_own)
        path = posixpath.relpath(name, repo)
        found = self._get(f"/repos/{repo}/contents/{quote(path)}", ref)
        if found is None:
            call.unchecked = f"these credentials cannot read the files of {repo}, so {uses} was not checked"
            return None
        if not (isinstance(found, dict) and "content" in found):
            raise UncallableError(f"{repo} has no {path} at {ref}. Correct the path, or pin a commit that has it")
        return base64.b64decode(found["content"]).decode("utf-8-sig", errors="replace")

    def _check_access(self, settings: dict[str, Any], call: Call, *, is_our_own: bool) -> None:
        repo, visibility = settings["full_name"], settings["visibility"]
        if _OPENNESS.index(self._visibility) > _OPENNESS.index(visibility):
            raise UncallableError(
                f"{repo} is {visibility}, and no {self._visibility} repo can call its workflows. "
                f"Make it {self._visibility}, or copy the workflow into this repo"
            )
        where = f"under Access, at {web_url()}/{repo}/settings/actions"
        if not (access := self._get(f"/repos/{repo}/actions/permissions/access")):
            call.unchecked = f"these credentials cannot see whom {repo} shares its workflows with. Check that {where}"
        elif access["access_level"] not in ("enterprise", *(["organization"] if is_our_own else [])):
            raise UncallableError(f"{repo} does not share its workflows with this repo. Allow that {where}")

    def _ask(self, path: str, ref: str = "") -> Any:
        """Return an empty map if GitHub shows no such thing, and None if it forbids the question."""
        try:
            return self._api.get(path, **({"ref": ref} if ref else {})) or {}
        except GitHubError as error:
            if error.status not in (httpx.codes.FORBIDDEN, httpx.codes.UNAVAILABLE_FOR_LEGAL_REASONS):
                raise
            return None


def _repo_of(uses: str) -> str:
    return "/".join(uses.split("/")[:2])
