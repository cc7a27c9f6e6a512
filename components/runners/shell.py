"""The way into a held job's container: a Session Manager document, and a policy that allows it and no other.

CloudTrail records who connected. The account's Session Manager preferences, such as transcripts, belong to its default
document, and so do not apply.
"""

from __future__ import annotations  # Evaluating an annotation would load a module of the AWS SDK.

import json

import pulumi
import pulumi_aws as aws

from slipway.controller.config import STACK_TAG
from slipway.names import AwsNames, Types, runner_resource
from slipway.spec.stack import Aws

from .. import iam
from ..component import Component

# It has no parameters, so whoever may use it cannot choose what runs.
_DOCUMENT = {
    "schemaVersion": "1.0",
    "description": "Opens a shell in the container that a Slipway job holds.",
    "sessionType": "InteractiveCommands",
    "inputs": {"idleSessionTimeout": "20"},  # In minutes. An open shell keeps the job's machines billing.
    "properties": {"linux": {"commands": "/usr/local/bin/slipway-node shell", "runAsElevated": True}},
}


class Shell(Component):
    def __init__(self, name: str, names: AwsNames, where: Aws, opts: pulumi.ResourceOptions) -> None:
        super().__init__(Types.SHELL, name, opts)
        shell = runner_resource(name, "shell")
        document = aws.ssm.Document(
            shell, name=names.shell, document_type="Session", content=json.dumps(_DOCUMENT), opts=self._child()
        )
        self.policy = aws.iam.Policy(
            shell,
            name=names.shell,
            description=f"Allows `slipway shell --stack {names.stack}`",
            policy=iam.policy(*_statements(names, where)),
            opts=self._child(document),
        )
        self.register_outputs({"policy": self.policy.arn})


def _statements(names: AwsNames, where: Aws) -> list[iam.Statement]:
    def arn(service: str, resource: str) -> str:
        return iam.arn(service, where.region, where.account, resource)

    on_our_nodes = {"StringEquals": {f"ssm:resourceTag/{STACK_TAG}": names.stack}}
    # Without this, a request that names no document gets the account's default shell, and IAM is not asked about it.
    by_an_allowed_document = {"BoolIfExists": {"ssm:SessionDocumentAccessCheck": "true"}}
    own_sessions = {"StringEquals": {"ssm:resourceTag/aws:ssmmessages:session-id": "${aws:userid}"}}
    no_costs = {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["config", "launch", "queue"]}}
    return [
        iam.allow("dynamodb:Query", arn("dynamodb", f"table/{names.ledger}"), no_costs),
        iam.allow("ssm:GetConnectionStatus", arn("ec2", "instance/*"), on_our_nodes),
        iam.allow("ssm:StartSession", arn("ec2", "instance/*"), {**on_our_nodes, **by_an_allowed_document}),
        iam.allow("ssm:StartSession", arn("ssm", f"document/{names.shell}")),
        iam.allow("ssmmessages:OpenDataChannel", "*"),  # It takes no resource, and needs the session's token.
        iam.allow(["ssm:ResumeSession", "ssm:TerminateSession"], arn("ssm", "session/*"), own_sessions),
    ]
