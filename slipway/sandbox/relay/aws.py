"""What pulumi-aws adds to the Terraform provider, for the types that Slipway declares or attaches to its roles."""

import os
from collections.abc import Mapping
from typing import ClassVar

from slipway.errors import UserError

from .bucket_lifecycle import BucketLifecycle
from .package import Package
from .resource import Resource


class Aws(Package):
    TYPES: ClassVar[Mapping[str, str]] = {"s3:BucketObjectv2": "s3_object"}
    RENAMES: ClassVar[Mapping[str, Mapping[str, str]]] = {
        "cloudwatch_metric_alarm": {"alarm_name": "name"},
        "lambda_function": {"filename": "code", "function_name": "name"},
        "lambda_permission": {"function_name": "function"},
        "sns_topic_subscription": {"topic_arn": "topic"},
    }
    AUTO_NAMED: ClassVar[Mapping[str, str]] = {
        "cloudwatch_event_target": "target_id",
        "lambda_permission": "statement_id",
        "s3_bucket": "bucket",
    }
    DELETES_FIRST = frozenset({"iam_role_policy_attachment"})
    REPLACES_PROVIDER = frozenset({"region"})

    def __init__(self) -> None:
        super().__init__("aws")

    def _resource(self, name: str) -> Resource:
        relayed = self._relayed(name)
        return BucketLifecycle(**vars(relayed)) if name == "s3_bucket_lifecycle_configuration" else relayed

    def _environment(self) -> dict[str, str]:
        """S3 Control puts the account's id before the endpoint's host. As a proxy, moto gets those requests too."""
        if not (endpoint := os.environ.get("AWS_ENDPOINT_URL")):
            raise UserError("The relay talks only to the sandbox, and AWS_ENDPOINT_URL is not set.")
        return dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), endpoint)
