"""A repo's `images` section."""

from typing import Annotated

from .fields import (
    EnvName,
    Line,
    Named,
    RepoPath,
    Section,
    Several,
    matching,
)

PLACEHOLDER = r"(?<!\$)\{(commit|repo|version|index)\}"
"""What `commit_args` and `release_args` can name."""

Stage = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_.-]*", "the name of a Dockerfile stage")]


class Images(Section):
    """The Docker images that the repo builds."""

    matrix: RepoPath
    """The image config file. It lives in the repo, and is read when a workflow runs."""
    dockerfile: RepoPath = "docker/Dockerfile"
    """The Dockerfile."""
    context: RepoPath = "."
    """The build context."""
    paths: Several[Annotated[str, matching(r"[\w .@+/*-]+", "a path or a glob such as docker/**")]] = ()
    """Globs that count as Docker changes, besides the Dockerfile, the matrix and a context other than `.`."""
    after: Named[Stage, Stage] = {}
    """For a target, the target whose images must be built and have passed their legs first."""
    commit_args: Named[EnvName, Line] = {}
    """Build arguments for every build but a release's. `{commit}` and `{repo}` stand for what is being built."""
    release_args: Named[EnvName, Line] = {}
    """Build arguments for a release. Also `{version}`, and `{index}` for the package index that serves it."""
    runner: Annotated[str, matching(r"[\w.-]+", "a runner label")] = "ubuntu-24.04"
    """The label of the GitHub-hosted runner that builds images."""
