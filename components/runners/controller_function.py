"""One Lambda function of the controller's package, with a role and a log group of its own."""

from __future__ import annotations  # Evaluating an annotation would load a module of the AWS SDK.

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from slipway.names import AwsNames, Types
from slipway.observe.downloads import LAMBDA_PYTHON

from .. import iam
from ..component import Component
from .controller_package import Package


@dataclass(frozen=True, kw_only=True)
class FunctionArgs:
    names: AwsNames
    key: str
    package: Package
    handler: str
    timeout_seconds: int
    environment: Mapping[str, pulumi.Input[str]]
    statements: Sequence[iam.Statement]


class ControllerFunction(Component):
    def __init__(self, name: str, args: FunctionArgs, opts: pulumi.ResourceOptions) -> None:
        super().__init__(Types.FUNCTION, name, opts)
        aws_name, child = args.names.function(args.key), self._child()
        group = aws.cloudwatch.LogGroup(name, name=args.names.log_group(args.key), retention_in_days=30, opts=child)
        role = aws.iam.Role(name, name=aws_name, assume_role_policy=iam.trust_in_service("lambda"), opts=child)
        rights = aws.iam.RolePolicy(
            name, name="function", role=role.name, policy=iam.policy(*args.statements), opts=child
        )
        environment = {**args.names.for_controller.as_environment(), **args.environment}
        self.function = aws.lambda_.Function(
            name,
            name=aws_name,
            role=role.arn,
            runtime=f"python{LAMBDA_PYTHON}",
            architectures=["x86_64"],
            code=pulumi.FileArchive(args.package.path.as_posix()),
            code_sha256=args.package.code_sha256,  # A refresh then shows code that someone else has uploaded.
            handler=f"slipway.controller.handlers.{args.handler}",
            timeout=args.timeout_seconds,
            memory_size=1024,  # Lambda gives CPU in proportion, and less would slow a cold start.
            environment=aws.lambda_.FunctionEnvironmentArgs(variables=environment),
            opts=self._child(group, rights),
        )
        self.register_outputs({"function": self.function.arn})
