"""Reads the stack, its state and the repo, and settles what an ejection writes. It refuses what could not finish."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from slipway import marks, names
from slipway.ci import settings
from slipway.errors import UserError
from slipway.observe.github import access, things
from slipway.observe.github.api import GRANT, GitHubApi
from slipway.observe.github.commits import Changes, LiveBranch
from slipway.observe.github.context import RepoContext
from slipway.observe.github.live import LiveRepo
from slipway.observe.github.proposals import Source
from slipway.observe.github.rules import refuse_broken_commit
from slipway.observe.github.takeover import other_manager
from slipway.observe.older_state import files_outputs
from slipway.observe.report import Report
from slipway.observe.state import Kind, RepoState, StackState
from slipway.spec import Repo, Stack, library, refs
from slipway.spec.problems import SpecError, quoted, suggest
from slipway.workflows import derive_repo
from slipway.workflows.requirements import Environment

from .entry import lacking_settings, named, on_its_own, what_stops
from .files import BranchFiles, HandingOver


@dataclass(frozen=True)
class Commit:
    branch: LiveBranch
    edit: HandingOver
    changes: Changes
    by_pull_request: bool


@dataclass(frozen=True)
class Plan:
    stack: Stack
    key: str
    secrets: list[str]
    """The stack's secrets that stay in the repo."""
    live: LiveRepo | None = None
    """None if nothing can be written there, so that the state only forgets it."""
    why_untouched: str = ""
    commits: list[Commit] = field(default_factory=list)
    dropped_gates: list[str] = field(default_factory=list)
    excused: Mapping[str, list[str]] = field(default_factory=dict)
    """The branches on which each gate is no longer required, by its check."""
    new_environments: list[Environment] = field(default_factory=list)
    stops: list[str] = field(default_factory=list)
    """A sentence for each thing that stops working."""
    lacking: list[str] = field(default_factory=list)
    """The secrets and variables that only legs which the library has yet to add would read."""


def key_of(stack: Stack, state: StackState, repo: str) -> str:
    """`repo` is a key of the stack, or a name on GitHub with or without its owner."""
    name = repo.removeprefix(f"{stack.github.owner}/")
    for key in (name, name.removeprefix(stack.github.repo_prefix)):
        if key in state.libraries:
            return key
    raise UserError(f'The stack {stack.name} has not deployed a repo "{repo}".{suggest(name, state.libraries)}')


def plan_ejection(stack: Stack, key: str, state: StackState) -> Plan:
    api = GitHubApi(stack.github.owner)
    held = state.repo(stack.repos[key].renamed_from if key in stack.repos else None, key)
    _refuse([each.with_its_key for each in access.owner_problems(stack, api, state)])
    _refuse([each.with_its_key for each in access.deploy_problems(stack, api)])
    live = LiveRepo.find(api, held.repository["name"]) if held.repository else None
    if not live:
        return Plan(stack, key, [], why_untouched="was deleted or never made, or these credentials cannot see it")
    if held.is_of_another_repo(live.settings["id"]):
        return Plan(stack, key, _secrets(held), why_untouched="was renamed or deleted, and another repo has its name")
    if live.settings["owner"]["login"].lower() != api.owner.lower():
        return Plan(stack, key, _secrets(held), why_untouched=f"has moved to {live.full_name}")
    if manager := other_manager(live, stack.name, state.project_id, is_held=True):
        return Plan(stack, key, _secrets(held), why_untouched=f"is managed by {manager}")
    if live.settings["archived"]:
        why = "is archived, so its rules and files stay as Slipway's. To have them handed over, unarchive it first"
        return Plan(stack, key, _secrets(held), why_untouched=why)
    if key not in stack.repos:
        fix = f"Put the entry of {key} back in stacks/{stack.name}.yaml as it was deployed, and run this again"
        raise UserError(f"The workflows that {live.full_name} keeps are derived from its entry. {fix}.")
    return _Planner(stack, key, held, live).plan()


def _secrets(held: RepoState) -> list[str]:
    stored = held.of(Kind.SECRET, Kind.ENVIRONMENT_SECRET).values()
    return sorted({named(each["secretName"], each.get("environment")) for each in stored})


def _refuse(problems: list[str]) -> None:
    if problems:
        raise UserError("\n".join([*(f"error: {each}" for each in dict.fromkeys(problems)), "Nothing was written."]))


class _Planner:
    def __init__(self, stack: Stack, key: str, held: RepoState, live: LiveRepo) -> None:
        self.stack, self.key, self.held, self.live, self.spec = stack, key, held, live, stack.repos[key]
        self.alone = on_its_own(stack, key)
        self.before, self.after = derive_repo(stack, key), derive_repo(self.alone, key)
        self.context = RepoContext(stack, key, self.after, held, live, Report())

    def plan(self) -> Plan:
        live, gates = self.live, [gate.check for gate in self.after.requirements.gates]
        protected = [name for name in live.branches if any(refs.matches(each, name) for each in self.spec.protected)]
        commits = [commit for branch in protected if (commit := self._commit(branch))]
        dropped = [gate.check for gate in self.before.requirements.gates if gate.check not in gates]
        if any(commit.edit.files for commit in commits) and not self._is_deployed:
            fix = "Run `pulumi up`, and then run this again"
            _refuse([f"{self.key} was deployed by another version of Slipway, or from another entry. {fix}"])
        refused = (*self.after.problems, *self.context.report.problems)
        _refuse([*(each.message for each in refused), *self._others_that_require(dropped, protected)])
        _refuse([*self._legs_in_ecr()])

        alone = self._with_legs(live.default_branch) or self.alone.repos[self.key]
        stops = list(what_stops(self.stack, self.key, alone))
        if roles := self.before.requirements.roles:
            stops.append(f"The AWS roles go, and no job can assume them: {', '.join(role.name for role in roles)}.")
        had = {each["thing"]: each["found"] for each in self.held.of(Kind.CLAIM).values()}
        if had.get(things.TOKEN.path) == "true" and not things.TOKEN.read(live):
            stops.append("Workflows' tokens still cannot open or approve pull requests, as they could before adoption.")
        stale = [branch for branch in protected if self._is_too_old(branch)]
        excused = dict.fromkeys(gates, stale) if stale and (roles or self.spec.uses_pools) else {}
        if excused:
            stops.append(
                f"The workflows on {', '.join(stale)} are too old to replace, and may need a pool or AWS. So no gate "
                f"is required there. Before you use such a branch, give it the .github/ of {live.default_branch}."
            )
        return Plan(
            self.stack,
            self.key,
            _secrets(self.held),
            live,
            commits=commits,
            dropped_gates=dropped,
            excused=excused,
            new_environments=self._new_environments(),
            stops=stops,
            lacking=lacking_settings(self.before.requirements, self.after.requirements),
        )

    def _new_environments(self) -> list[Environment]:
        """The workflows may now ask for an approval, and GitHub would make an environment that asks nobody."""
        added = (
            each for each in self.after.requirements.environments if each not in self.before.requirements.environments
        )
        return [each for each in added if each.reviewers and each.name not in self.live.environments]

    @property
    def _is_deployed(self) -> bool:
        """Whether the secrets, the gates and the version of the tools repo that the workflows need are all there."""
        wanted = {path: marks.blob_sha(text.encode()) for path, text in self.before.files.items()}
        if any(leg.outside for leg in self.spec.all_legs.values()):
            del wanted[settings.PATH]  # It holds digests, which only the program looks up.
        held = [files_outputs(self.held.files_on(branch))["blobs"] for branch in self.spec.branches]
        return any(held) and all(wanted.items() <= blobs.items() for blobs in held if blobs)

    def _commit(self, branch: str) -> Commit | None:
        files, target = BranchFiles(self.live, branch), LiveBranch(self.live.api, self.live.name, branch)
        has_workflows = files.managed and not self._is_too_old(branch)
        edit = files.replaced_by(self._files(branch)) if has_workflows else HandingOver()
        head = target.head(edit.paths)
        if not head or not (changes := edit.changes(target, head)):
            return None
        api, app, report = self.live.api, self.stack.github.deploy_app, self.context.report
        for obstacle in files.obstacles(edit):
            report.refuse(obstacle)
        by_pull_request = self.spec.pull_requests or bool(
            self.live.classic_protection(branch) or self.live.rulesets_refusing(branch, app)
        )
        if by_pull_request and (access.deploy_permissions(api, app) or {}).get("pull_requests") != "write":
            report.refuse(f"{branch} needs a pull request. Give App {app} write access to Pull requests. {GRANT}")
        if by_pull_request and (source := Source.read(target, names.pull_request_branch(branch))) and source.is_foreign:
            report.refuse(source.in_the_way)
        refuse_broken_commit(self.context, names.pull_request_branch(branch) if by_pull_request else branch, changes)
        return Commit(target, edit, changes, by_pull_request)

    def _files(self, branch: str) -> dict[str, str]:
        files = {path: marks.handed_over(text) for path, text in self.after.files.items() if path != marks.CODE_OWNERS}
        # A branch that only a pattern matches keeps the legs that it was cut with.
        legs = self.before.files.get(library.PATH) if branch in self.spec.branches else None
        if (legs := legs or self.live.file(branch, library.PATH) or "").startswith(marks.GENERATED):
            files[library.PATH] = marks.without_header(legs)
        return files

    def _is_too_old(self, branch: str) -> bool:
        """Whether it is only matched by a pattern, and its code lacks what today's workflows need."""
        if branch in self.spec.branches or not BranchFiles(self.live, branch).managed:
            return False
        needed = [job.uses for job in self.spec.jobs.values() if job.is_local]
        return not self._with_legs(branch) or any(self.live.content(branch, path) is None for path in needed)

    def _with_legs(self, branch: str) -> Repo | None:
        try:
            return library.read_library(self.live.content(branch, library.PATH), library.terms(self.alone, self.key))
        except SpecError:
            return None

    def _legs_in_ecr(self) -> Iterator[str]:
        """Once no role can pull its image, such a leg is a mistake in the library's file, which fails every gate."""
        terms = library.terms(self.stack, self.key)
        for branch in self.live.sources_of(self.spec.branches) if terms.get("ecr") else ():
            try:
                repo = library.read_library(self.live.content(branch, library.PATH), terms)
            except SpecError:
                continue
            legs = (leg for leg in repo.all_legs.values() if not (leg.on_own_runner or leg.before))
            if images := sorted({leg.image for leg in legs if repo.pulls_from_ecr(leg)}):
                fix = "Copy each to another registry, and name it there first"
                yield f"legs on {branch} could no longer pull {quoted(images)} from the stack's ECR. {fix}"

    def _others_that_require(self, gates: list[str], branches: list[str]) -> Iterator[str]:
        live = self.live
        ours = {number for name, number in live.rulesets.items() if names.stack_of_ruleset(name) == self.stack.name}
        for branch in branches if gates else ():
            classic = (live.classic_protection(branch) or {}).get("required_status_checks") or {}
            theirs = {check for number, check in live.required_checks(branch) if number not in ours}
            if stuck := [gate for gate in gates if gate in {*theirs, *classic.get("contexts", ())}]:
                fix = "Take that out of the rule first"
                yield f"a rule that is not Slipway's requires {quoted(stuck)} on {branch}, whose workflow goes. {fix}"
