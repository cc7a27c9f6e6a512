"""Which branches can be given the managed files, and which can report the gates."""

from collections.abc import Iterator
from functools import lru_cache

from slipway import names
from slipway.spec import library, refs
from slipway.spec.problems import quoted
from slipway.workflows import is_managed

from . import access
from .api import GRANT
from .commits import Changes, Head, LiveBranch
from .context import RepoContext
from .edits import Edit
from .live import LiveRepo


def due_changes(repo: RepoContext, branch: str) -> Changes:
    """Return what this update would commit. A branch that is current by the state costs no request."""
    held = repo.state.files_on(branch)
    if held["files"] == repo.derived.files and not held.get("pullRequestBranch"):
        return Changes()
    return _live_changes(repo, branch)


def _live_changes(repo: RepoContext, branch: str) -> Changes:
    held, hand_over = repo.state.files_on(branch), [library.PATH] if repo.spec.grants else []
    removing = held.get("removing", {})

    def edit(*paths: str) -> Edit:
        return Edit.of(repo.derived.files, [*held["files"], *paths], joins_owners=True, hand_over=hand_over)

    source, head = _head(repo.live, branch, edit(*removing).paths)
    return edit(*head.unchanged(removing)).changes(source, head) if head else Changes()


@lru_cache
def _head(live: LiveRepo, branch: str, paths: frozenset[str]) -> tuple[LiveBranch, Head | None]:
    """Return the branch with its head, or the default branch if this one has yet to be cut from it."""
    named, default = (LiveBranch(live.api, live.name, name) for name in (branch, live.default_branch))
    return (named, head) if (head := named.head(paths)) else (default, default.head(paths))


def unpushable_branches(repo: RepoContext) -> tuple[frozenset[str], frozenset[str]]:
    """Find the branches that refuse a push. Return those that get no files, and those that get a pull request."""
    blocked, by_pull_request = set(), set()
    app = repo.stack.github.deploy_app
    grant = f"Or give App {app} write access to Pull requests, and it opens one. {GRANT}"
    for branch in repo.spec.branches if repo.derived.files else ():
        if not (steps := "; ".join(_steps_to_unblock(repo, branch))):
            continue
        # Under `up --refresh` the state that was read is the one from before the refresh, and shows no hand edit.
        if not _live_changes(repo, branch):
            if repo.state.files_on(branch).get("pullRequestBranch"):
                by_pull_request.add(branch)
        elif _may_open_pull_requests(repo, branch):
            by_pull_request.add(branch)
            repo.report.warn(
                f"{branch} takes no push from App {app}, so its files come in a pull request from "
                f"{names.pull_request_branch(branch)}. Merge it, then run `pulumi up` again, which requires any new "
                f"gates. If it has a conflict, run `pulumi up --refresh`. To let the App push from then on: {steps}"
            )
        elif not due_changes(repo, branch):
            repo.report.warn(f"{branch} would refuse the commit that undoes a hand edit. First {steps}. {grant}")
        elif repo.state.files_on(branch)["files"]:
            # Leaving this branch out would delete the files that it has.
            repo.report.refuse(f"{branch} would refuse the commit of its files. First {steps}. {grant}", "protect")
        else:
            blocked.add(branch)
            repo.report.warn(
                f"{branch} gets no workflow files or gates yet, because older protection would refuse "
                f"the commits. To finish: {steps}; then run `pulumi up` again. {grant}"
            )
    return frozenset(blocked), frozenset(by_pull_request)


def _may_open_pull_requests(repo: RepoContext, branch: str) -> bool:
    if granted := access.deploy_permissions(repo.live.api, repo.stack.github.deploy_app):
        return granted.get("pull_requests") == "write"
    # Another App cannot tell. A deployed branch that has no files shows that the deploy App could not last time.
    return not repo.state.repository or bool(repo.state.files_on(branch)["files"])


def _steps_to_unblock(repo: RepoContext, branch: str) -> Iterator[str]:
    app = repo.stack.github.deploy_app
    if classic := repo.live.classic_protection(branch):
        required = (classic.get("required_status_checks") or {}).get("contexts", ())
        if unlisted := [check for check in required if check not in repo.spec.outside_checks]:
            yield f"list {quoted(unlisted)} under outside_checks until the gates work"
        when = "" if repo.state.repository else "once this update has added its rulesets, "
        yield f"{when}delete the branch's classic protection"
    ours = {number for name, number in repo.live.rulesets.items() if names.stack_of_ruleset(name) == repo.stack.name}
    for ruleset in repo.live.rulesets_refusing(branch, app, skip=ours):
        if "bypass_actors" in ruleset or not _is_taken_to_bypass(repo, branch):
            yield f'let App {app} always bypass the ruleset "{ruleset["name"]}", or delete it'


def _is_taken_to_bypass(repo: RepoContext, branch: str) -> bool:
    """The App that previews is not shown who else may bypass. It goes by whether the last update could push."""
    held = repo.state.files_on(branch)
    was_pushed = bool(held["files"]) and not held.get("pullRequestBranch")
    return was_pushed and not access.deploy_permissions(repo.live.api, repo.stack.github.deploy_app)


def branches_without_gate(repo: RepoContext, unpushable: frozenset[str]) -> dict[str, frozenset[str]]:
    """Return the branches that lack each gate's workflow. A pull request into one would never report that gate."""
    spec, live, gates = repo.spec, repo.live, repo.derived.requirements.gates
    patterns = [pattern for pattern in spec.protected if "*" in pattern]
    unnamed = [branch for branch in live.branches if branch not in spec.branches] if patterns and gates else []
    matched = [branch for branch in unnamed if any(refs.matches(pattern, branch) for pattern in patterns)]
    losing_files = {branch for branch, _ in repo.state.files} - unpushable
    lacking = {
        branch: tuple(g for g in gates if branch in losing_files or not is_managed(live.file(branch, g.path) or ""))
        for branch in sorted({*matched, *unpushable})
    }
    for absent in dict.fromkeys(lacking[branch] for branch in matched if lacking[branch]):
        where = ", ".join(branch for branch in matched if lacking[branch] == absent)
        checks = f"{quoted(gate.check for gate in absent)} {'is' if len(absent) == 1 else 'are'}"
        repo.report.warn(f"{checks} not required on {where}: no {', '.join(gate.path for gate in absent)} there")
    return {gate.check: frozenset(branch for branch in lacking if gate in lacking[branch]) for gate in gates}


def without_merge_group(repo: RepoContext, branches: frozenset[str]) -> frozenset[str]:
    """Return those of these branches on which a gate would not report to a merge queue."""
    paths = [gate.path for gate in repo.derived.requirements.gates] if repo.spec.merge_queue else []
    return frozenset(b for b in branches if any("merge_group" not in (repo.live.file(b, path) or "") for path in paths))
