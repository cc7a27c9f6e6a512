"""A mirror of Docker Hub in the region's ECR. ECR signs in to Docker Hub, so no node ever holds the token."""

from __future__ import annotations  # Evaluating an annotation would load a module of the AWS SDK.

import pulumi
import pulumi_aws as aws

from slipway.names import AwsNames, Types, runner_resource
from slipway.node.registries import DOCKER_HUB

from ..component import Component
from ..ecr import expiry_policy

KEEP_DAYS = 30


class Mirror(Component):
    def __init__(
        self, name: str, names: AwsNames, username: str, token: pulumi.Input[str], opts: pulumi.ResourceOptions
    ) -> None:
        super().__init__(Types.MIRROR, name, opts)
        mirror = runner_resource(name, "mirror")
        # With a recovery window, the name could not be used again for a month after a destroy.
        secret = aws.secretsmanager.Secret(
            mirror, name=names.mirror_secret, recovery_window_in_days=0, opts=self._child()
        )
        login = aws.secretsmanager.SecretVersion(
            mirror,
            secret_id=secret.id,
            secret_string=pulumi.Output.json_dumps({"username": username, "accessToken": pulumi.Output.secret(token)}),
            opts=self._child(),
        )
        template = aws.ecr.RepositoryCreationTemplate(
            mirror,
            prefix=names.mirror_folder,
            applied_fors=["PULL_THROUGH_CACHE"],
            lifecycle_policy=expiry_policy(KEEP_DAYS),
            opts=self._child(),
        )
        aws.ecr.PullThroughCacheRule(
            mirror,
            ecr_repository_prefix=names.mirror_folder,
            upstream_registry_url=DOCKER_HUB,
            credential_arn=secret.arn,
            opts=self._child(login, template),  # ECR tries the login as it creates the rule.
        )
        self.register_outputs({"folder": names.mirror_folder})
