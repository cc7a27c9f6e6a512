"""Compares one repo's entry in the stack with what is live, and settles what is safe to declare."""

from dataclasses import replace

from slipway import names
from slipway.spec import Stack
from slipway.workflows.derived import DerivedRepo

from ..observed import ObservedRepo
from ..report import Report
from ..state import Kind, StackState
from . import branches, takeover
from .api import GitHubApi
from .bots import warn_of_bots
from .claims import Claims
from .context import RepoContext
from .departures import refuse_deleted_repo, refuse_return, why_half_ejected
from .hand_edits import warn_of_hand_edits
from .handwritten import check_handwritten
from .live import LiveRepo
from .merge_queue import merge_method
from .new_branches import refuse_clashing_branches, refuse_default_without_code
from .own_images import check_own_images
from .own_jobs import check_own_jobs
from .own_settings import observe_settings
from .release_tags import refuse_other_tags
from .renames import why_moved_by_hand
from .rules import refuse_broken_rules, refuse_rules_for_a_new_repo
from .rulesets import deleted_rulesets, leftover_rulesets
from .runnable import refuse_unrunnable_library
from .secrets import observe_secrets
from .shared_files import check_library_file, check_owner_rules


def observe_repo(
    stack: Stack,
    key: str,
    derived: DerivedRepo,
    stack_state: StackState,
    api: GitHubApi,
    report: Report,
    *,
    thorough: bool = False,
) -> ObservedRepo:
    """Return what the components need to know of the repo, and add its refusals and warnings to `report`.

    With `thorough`, also look at what this update would not change, at the cost of more requests.
    """
    spec, name = stack.repos[key], stack.repo_name(key)
    state, report = stack_state.repo(spec.renamed_from, key), report.about(name, ("repos", key))
    if stack_state.ejected & {key, spec.renamed_from}:
        refuse_return(name, report)
        return ObservedRepo()
    live = LiveRepo.find(api, state.repository["name"] if state.repository else name)
    if live is None:
        refuse_deleted_repo(stack, key, state, report)
    # A stranger's repo that answers under another name is only a redirect, left by a rename.
    if live is None or (not state.repository and live.full_name.lower() != stack.full_name(key).lower()):
        if spec.adopt and not state.repository:
            report.refuse(f"there is no {stack.full_name(key)} that these credentials can see", "adopt")
        refuse_clashing_branches(spec, (), report)
        check_own_jobs(stack, key, derived, api, None, report)
        refuse_rules_for_a_new_repo(stack, key, derived, api, report)
        refuse_unrunnable_library(stack, key, derived, api, None, report)
        return branches.of_a_new_repo(stack, key, derived, api, report)
    if state.repository and (moved := why_moved_by_hand(stack, key, state.repository["name"], live)):
        report.refuse(moved)
        return ObservedRepo()

    repo = RepoContext(stack, key, derived, state, live, report)
    if obstacles := takeover.obstacles(repo, stack_state):
        report.problems.extend(obstacles)
        return ObservedRepo()

    if half_ejected := why_half_ejected(repo):  # Its files are its own by now, and each would be refused.
        report.refuse(half_ejected)
        return ObservedRepo()

    if set(spec.branches) != {live.default_branch}:
        refuse_clashing_branches(spec, live.branches, report)
    refuse_default_without_code(repo)
    check_handwritten(repo, thorough=thorough)
    check_own_images(repo)
    check_own_jobs(stack, key, derived, api, live, report)
    check_library_file(repo, thorough=thorough)
    check_owner_rules(repo)
    refuse_other_tags(repo, thorough=thorough)
    was_edited = warn_of_hand_edits(repo)
    warn_of_bots(repo, thorough=thorough or was_edited)
    routes = branches.routes(repo)
    blocked, by_pull_request = frozenset(routes.blocked), frozenset(routes.by_pull_request)
    refuse_broken_rules(repo, blocked=blocked, by_pull_request=by_pull_request)
    refuse_unrunnable_library(stack, key, derived, api, live, report)
    claims = Claims(live, state, report, adopted=spec.adopt, overwrite=spec.overwrite)
    settings = observe_settings(repo, claims, stack_state.project_id)
    secrets = observe_secrets(live, derived.requirements, state, claims, report)
    is_private = spec.visibility != "public" and (spec.visibility is not None or live.settings["private"])
    observed = ObservedRepo(
        name=live.name,
        needs_import=not state.repository,
        default_branch=live.default_branch,
        visibility=live.settings["visibility"],
        merge_method=merge_method(repo),
        blocked_branches=blocked,
        pull_request_branches=by_pull_request,
        branches_without_queue=blocked | branches.without_merge_group(repo, by_pull_request),
        branches_without_gate=branches.branches_without_gate(repo, blocked | by_pull_request),
        former_files={branch: state.former_files(branch, derived.files) for branch in spec.branches if derived.files},
        spared_files=routes.spared,
        leaving_gates=dict.fromkeys((name for name, _ in state.files), frozenset(branches.leaving_gates(repo))),
        ruleset_imports=leftover_rulesets(repo),
        deleted_rulesets=deleted_rulesets(repo),
        former_team_slugs={
            int(team["teamId"]): names.team_slug_in(resource) for resource, team in state.of(Kind.TEAM).items()
        },
        claims=claims.settle(),
        settings=settings,
        secrets=replace(secrets, reviewers_are_frozen=is_private and not stack.has_reviewers(key)),
    )
    _warn_of_settings(repo)
    return observed


def _warn_of_settings(repo: RepoContext) -> None:
    """Say in words what a preview shows as a plain import or creation, or not at all."""
    live, warn, is_new = repo.live, repo.report.warn, not repo.state.repository
    if is_new and live.default_branch != repo.spec.default_branch:
        warn(f"the default branch changes from {live.default_branch} to {repo.spec.default_branch}")
    if live.settings["archived"]:
        warn("it is archived, so GitHub refuses any change. Unarchive it before you change it")
