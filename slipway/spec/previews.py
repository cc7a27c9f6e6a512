"""The `previews` section: `pulumi preview` on the infrastructure repo's pull requests."""

from typing import Literal

from .fields import RepoName, Section


class Previews(Section):
    """Previews of this stack on pull requests, and a scheduled drift report."""

    repo: RepoName
    """The repo of `github.owner` that holds this Pulumi project. `github.repo_prefix` does not apply."""
    state: Literal["pulumi-cloud", "s3"] = "pulumi-cloud"
    """Where the state is. For `s3`, `backend.url` in Pulumi.yaml names the bucket, and a KMS key encrypts secrets."""
