"""What a workflow file says: when it starts, what it calls, and which checks it reports."""

import posixpath
import re
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from slipway.marks import is_ours
from slipway.spec import filters

from .live import LiveRepo

FOLDER = ".github/workflows"

_DEFAULT_PERMISSIONS = {"contents": "read", "packages": "read"}
"""What a job gets in a repo of the stack, if its workflow has no `permissions` key."""
_ANY_BRANCH = "a-branch-that-no-filter-names"
_NUMBER = re.compile(r"(?a)[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|0x[0-9a-fA-F]+|0o[0-7]+")


class _Quoted(str):
    """A scalar that is text whatever it looks like."""


class _Loader(yaml.CBaseLoader):
    def construct_scalar(self, node: Any) -> Any:
        return _Quoted(node.value) if node.style else node.value


def typed(value: object) -> object:
    """Return a scalar of a workflow with the type that GitHub gives it."""
    if not isinstance(value, str) or isinstance(value, _Quoted):
        return value
    if _NUMBER.fullmatch(value):
        return int(value, 0) if value[:2] in ("0x", "0o") else float(value)
    return {"true": True, "false": False, "null": None, "~": None, "": None}.get(value.lower(), value)


def as_map(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


@dataclass(frozen=True)
class WorkflowFile:
    path: str
    text: str

    @property
    def cache_modes(self) -> set[str]:
        """Those that the workflow and its jobs declare."""
        return {str(each["cache-mode"]) for each in (self._tree, *self.jobs.values()) if "cache-mode" in each}

    @property
    def name(self) -> str:
        return posixpath.basename(self.path.partition("@")[0])

    @cached_property
    def _tree(self) -> dict[str, Any]:
        """Every scalar stays text. A file that GitHub could not read either does nothing."""
        try:
            return as_map(yaml.load(self.text, _Loader))
        except (yaml.YAMLError, RecursionError):
            return {}

    @property
    def events(self) -> dict[str, dict[str, Any]]:
        """The filters of each event that starts the workflow."""
        on = self._tree.get("on")
        return {event: as_map(as_map(on).get(event)) for event in as_map(on) or _texts(on)}

    @property
    def title(self) -> str:
        return str(self._tree.get("name") or self.path)

    @property
    def permissions(self) -> object:
        return self._tree.get("permissions")

    @property
    def concurrency(self) -> object:
        return self._tree.get("concurrency")

    @property
    def inputs(self) -> dict[str, dict[str, Any]]:
        """What a call can give it, by name in lower case."""
        declared = as_map(self.events.get("workflow_call", {}).get("inputs"))
        return {name.lower(): as_map(details) for name, details in declared.items()}

    @cached_property
    def jobs(self) -> dict[str, dict[str, Any]]:
        return {key: as_map(job) for key, job in as_map(self._tree.get("jobs")).items()}

    @property
    def calls(self) -> dict[str, str]:
        """The path of the repo's own workflow that a job calls, by the job's key."""
        uses = {key: str(job.get("uses")) for key, job in self.jobs.items()}
        return {key: posixpath.normpath(target[2:]) for key, target in uses.items() if target.startswith(("./", "$/"))}

    def steps(self, job_key: str) -> list[dict[str, Any]]:
        """Return a job's steps, each with a `with`, the job's default folder, and the `env` of all three levels."""
        job = self.jobs[job_key]
        defaults = [as_map(as_map(each.get("defaults")).get("run")) for each in (self._tree, job)]
        steps = map(as_map, job["steps"]) if isinstance(job.get("steps"), list) else ()
        env = as_map(self._tree.get("env")) | as_map(job.get("env"))
        return [
            defaults[0] | defaults[1] | step | {"with": as_map(step.get("with")), "env": env | as_map(step.get("env"))}
            for step in steps
        ]

    def inputs_of(self, job_key: str) -> dict[str, object]:
        return {name: typed(value) for name, value in as_map(self.jobs[job_key].get("with")).items()}

    def permissions_of(self, job_key: str, inherited: object = _DEFAULT_PERMISSIONS) -> object:
        return self.jobs[job_key].get("permissions", self._tree.get("permissions", inherited))

    def awaited_by(self, job_key: str) -> set[str]:
        """Return the jobs that end before this one starts."""
        found, waiting = set[str](), [job_key]
        while waiting:
            new = {*_texts(self.jobs.get(waiting.pop(), {}).get("needs"))} - found
            found |= new
            waiting += new
        return found

    def starts_on_tag(self, tag: str) -> bool:
        return self._starts("push", "tags", tag)

    def starts_on_branch(self, branch: str) -> bool:
        return self._starts("push", "branches", branch)

    def pull_request_events(self, base: str) -> list[str]:
        """Return the events that start it for each new commit of a pull request."""
        found = [
            event
            for event in ("pull_request", "pull_request_target")
            if self._starts(event, "branches", base)
            and {"opened", "synchronize"} & {*_texts(self.events[event].get("types", "opened"))}
        ]
        return found + ["push"] * self.starts_on_branch(_ANY_BRANCH)

    def _starts(self, event: str, kind: str, name: str) -> bool:
        if (given := self.events.get(event)) is None:
            return False
        try:
            if kind in given:
                return filters.matches(_texts(given[kind]), [name])
            if f"{kind}-ignore" in given:
                return not filters.matches(_texts(given[f"{kind}-ignore"]), [name])
        except re.error:
            return False  # GitHub starts no workflow with a broken filter.
        return not {"branches", "branches-ignore", "tags", "tags-ignore"} & given.keys()

    @property
    def starts_on_pull_requests(self) -> bool:
        """A push counts if it can be one to any pull request's own branch."""
        push = self.events.get("push")
        if self.events.keys() & {"pull_request", "pull_request_target"}:
            return True
        if push is None or "branches" in push:
            return bool({"*", "**"} & {*_texts(as_map(push).get("branches"))})
        return "branches-ignore" in push or not {"tags", "tags-ignore"} & push.keys()

    def reports(self, check: str) -> bool:
        """Return whether a job has this check's name. A name that is wholly worked out at run time never counts."""
        if not self.events.keys() & {"pull_request", "pull_request_target", "push", "merge_group"}:
            return False
        patterns = (_check_pattern(key, job) for key, job in self.jobs.items())
        return any(re.fullmatch(pattern, check) for pattern in patterns if pattern)


def _check_pattern(key: str, job: dict[str, Any]) -> str | None:
    matrix = as_map(as_map(job.get("strategy")).get("matrix"))

    def values(expression: str) -> str:
        variable = expression.strip().removeprefix("matrix.")
        included = [as_map(entry).get(variable) for entry in matrix.get("include", ())]
        known = [value for value in (*_texts(matrix.get(variable)), *_texts(included)) if "${{" not in value]
        return f"(?:{'|'.join(map(re.escape, known))})" if known else ".*"

    parts = re.split(r"\$\{\{(.*?)\}\}", str(job.get("name") or key))
    name = "".join(values(part) if index % 2 else re.escape(part) for index, part in enumerate(parts))
    if not name.replace(".*", ""):
        return None
    # GitHub adds a matrix's values in brackets, and the name of each job of a called workflow after a slash.
    return name + (r"(?: \(.*\))?" if "strategy" in job else "") + (" / .+" if "uses" in job else "")


def handwritten_workflows(live: LiveRepo, branch: str, skip: Container[str] = ()) -> dict[str, WorkflowFile]:
    """Return the branch's own workflows by path. `skip` holds paths that are known to be managed, to save requests."""
    paths = [f"{FOLDER}/{name}" for name in sorted(live.folder(branch, FOLDER)) if name.endswith((".yaml", ".yml"))]
    texts = {path: live.file(branch, path) or "" for path in paths if path not in skip}
    return {path: WorkflowFile(path, text) for path, text in texts.items() if not is_ours(path, text)}
