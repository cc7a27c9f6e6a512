"""Creates the Pulumi stack, and offers to keep its state in S3 with its secrets under a KMS key."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlencode

import typer
import yaml
from botocore.exceptions import BotoCoreError, ClientError

from slipway.errors import UserError
from slipway.names import AwsNames, state_bucket
from slipway.observe.aws import Account
from slipway.observe.backend import Backend
from slipway.observe.state import StackState

from .keys import uninterrupted
from .project import Project, Step


def pulumi_stack(project: Project) -> Iterator[Step]:
    if project.config is None:
        yield Step(f"the Pulumi stack {project.name}", partial(_create_stack, project))
    elif project.is_placeholder("github.deploy_app"):
        _refuse_another_projects_stack(project)


def _refuse_another_projects_stack(project: Project) -> None:
    """Every project that `init` writes has the same name, so a second one finds the first one's stacks."""
    if keys := sorted(StackState.read(project.folder, project.name).repo_keys):
        raise UserError(
            f"This project is new, but Pulumi has a stack {project.name} that manages {', '.join(keys[:3])}. "
            f"Deploying here would take its repos out of it. Rename stacks/{project.name}.yaml, and set up that stack. "
            "If it is this project's after all, set github.deploy_app to its App's id"
        )


def _create_stack(project: Project) -> None:
    if not _wants_s3(project):
        project.create_stack()
        return
    assert project.stack.aws
    account, region = Account(project.stack.aws), project.stack.aws.region
    try:
        if not Backend.read(project.folder, project.name).bucket:
            bucket = _bucket(account.client("s3"), state_bucket(account.aws.account, region), region)
            options = _address_options(region, s3ForcePathStyle="true")  # The endpoint may be an IP address.
            with (project.folder / "Pulumi.yaml").open("a", encoding="utf-8") as file:
                file.write(f'\nbackend: {{url: "s3://{bucket}?{options}"}}\n')
            print(f"Created the bucket {bucket}, and named it in Pulumi.yaml.")
        alias = _key(account.client("kms"), AwsNames(project.name).state_key)
    except (BotoCoreError, ClientError) as error:
        raise UserError(f"{error}. Mend that, and run this again") from None
    project.create_stack(f"--secrets-provider=awskms://{alias}?{_address_options(region)}")


def _wants_s3(project: Project) -> bool:
    stack, settings = project.stack, yaml.safe_load((project.folder / "Pulumi.yaml").read_bytes())
    if not stack.aws:
        return False
    if "backend" in settings:
        return bool(Backend.read(project.folder, project.name).bucket)
    if stack.previews and stack.previews.state != "s3":
        return False
    # A backend in Pulumi.yaml is every stack's, so naming one would cut the others off from their state.
    configured = {file.name for file in project.folder.glob("stacks/Pulumi.*.yaml")} - {"Pulumi.sandbox.yaml"}
    if os.environ.get("PULUMI_BACKEND_URL"):
        print("PULUMI_BACKEND_URL is set, and overrides any bucket. To use a new one, stop and unset it first.")
    question = f"Keep the state in a new S3 bucket of account {stack.aws.account}, with a KMS key (about $1 a month)?"
    return not configured and typer.confirm(question, default=True)


def _bucket(s3: Any, name: str, region: str) -> str:
    """A new bucket is private and encrypted. Versions let an admin undo a damaged state."""
    place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
    try:
        s3.create_bucket(Bucket=name, **place)
    except s3.exceptions.BucketAlreadyOwnedByYou:
        print(f"The bucket {name} exists already.")
    s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
    return name


def _key(kms: Any, alias: str) -> str:
    try:
        kms.describe_key(KeyId=alias)
    except kms.exceptions.NotFoundException:
        with uninterrupted():  # A key without its alias would be billed, and never found again.
            key = kms.create_key(Description="Encrypts the secrets of a Slipway stack")["KeyMetadata"]["KeyId"]
            kms.create_alias(AliasName=alias, TargetKeyId=key)
        print(f"Created the KMS key {alias}.")
    return alias


def _address_options(region: str, **with_endpoint: str) -> str:
    """Pulumi's state and key clients take no endpoint from the environment, as boto3 and the providers do."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL")
    return urlencode({"region": region, **({"endpoint": endpoint, **with_endpoint} if endpoint else {})}, safe=":/")
