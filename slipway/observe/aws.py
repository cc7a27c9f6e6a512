"""What the stack's AWS account holds and offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from slipway.errors import UserError
from slipway.names import AwsNames
from slipway.spec import Pool, Stack
from slipway.spec.runners import Network
from slipway.spec.stack import Aws
from slipway.workflows.requirements import AUDIENCE, ISSUER

from .downloads import controller_wheels
from .hardware import observe_hardware
from .observed import ObservedPools
from .report import Report


@dataclass(frozen=True)
class OidcProvider:
    arn: str
    has_audience: bool

    @property
    def add_audience_command(self) -> str:
        options = f"--open-id-connect-provider-arn {self.arn} --client-id {AUDIENCE}"
        return f"aws iam add-client-id-to-open-id-connect-provider {options}"


class Account:
    """A boto3 session that has signed in to the account that it was meant for."""

    def __init__(self, aws: Aws, session: Any = None) -> None:
        import boto3  # A stack that does not use AWS never pays for loading this.

        self.aws = aws
        fix = f"Set AWS_PROFILE, or the AWS_* keys, to credentials for {aws.account}"
        try:
            self._session = session or boto3.Session()
            caller = self.client("sts").get_caller_identity()
        except (BotoCoreError, ClientError) as error:
            raise UserError(f"cannot sign in to AWS: {error}. {fix}") from None
        if caller["Account"] != aws.account:
            raise UserError(f"the AWS credentials are for the account {caller['Account']}, not {aws.account}. {fix}")
        self.caller_arn: str = caller["Arn"]

    def client(self, service: str) -> Any:
        from botocore.config import Config

        config = Config(connect_timeout=10, retries={"mode": "standard"})
        return self._session.client(service, region_name=self.aws.region, config=config)  # type: ignore[call-overload]

    def oidc_provider(self) -> OidcProvider | None:
        """Return the account's one OIDC provider for GitHub, if it has it."""
        partition, iam = self.caller_arn.split(":")[1], self.client("iam")
        arn = f"arn:{partition}:iam::{self.aws.account}:oidc-provider/{ISSUER}"
        try:
            audiences = iam.get_open_id_connect_provider(OpenIDConnectProviderArn=arn)["ClientIDList"]
        except iam.exceptions.NoSuchEntityException:
            return None
        return OidcProvider(arn, AUDIENCE in audiences)

    def pools(
        self, deployment: str, pools: Mapping[str, Pool], network: Network | None, report: Report
    ) -> ObservedPools:
        hardware = observe_hardware(self.client("ec2"), self.aws.region, pools, network, report)
        try:
            wheels = controller_wheels()
        except UserError as error:
            wheels = ()
            report.refuse(str(error))
        ledger_exists = self._has_table(AwsNames(deployment).ledger)
        return ObservedPools(deployment, self.aws, pools, network, hardware, wheels, ledger_exists)

    def _has_table(self, name: str) -> bool:
        dynamodb = self.client("dynamodb")
        try:
            dynamodb.describe_table(TableName=name)
        except dynamodb.exceptions.ResourceNotFoundException:
            return False
        return True


def observe_aws(stack: Stack, report: Report, *, roles: bool) -> tuple[str | None, ObservedPools | None]:
    """Return the ARN of the OIDC provider if jobs assume `roles`, and the pools if there are any.

    Wrong credentials are found here, before an update has written to GitHub.
    """
    if not (stack.aws and (roles or stack.pools)):
        return None, None
    try:
        account = Account(stack.aws)
        provider = account.oidc_provider() if roles else None
        pools = None
        if stack.runners and stack.pools:
            pools = account.pools(stack.name, stack.pools, stack.runners.network, report.about("", ("runners",)))
    except UserError as error:
        report.refuse(str(error), "aws", "account")
        return None, None
    except (BotoCoreError, ClientError) as error:
        report.refuse(f"{error}. Allow these credentials that call, and run this again", "aws", "account")
        return None, None
    if provider and not provider.has_audience:
        report.warn(f"jobs cannot assume their roles until you run: {provider.add_audience_command}")
    return (provider.arn if provider else None), pools
