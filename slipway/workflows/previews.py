"""What the previews workflow needs from each stack. The workflow and the component both take their names from here."""

from typing import Annotated

from pydantic import BaseModel, Field

from slipway.spec import Stack
from slipway.spec.fields import Slug

from .requirements import Environment, Requirements, Secret, Setting, Variable

APP_ID = Setting("PREVIEW_APP_ID", "the id of the read-only GitHub App that previews act as", secret=False)
APP_PRIVATE_KEY = Setting("PREVIEW_APP_PRIVATE_KEY", "the private key of the read-only GitHub App")
PULUMI_TOKEN = Setting("PREVIEW_PULUMI_TOKEN", "a Pulumi Cloud token that can read this stack and no more")

WORKFLOW = ".github/workflows/previews.yaml"
EVENTS = ("issue_comment", "pull_request_target", "schedule", "workflow_dispatch")
"""All that the workflow starts on."""
ENVIRONMENT_PREFIX = "slipway-preview-"
VARIABLE_PREFIX = "SLIPWAY_PREVIEW_"


class Target(BaseModel):
    """A stack's entry in the workflow's matrix, kept in an Actions variable.

    Anyone with write access can edit a variable, so no field can hold a host or a command.
    """

    stack: Slug
    organization: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    """Pulumi's, which is "organization" for any backend but Pulumi Cloud."""
    role: Annotated[str, Field(pattern=r"^(arn:[a-z-]+:iam::\d{12}:role/[\w.-]+)?$")] = ""
    region: Annotated[str, Field(pattern=r"^([a-z]{2}(-[a-z]+)+-\d)?$")] = ""


def settings_of(stack: Stack) -> tuple[Setting, ...]:
    if stack.previews is None:
        return ()
    return (APP_ID, APP_PRIVATE_KEY, *([PULUMI_TOKEN] if stack.previews.state == "pulumi-cloud" else []))


def requirements_of(stack: Stack, default_branch: str) -> Requirements:
    """Only the default branch reaches the environment, so a pull request's own workflow file never does."""
    environment = ENVIRONMENT_PREFIX + stack.name
    return Requirements(
        environments=(Environment(environment, branches=(default_branch,)),),
        secrets=tuple(Secret(setting.key, setting, environment) for setting in settings_of(stack)),
        variables=(Variable(VARIABLE_PREFIX + stack.name.upper().replace("-", "_"), "a Target"),),
    )
