"""How far a run is trusted, from GitHub's record of it, which a pull request cannot rewrite. Pure."""

from collections.abc import Mapping
from typing import Any

FORK, BRANCH, TRUSTED, RELEASE = "fork", "branch", "trusted", "release"
RELEASE_WORKFLOW = ".github/workflows/release.yaml"
NIGHTLY_WORKFLOW = ".github/workflows/slipway-nightly.yaml"


def workflow_file(run: Mapping[str, Any]) -> str:
    return str(run.get("path") or "").partition("@")[0]


def origin_of(run: Mapping[str, Any]) -> str:
    """Return `refs/heads/NAME` if the run's commit is the tip of that branch, or else FORK, BRANCH or RELEASE."""
    if (run.get("head_repository") or {}).get("id") != run["repository"]["id"]:
        return FORK
    if run["event"] == "pull_request" and str(run.get("head_branch")).startswith("dependabot"):
        return FORK  # It runs a dependency that nobody has reviewed, and GitHub keeps the secrets from it too.
    if run["event"] in ("pull_request", "merge_group"):
        return BRANCH
    if run["event"] not in ("push", "schedule", "workflow_dispatch", "release"):
        return FORK  # Such an event runs the default branch's workflow, which may check out anyone's code.
    # `head_branch` also reads "main" for a tag of that name. Only the workflows that a run calls give its full ref.
    own = f"{run['repository']['full_name']}/".lower()
    refs = {
        called.get("ref")
        for called in run.get("referenced_workflows") or ()
        if called["sha"] == run["head_sha"] and called["path"].lower().startswith(own)
    }
    branch = f"refs/heads/{run.get('head_branch')}"
    is_release = run["event"] == "release" or workflow_file(run) == RELEASE_WORKFLOW or _repeats_a_nightly(run)
    return branch if branch in refs and not is_release else RELEASE  # A run that may be a tag's counts as a release.


def _repeats_a_nightly(run: Mapping[str, Any]) -> bool:
    """A scheduled run's job is held for a shell only in a re-run, and from there one could change what it publishes."""
    called = (workflow_file(each) for each in run.get("referenced_workflows") or ())
    is_a_rerun = run["event"] == "schedule" and int(run.get("run_attempt", 1)) > 1
    return is_a_rerun and any(path.endswith(f"/{NIGHTLY_WORKFLOW}") for path in called)


def trust_of(origin: str, trusted_branch: str) -> str:
    """Return FORK, BRANCH, TRUSTED or RELEASE."""
    if origin.startswith("refs/"):
        return TRUSTED if origin == f"refs/heads/{trusted_branch}" else BRANCH
    return origin
