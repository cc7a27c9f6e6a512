"""Reading workflow files, and the checks that GitHub makes before it starts a run."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import yaml

from slipway.marks import GENERATED
from slipway.spec.evaluation import InvalidWorkflowError
from slipway.spec.filters import matches

from .event import Event

Node = dict[str, Any]
Permissions = dict[str, str]

FOLDER = ".github/workflows/"
DEFAULT_PERMISSIONS = {"contents": "read", "packages": "read"}
_SCOPES = "actions attestations checks contents deployments id-token issues packages pull-requests statuses"
_LEVELS = ("none", "read", "write")
_MAX_DEPTH = 10
_ANOTHERS = re.compile(rf"(\w[\w.-]*/[\w.-]+/{FOLDER})[^/@]+(@.+)")
_PULL_REQUEST_TYPES = ["opened", "synchronize", "reopened"]


class _Loader(yaml.CSafeLoader):
    """As in YAML 1.2, `on`, `yes` and dates are text."""


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":bool", ":timestamp", ":value"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("(?i)(true|false)$"), list("tTfF"))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class Workflows:
    """The workflow files of one commit. Another repo's goes by its `uses`, for which `fetch` gives its text."""

    def __init__(self, files: Mapping[str, bytes], fetch: Callable[[str], bytes | None] = lambda uses: None) -> None:
        self._fetch = cache(fetch)
        self._texts = {
            path.removeprefix(FOLDER): text
            for path, text in sorted(files.items())
            if re.fullmatch(rf"{FOLDER}[^/]+\.ya?ml", path)
        }
        self._read: dict[str, Node] = {}
        self.files = list(self._texts)
        self.managed = {file for file, text in self._texts.items() if text.startswith(GENERATED.encode())}

    def __getitem__(self, file: str) -> Node:
        if file not in self._read:
            if (text := self._fetch(file) if "/" in file else self._texts.get(file)) is None:
                raise InvalidWorkflowError(f"There is no {FOLDER}{file}")
            self._read[file] = _parse(file, text)
        return self._read[file]

    def name_of(self, file: str) -> str:
        with contextlib.suppress(InvalidWorkflowError, KeyError):
            return str(self[file]["name"])
        return FOLDER + file

    def called_by(self, job: Node, within: str = "") -> str:
        """In another repo's workflow, `./` stands for that repo at the same commit."""
        if _ANOTHERS.fullmatch(uses := str(job["uses"])):
            return uses
        if not (own := re.fullmatch(rf"\./{FOLDER}([^/]+)", uses)):
            raise InvalidWorkflowError(f"{uses} is neither ./{FOLDER}FILE nor OWNER/REPO/{FOLDER}FILE@REF")
        return f"{found[1]}{own[1]}{found[2]}" if (found := _ANOTHERS.fullmatch(within)) else own[1]

    def lacks(self, file: str) -> bool:
        """Return whether the file is another repo's, and that repo is not to be had."""
        return "/" in file and self._fetch(file) is None

    def check(self, file: str, granted: Permissions | None = None, depth: int = 1) -> None:
        """Raises if a caller and its callee disagree, even about a job that would be skipped."""
        if depth > _MAX_DEPTH:
            raise InvalidWorkflowError(f"{file}: workflows are nested more than {_MAX_DEPTH} deep")
        workflow = self[file]
        for key, job in workflow["jobs"].items():
            where = f'{file}, job "{key}"'
            _refuse(where, "needs an unknown job", set(listed(job.get("needs"))) - set(workflow["jobs"]))
            wanted = permissions_of(workflow, job, granted)
            if granted is not None:
                more = [scope for scope in wanted if _level(wanted, scope) > _level(granted, scope)]
                _refuse(where, "asks for more than its caller grants", more)
            if "uses" in job and not self.lacks(called := self.called_by(job, file)):
                _check_call(where, job, self[called])
                self.check(called, wanted, depth + 1)


def permissions_of(workflow: Node, job: Node, granted: Permissions | None) -> Permissions:
    inherited = DEFAULT_PERMISSIONS if granted is None else granted
    wanted = job.get("permissions", workflow.get("permissions", inherited)) or {}
    if isinstance(wanted, str):
        return dict.fromkeys(_SCOPES.split(), wanted.removesuffix("-all"))
    return {scope: level for scope, level in wanted.items() if level != "none"}


def starts(workflow: Node, event: Event) -> bool:
    """Return whether the workflow's `on` takes the event."""
    if event.name not in workflow["on"]:
        return False
    filters = workflow["on"][event.name]
    if event.name == "schedule":
        return "schedule" not in event.payload or event.payload["schedule"] in crons(workflow)
    if action := event.payload.get("action"):
        by_default = _PULL_REQUEST_TYPES if event.name.startswith("pull_request") else [action]
        if action not in listed(filters.get("types", by_default)):
            return False
    kind = "tags" if event.ref.startswith("refs/tags/") else "branches"
    named = {key.removesuffix("-ignore") for key in filters} & {"tags", "branches"}
    if named and not (kind in named and _passes(filters, kind, [event.base or event.ref_name])):
        return False
    return kind == "tags" or _passes(filters, "paths", event.changed)


def crons(workflow: Node) -> list[str]:
    return [each["cron"] for each in workflow["on"].get("schedule", ())]


def _passes(filters: Node, key: str, names: Iterable[str]) -> bool:
    if key in filters:
        return matches(listed(filters[key]), names)
    ignored = listed(filters.get(f"{key}-ignore"))
    return not ignored or not all(matches(ignored, [name]) for name in names)


@lru_cache(maxsize=256)
def parse_yaml(file: str, text: bytes) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InvalidWorkflowError(f"{file} is not YAML: {error}") from error


def _parse(file: str, text: bytes) -> Node:
    workflow = parse_yaml(file, text)
    jobs = workflow.get("jobs") if isinstance(workflow, dict) and "on" in workflow else None
    if not isinstance(jobs, dict) or not all(isinstance(job, dict) for job in jobs.values()):
        raise InvalidWorkflowError(f'{file} needs "on" and a map of "jobs"')
    for key, job in jobs.items():
        if "uses" not in job and not (job.get("runs-on") and isinstance(job.get("steps"), list)):
            raise InvalidWorkflowError(f'{file}, job "{key}" needs "uses", or "runs-on" and "steps"')
    triggers = workflow["on"] if isinstance(workflow["on"], dict) else dict.fromkeys(listed(workflow["on"]))
    return {**workflow, "on": {name: filters or {} for name, filters in triggers.items()}}


def _check_call(where: str, job: Node, callee: Node) -> None:
    if "workflow_call" not in callee["on"]:
        raise InvalidWorkflowError(f"{where} calls a workflow that has no workflow_call trigger")
    for key, kind in (("with", "inputs"), ("secrets", "secrets")):
        given, declared = job.get(key) or {}, callee["on"]["workflow_call"].get(kind) or {}
        if given != "inherit":
            required = {name for name, details in declared.items() if (details or {}).get("required")}
            _refuse(where, f"passes {kind} that are not declared", set(given) - set(declared))
            _refuse(where, f"leaves out required {kind}", required - set(given))


def _level(permissions: Permissions, scope: str) -> int:
    return _LEVELS.index(permissions.get(scope, "none"))


def _refuse(where: str, what: str, names: Iterable[str]) -> None:
    if names := sorted(names):
        raise InvalidWorkflowError(f"{where} {what}: {', '.join(names)}")
