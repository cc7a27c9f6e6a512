"""Chooses how the merge queue merges."""

from ..state import Kind
from .context import RepoContext

_SETTINGS = {"MERGE": "allow_merge_commit", "SQUASH": "allow_squash_merge", "REBASE": "allow_rebase_merge"}


def merge_method(repo: RepoContext) -> str:
    """Return a method that the repo and its rules allow. The one in use stays for as long as it is allowed."""
    if not repo.spec.merge_queue:
        return "MERGE"
    queues = [ruleset.get("rules", {}).get("mergeQueue") for ruleset in repo.state.of(Kind.REQUIRED_CHECK).values()]
    in_use = [queue["mergeMethod"] for queue in queues if queue]
    # A preview's read-only token is not shown these settings, and must not plan a change because of that.
    allowed = {method for method, setting in _SETTINGS.items() if repo.live.settings.get(setting, True)}
    for rule in (rule for branch in repo.spec.branches for rule in repo.live.rules(branch)):
        parameters = rule.get("parameters", {})
        if rule["type"] == "required_linear_history":
            allowed.discard("MERGE")
        elif rule["type"] == "pull_request" and "allowed_merge_methods" in parameters:
            allowed &= {method.upper() for method in parameters["allowed_merge_methods"]}
        elif rule["type"] == "merge_queue":
            in_use.append(parameters["merge_method"])
    if not allowed:
        repo.report.refuse("the repo's settings and rulesets agree on no merge method. Allow one in all", "merge_queue")
    return next((method for method in (*in_use, *_SETTINGS) if method in allowed), "MERGE")
