"""What a node may do in AWS.

A leg shares its host's network, and so can ask the metadata service for the node's role. So every right
but pulling is used up before a job starts: the parameter has been deleted, and the tag has been written.
"""

from collections.abc import Sequence

import pulumi

from slipway.names import AwsNames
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
    return [take_own_config, report_own_boot_once, *(iam.ecr_access(pull=pull_from) if pull_from else ())]
