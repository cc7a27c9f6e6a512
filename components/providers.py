"""The providers. Credentials and endpoints come from the environment: never from a stack file, never into the state."""

import os
from functools import lru_cache

import pulumi
import pulumi_aws as aws
import pulumi_docker as docker
import pulumi_github as github

from slipway import names
from slipway.controller.config import STACK_TAG
from slipway.observe.digests import registry_mirror
from slipway.spec.stack import Aws

DYNAMIC = "pulumi-python"
"""The package of every dynamic resource."""


def github_provider(owner: str) -> github.Provider:
    # The SDK would copy GITHUB_TOKEN into the provider's inputs, and so into the state, from which a later
    # refresh would use the expired token. The plugin is another process, and still sees the variable.
    token = os.environ.pop("GITHUB_TOKEN", None)
    try:
        return github.Provider(names.GITHUB_PROVIDER, owner=owner)
    finally:
        if token is not None:
            os.environ["GITHUB_TOKEN"] = token


def dynamic_provider() -> pulumi.ProviderResource:
    """Return the provider that runs `slipway.dynamic`. Pulumi makes none where default providers are disabled.

    A program has only one, whose process takes turns at GitHub.
    """
    return _dynamic_provider_of(pulumi.runtime.get_root_resource())


@lru_cache(maxsize=1)
def _dynamic_provider_of(program: pulumi.Resource | None) -> pulumi.ProviderResource:
    return pulumi.ProviderResource(DYNAMIC, names.DYNAMIC_PROVIDER, {})


def aws_provider(where: Aws, stack_name: str) -> aws.Provider:
    return aws.Provider(
        names.AWS_PROVIDER,
        region=where.region,
        allowed_account_ids=[where.account],
        default_tags=aws.ProviderDefaultTagsArgs(tags={STACK_TAG: stack_name}),
    )


def docker_provider() -> docker.Provider:
    """Return a provider that only looks up digests. It has no credentials, so none goes to a host in a stack file."""
    mirror = registry_mirror()
    return docker.Provider(
        names.DOCKER_PROVIDER,
        host="unix:///dev/null",  # It asks no engine, but without a host the SDK would copy DOCKER_HOST into the state.
        disable_docker_daemon_check=True,
        registry_auth=[docker.ProviderRegistryAuthArgs(address=mirror, auth_disabled=True)] if mirror else None,
    )
