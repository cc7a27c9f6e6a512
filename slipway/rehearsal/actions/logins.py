"""The actions that give a job an identity at AWS or at a registry."""

import re

from slipway.sandbox.environment import AWS_KEY

from .. import registries
from ..job import StandIn, Step, StepError


def _assume_role(step: Step) -> str:
    job, arn, region = step.job, step.inputs.get("role-to-assume"), step.inputs["aws-region"]
    if not arn:
        raise StepError("Credentials could not be loaded: no role-to-assume was given")
    claims = job.oidc_claims(step.inputs.get("audience") or "sts.amazonaws.com")
    role = job.repo.role(arn.rpartition("/")[2])
    if not (role and role.arn == arn and role.trusts(claims)):
        raise StepError(
            f"Not authorized to perform sts:AssumeRoleWithWebIdentity: {arn} does not trust {claims['sub']}"
        )
    allowed = step.inputs.get("allowed-account-ids")
    if allowed and role.account not in re.split(r"\s*,\s*", allowed):
        raise StepError(f"The account {role.account} is not among allowed-account-ids")
    job.role = role
    keys = {"AWS_ACCESS_KEY_ID": AWS_KEY, "AWS_SECRET_ACCESS_KEY": AWS_KEY}
    step.write("GITHUB_ENV", {"AWS_REGION": region, "AWS_DEFAULT_REGION": region, **keys})
    step.write("GITHUB_OUTPUT", {"aws-account-id": role.account})
    return f"Assumed {arn} as {claims['sub']}"


def _log_in_to_ecr(step: Step) -> str:
    role = step.job.role
    host = registries.ecr_host(role.account if role else "", step.env.get("AWS_REGION", ""))
    registries.log_in_to_ecr(step.job, host, role)
    suffix = re.sub(r"\W", "_", host)
    login = {f"docker_username_{suffix}": "AWS", f"docker_password_{suffix}": registries.ECR_PASSWORD}
    step.write("GITHUB_OUTPUT", {"registry": host, **login})
    return f"Logged in to {host}"


def _log_in(step: Step) -> str:
    host = step.inputs.get("registry", "").partition("/")[0] or registries.DOCKER_HUB
    if registries.ECR.fullmatch(host) and step.inputs.get("ecr") != "false":
        registries.log_in_to_ecr(step.job, host, step.job.role)
    else:
        registries.log_in(step.job, host, step.inputs.get("username", ""), step.inputs.get("password", ""))
    return f"Logged in to {host}"


AWS = StandIn(
    _assume_role,
    "aws-region aws-profile overwrite-aws-profile role-to-assume aws-access-key-id aws-secret-access-key "
    "aws-session-token web-identity-token-file role-chaining audience http-proxy no-proxy mask-aws-account-id "
    "role-duration-seconds role-external-id role-session-name role-skip-session-tagging transitive-tag-keys "
    "inline-session-policy managed-session-policies output-credentials output-env-credentials "
    "unset-current-credentials disable-retry retry-max-attempts special-characters-workaround "
    "use-existing-credentials allowed-account-ids force-skip-oidc action-timeout-s custom-tags sts-endpoint",
    required="aws-region",
)
ECR = StandIn(_log_in_to_ecr, "http-proxy mask-password registries registry-type skip-logout")
DOCKER = StandIn(_log_in, "registry username password ecr scope logout registry-auth")
