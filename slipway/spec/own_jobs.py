"""One entry of a repo's `jobs`."""

import json
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator, TypeAdapter

from .fields import Line, Named, SecretName, Section, Several, Text
from .filter_fields import PathFilter
from .hooks import InputName, check_pinned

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
RESULT = "{result}"
_FILE = r"\.github/workflows/[\w.-]+\.ya?ml"


def _check_workflow(uses: str) -> str:
    if re.fullmatch(rf"(?a)(\./)?{_FILE}", uses):
        return uses.removeprefix("./")
    if re.fullmatch(rf"(?a)\w[\w.-]*/[\w.-]+/{_FILE}(@[\w./+-]*)?", uses):
        return check_pinned(uses)
    raise ValueError(
        f'"{uses}" is not a workflow of this repo, such as .github/workflows/docs.yaml, '
        "or another's, such as acme/shared/.github/workflows/docs.yaml@COMMIT"
    )


def _check_levels(permissions: dict[str, str]) -> dict[str, str]:
    for scope, lacking, instead in (("id-token", "read", "write"), ("models", "write", "read")):
        if permissions.get(scope) == lacking:
            raise ValueError(
                f"GitHub has no `{scope}: {lacking}`, and would start no job of the pipeline. Say {instead}"
            )
    return permissions


_Listed = Several[SecretName]
_Renamed = Named[InputName, SecretName]


def _secrets(written: object) -> dict[str, str]:
    if isinstance(written, dict):
        return TypeAdapter[dict[str, str]](_Renamed).validate_python(written)
    return {name: name for name in TypeAdapter[tuple[str, ...]](_Listed).validate_python(written)}


class OwnJob(Section):
    """A reusable workflow that Slipway's pipelines call."""

    uses: Annotated[Line, AfterValidator(_check_workflow)]
    """A workflow with `on: workflow_call`: its file in this repo, or `OWNER/REPO/FILE@COMMIT`."""
    with_: Named[InputName, Text] = Field({}, alias="with")
    """Its inputs. They can hold `{result}`, and `${{ }}` with the `github` context."""
    when: Annotated[Several[JobTrigger], Field(min_length=1)] = ("pr",)
    """The pipelines that call it. On `pr` the gate counts it, and `released` is after a release has been published."""
    paths: PathFilter = ()
    """As for a leg."""
    label: Annotated[Line, Field(max_length=50)] | None = None
    """As for a leg."""
    after: Literal["tests"] | None = None
    """Run once the pipeline's required legs have ended, whatever their `{result}`."""
    permissions: Annotated[Named[Scope, Literal["read", "write", "none"]], AfterValidator(_check_levels)] = {}
    """What its token may do, besides `contents: read`."""
    secrets: Annotated[dict[str, str], PlainValidator(_secrets, json_schema_input_type=_Listed | _Renamed)] = {}
    """Secrets from the stack's Pulumi config. Or a map to them, from the names that the workflow declares."""

    @property
    def is_local(self) -> bool:
        return self.uses.startswith(".github/")

    @property
    def inputs(self) -> dict[str, str | bool | int | float]:
        """Its `with`, typed as YAML would. GitHub turns a flag or a number into the same text where text is wanted."""
        return {name: _typed(text) for name, text in self.with_.items()}


def _typed(text: str) -> str | bool | int | float:
    is_plain = re.fullmatch(r"true|false|0|-?[1-9][0-9]{0,13}|-?(0|[1-9][0-9]{0,6})\.(?!000)[0-9]{0,6}[1-9]", text)
    value: str | bool | int | float = json.loads(text) if is_plain else text
    return value
