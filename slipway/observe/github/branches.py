"""Which branches can be given the managed files, and which can report the gates."""

from collections.abc import Iterator

from slipway import names
from slipway.spec import refs
from slipway.workflows import is_managed

from .context import RepoContext


def blocked_branches(repo: RepoContext) -> frozenset[str]:
    """Return the branches whose older protection would refuse our commits.

    Only a branch that has no managed file yet can count: leaving out one that has would delete its files.
    """
    started = {branch for branch, _ in repo.state.files}
    blocked = set()
    for branch in repo.spec.branches if repo.derived.files else ():
        if branch not in started and (steps := list(_steps_to_unblock(repo, branch))):
            blocked.add(branch)
            repo.report.warn(
                f"{branch} gets no workflow files or gates yet, because older protection would refuse "
                f"the commits. To finish: {'; '.join(steps)}; then run `pulumi up` again"
            )
    return frozenset(blocked)


def _steps_to_unblock(repo: RepoContext, branch: str) -> Iterator[str]:
    app = repo.stack.github.deploy_app
    if classic := repo.live.classic_protection(branch):
        required = (classic.get("required_status_checks") or {}).get("contexts", ())
        if unlisted := [check for check in required if check not in repo.spec.outside_checks]:
            yield f"list {', '.join(unlisted)} under outside_checks until the gates work"
        yield "once this update has added its rulesets, delete the branch's classic protection"
    for name in repo.live.rulesets_refusing(branch, app):
        if names.stack_of_ruleset(name) != repo.stack.name:
            yield f'let App {app} always bypass the ruleset "{name}", or delete it'


def branches_without_gate(repo: RepoContext, blocked: frozenset[str]) -> dict[str, frozenset[str]]:
    """A pull request runs its base branch's workflows, so a gate whose file is not there never reports."""
    spec, live, gates = repo.spec, repo.live, repo.derived.requirements.gates
    patterns = [pattern for pattern in spec.protected if "*" in pattern]
    unnamed = [branch for branch in live.branches if branch not in spec.branches] if patterns and gates else []
    matched = [branch for branch in unnamed if any(refs.matches(pattern, branch) for pattern in patterns)]
    losing_files = {branch for branch, _ in repo.state.files}
    without_gate = {}
    for gate in gates:
        lacking = {b for b in matched if b in losing_files or not is_managed(live.file(b, gate.path) or "")}
        without_gate[gate.check] = blocked | lacking
        if lacking:
            repo.report.warn(f'"{gate.check}" is not required on {", ".join(sorted(lacking))}: no {gate.path} there')
    return without_gate
