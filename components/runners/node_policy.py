"""What a node may do in AWS.

A leg shares its host's network, and so can ask the metadata service for the node's role. So by the time a
job starts, the role can only pull and write the node's log: the parameter has been deleted, and the tag written.
"""

from collections.abc import Sequence

import pulumi

from slipway.names import PULL_TAG, AwsNames
from slipway.node.bundle import PROGRAMS
from slipway.node.cloud import BOOT_TAG, INSTANCE_TAG
from slipway.spec.stack import Aws

from .. import iam


def statements(where: Aws, names: AwsNames, pull_from: Sequence[pulumi.Input[str]]) -> list[iam.Statement]:
    take_own_config = iam.allow(
        ["ssm:DeleteParameter", "ssm:GetParameter"],
        iam.arn("ssm", where.region, where.account, f"parameter{names.node_parameters}/*"),
        {"StringLike": {"ec2:SourceInstanceARN": f"*/${{aws:ResourceTag/{INSTANCE_TAG}}}"}},
    )
    report_own_boot_once = iam.allow(
        "ec2:CreateTags",
        iam.arn("ec2", where.region, where.account, "instance/*"),
        {
            "StringLike": {"ec2:SourceInstanceARN": "*/${ec2:InstanceID}"},
            "ForAllValues:StringEquals": {"aws:TagKeys": [BOOT_TAG]},
            "Null": {f"aws:ResourceTag/{BOOT_TAG}": "true"},
        },
    )
    bucket = iam.bucket_arn(names.store(where.account, where.region).bucket)
    fetch_program = iam.allow("s3:GetObject", f"{bucket}/{PROGRAMS}/*")
    write_own_log = iam.allow("s3:PutObject", f"{bucket}/logs/${{ec2:SourceInstanceARN}}")
    return [take_own_config, report_own_boot_once, fetch_program, write_own_log, *_pull(where, names, pull_from)]


def _pull(where: Aws, names: AwsNames, pull_from: Sequence[pulumi.Input[str]]) -> list[iam.Statement]:
    """The stack's staging repositories are known by a tag, so the policy's size does not grow with their number."""
    tagged = {"StringEquals": {f"aws:ResourceTag/{PULL_TAG}": names.stack}}
    return [*iam.ecr_access(pull=pull_from), iam.allow(iam.ECR_PULL, _repositories(where, "*"), tagged)]


def for_mirror(where: Aws, names: AwsNames) -> list[iam.Statement]:
    """ECR makes the repository and fetches the image in the name of whoever pulls it first. Nobody can push."""
    mirrored = _repositories(where, f"{names.mirror_folder}/*")
    return [iam.allow([*iam.ECR_PULL, "ecr:BatchImportUpstreamImage", "ecr:CreateRepository"], mirrored)]


def _repositories(where: Aws, pattern: str) -> str:
    return iam.arn("ecr", where.region, where.account, f"repository/{pattern}")
