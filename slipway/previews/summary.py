"""Turns the output of `pulumi preview --json` into a Result."""

from collections.abc import Iterator
from dataclasses import replace

from slipway import names
from slipway.observe.state import FILES, LATE_REMOVAL, Kind, kind_of

from .files import edits_in, file_changes
from .result import Action, Change, CheckChange, Requirement, Result
from .steps import Json, Step, root

_ACTIONS: dict[str, Action] = {
    "create": "create",
    "delete": "delete",
    "import": "import",
    "import-replacement": "replace",
    "replace": "replace",
    "update": "update",
}

UNCHECKED = [
    "Who may bypass each ruleset: GitHub hides the list from a read-only token.",
    "Merge settings: hidden too, and the stack leaves them to each repo's admins.",
    "Secrets' values: GitHub gives only the time of the last write, and for a webhook's secret not even that.",
    "What was added by hand beside the stack's resources, such as a team, a ruleset or a secret.",
]


def summarize(stack: str, preview: Json, *, drift: bool) -> Result:
    steps = [step for raw in preview.get("steps") or () if (step := _without_noise(Step(raw, refreshed=drift)))]
    return Result(
        stack=stack,
        errors=_messages(preview, "error"),
        warnings=_messages(preview, "warning"),
        changes=[change for step in steps for change in _changes(step)],
        checks=list(_checks([step for step in steps if step.kind == "RepositoryRuleset"])),
        files=file_changes(steps),
        unchecked=UNCHECKED if drift else [],
    )


def _messages(preview: Json, severity: str) -> list[str]:
    found = (item["message"] for item in preview.get("diagnostics") or () if item.get("severity") == severity)
    return list(dict.fromkeys(message.removeprefix(f"{severity}: ").strip() for message in found))


def _without_noise(step: Step) -> Step | None:
    """Return the step without what is only bookkeeping or only seems to differ, or None if nothing is left."""
    op = step.raw["op"]
    if op not in _ACTIONS or _is_bookkeeping(step):
        return None
    if step.refreshed and op == "update" and step.paths:
        seen = [path for path in step.paths if root(path) not in _hidden_from_previews(step)]
        return replace(step, raw=step.raw | {"detailedDiff": seen}) if seen else None
    return step


def _is_bookkeeping(step: Step) -> bool:
    # These are nothing live, and what their change does shows on other resources.
    if not step.state.get("custom") or step.type.startswith(("pulumi:providers:", LATE_REMOVAL)):
        return True
    is_handed_over = kind_of(step.raw["urn"]) is Kind.FILE and step.state.get("retainOnDelete")
    return step.raw["op"] == "delete" and bool(is_handed_over or names.split_secret_edit(step.name)[1])


def _hidden_from_previews(step: Step) -> tuple[str, ...]:
    """Return the properties whose difference says nothing about what is live."""
    if step.kind == "RepositoryRuleset" and not step.old.get("bypassActors"):
        return ("bypassActors",)
    return ()


def _changes(step: Step) -> list[Change]:
    """A branch's files are one resource to Pulumi, but each is a change of its own to the reader."""
    edits = list(edits_in(step)) if step.type == FILES else []
    return [
        Change(action=edit.action, kind="File", name=names.RepoResources(edit.repo).file(edit.branch, edit.path))
        for edit in edits
    ] or [_change(step)]


def _change(step: Step) -> Change:
    action, name = _ACTIONS[step.raw["op"]], step.name
    if action == "delete" and step.state.get("retainOnDelete"):
        action = "forget"
    elif action == "create" and names.split_secret_edit(name)[1]:
        action, name = "rewrite", names.split_secret_edit(name)[0]
    package, module, _ = step.type.split(":")
    kind = f"{module.partition('/')[0]} {step.kind}" if package == "aws" else step.kind
    details = step.details() if action in ("update", "replace") else ()
    in_a_diff = "content" if step.kind == "RepositoryFile" else None
    return Change(
        action=action, kind=kind, name=name, details=[each for each in details if root(each.path) != in_a_diff]
    )


def _checks(rulesets: list[Step]) -> Iterator[CheckChange]:
    old = {key: rule for step in rulesets for key, rule in _required(step, step.old)}
    new = {key: rule for step in rulesets for key, rule in _required(step, step.new)}
    for repo, check in sorted({*old, *new}):
        if (before := old.get((repo, check))) != (after := new.get((repo, check))):
            yield CheckChange(repo=repo, check=check, old=before, new=after)


def _required(step: Step, ruleset: Json) -> Iterator[tuple[tuple[str, str], Requirement]]:
    if ruleset.get("enforcement") != "active":
        return
    refs = (ruleset.get("conditions") or {}).get("refName") or {}
    included, excepted = (
        sorted(ref.removeprefix("refs/heads/") for ref in refs.get(key) or ()) for key in ("includes", "excludes")
    )
    rule = (ruleset.get("rules") or {}).get("requiredStatusChecks") or {}
    for check in rule.get("requiredChecks") or ():
        where = Requirement(branches=included, excepted=excepted, app=check.get("integrationId") or None)
        yield (step.repo, check["context"]), where
