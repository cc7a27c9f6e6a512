"""One entry of a repo's `jobs`."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from .fields import Named, SecretName, Section, Several, matching

JobTrigger = Literal["pr", "push", "daily", "released"]
Scope = Literal[
    "actions",
    "artifact-metadata",
    "attestations",
    "checks",
    "contents",
    "deployments",
    "discussions",
    "id-token",
    "issues",
    "models",
    "packages",
    "pages",
    "pull-requests",
    "security-events",
    "statuses",
]
WorkflowFile = Annotated[
    str,
    matching(
        r"(?a)(\./)?\.github/workflows/[\w.-]+\.ya?ml", "a workflow of this repo, such as .github/workflows/docs.yaml"
    ),
    AfterValidator(lambda path: path.removeprefix("./")),
]


def _check_levels(permissions: dict[str, str]) -> dict[str, str]:
    for scope, lacking, instead in (("id-token", "read", "write"), ("models", "write", "read")):
        if permissions.get(scope) == lacking:
            raise ValueError(
                f"GitHub has no `{scope}: {lacking}`, and would start no job of the pipeline. Say {instead}"
            )
    return permissions


class OwnJob(Section):
    """One of the repo's own reusable workflows, which Slipway's pipelines call."""

    uses: WorkflowFile
    """The workflow's file. It must be in the repo already, with `on: workflow_call`."""
    when: Annotated[Several[JobTrigger], Field(min_length=1)] = ("pr",)
    """The pipelines that call it. On `pr` the gate counts it, and `released` is after a release has been published."""
    permissions: Annotated[Named[Scope, Literal["read", "write", "none"]], AfterValidator(_check_levels)] = {}
    """What its token may do, besides `contents: read`."""
    secrets: Several[SecretName] = ()
    """Secrets from the stack's Pulumi config. The workflow must declare each under `on.workflow_call.secrets`."""
