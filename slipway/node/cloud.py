"""All that a node asks of AWS."""

import json
import time
import urllib.request
from typing import Any

from .config import Config, NodeError, Settings
from .waiting import retry

BOOT_TAG = "slipway:boot"
INSTANCE_TAG = "slipway:instance"


class Cloud:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        until = time.time() + 60
        identity = json.loads(retry(lambda: self._metadata("dynamic/instance-identity/document"), until))
        self._instance_id: str = identity["instanceId"]
        self._region: str = identity["region"]
        self.instance_type: str = identity["instanceType"]
        roles = "meta-data/iam/security-credentials/"
        self._keys = json.loads(retry(lambda: self._metadata(roles + self._metadata(roles).strip()), until))

    def take_config(self, until: float) -> Config:
        """The controller writes the parameter after the launch. Until then IAM denies it, having no tag to match."""
        name = f"{self._settings.parameters}/{self._instance_id}"
        reply = retry(lambda: self._call("ssm", "get_parameter", Name=name, WithDecryption=True), until)
        self._use_up("ssm", "delete_parameter", Name=name)
        return Config.parse(reply["Parameter"]["Value"])

    def report(self, state: str) -> None:
        tag = {"Key": BOOT_TAG, "Value": " ".join(state.split())[:255]}
        self._use_up("ec2", "create_tags", Resources=[self._instance_id], Tags=[tag])

    def registry_logins(self) -> dict[str, dict[str, str]]:
        """The `auths` of a Docker config file."""
        logins = self._call("ecr", "get_authorization_token")["authorizationData"]
        return {each["proxyEndpoint"].removeprefix("https://"): {"auth": each["authorizationToken"]} for each in logins}

    def _use_up(self, service: str, action: str, **arguments: object) -> None:
        """Make a call that IAM allows once. If its reply is lost, the SDK's second try is refused, which is as good.

        A refusal of the first try is a failure: the right, or the config, would still be there when the job starts.
        """
        self._call(
            service, action, ("AccessDeniedException", "ParameterNotFound", "UnauthorizedOperation"), **arguments
        )

    def _call(self, service: Any, action: str, harmless: tuple[str, ...] = (), /, **arguments: object) -> Any:
        # Imported here so that `slipway-node run`, which never calls AWS, starts at once.
        import boto3
        import botocore.config
        import botocore.exceptions

        client = boto3.client(
            service,
            region_name=self._region,
            aws_access_key_id=self._keys["AccessKeyId"],
            aws_secret_access_key=self._keys["SecretAccessKey"],
            aws_session_token=self._keys["Token"],
            config=botocore.config.Config(
                connect_timeout=5, read_timeout=15, retries={"mode": "standard", "max_attempts": 6}
            ),
        )
        try:
            return getattr(client, action)(**arguments)
        except botocore.exceptions.ClientError as error:
            if error.response["Error"]["Code"] in harmless and error.response["ResponseMetadata"]["RetryAttempts"]:
                return None
            raise NodeError(str(error)) from None
        except botocore.exceptions.BotoCoreError as error:
            raise NodeError(str(error)) from None

    def _metadata(self, path: str) -> str:
        token = self._ask("PUT", "api/token", {"X-aws-ec2-metadata-token-ttl-seconds": "60"})
        return self._ask("GET", path, {"X-aws-ec2-metadata-token": token})

    def _ask(self, method: str, path: str, headers: dict[str, str]) -> str:
        request = urllib.request.Request(f"{self._settings.metadata}/latest/{path}", headers=headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=5) as reply:
            return str(reply.read(), "utf-8")
