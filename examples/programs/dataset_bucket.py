"""A stack file's whole platform, and a bucket of datasets that its GPU nodes can read. Use it as `__main__.py`."""

import pulumi
import pulumi_aws as aws

from slipway.components import declare_platform

platform = declare_platform()
opts = pulumi.ResourceOptions(providers=platform.providers)

datasets = aws.s3.Bucket("datasets", bucket_prefix="datasets-", opts=opts)
read = {
    "Effect": "Allow",
    "Action": ["s3:GetObject", "s3:ListBucket"],
    "Resource": [datasets.arn, pulumi.Output.concat(datasets.arn, "/*")],
}
for pool, role in platform.runners.node_roles.items():
    aws.iam.RolePolicy(
        f"datasets-{pool}",
        role=role.name,
        policy=pulumi.Output.json_dumps({"Version": "2012-10-17", "Statement": [read]}),
        opts=opts,
    )

pulumi.export("datasets", datasets.bucket)
