"""Fails if TAGS name an ECR repository that does not exist. Unlike the other registries, ECR creates none on a push."""

import boto3

from slipway.spec.image_config.tags import is_allowed
from slipway.spec.image_names import repository_of

from ..job import StepError, setting
from ..settings import Settings
from . import config


def main() -> None:
    section = config.section(Settings.load())
    in_ecr = [pattern for pattern in section.allowed if ".dkr.ecr." in pattern]
    tags = (tag for image in config.load(section.config).values() for tag in image.tags if is_allowed(tag, in_ecr))
    region = setting("AWS_REGION")
    ecr, missing = boto3.client("ecr", region_name=region), []
    for name in sorted({repository_of(tag).partition("/")[2] for tag in tags}):
        try:
            # The right to pull is enough for this call, and it does not fail for a missing tag.
            ecr.batch_get_image(repositoryName=name, imageIds=[{"imageTag": "latest"}])
        except ecr.exceptions.RepositoryNotFoundException:
            command = f"aws ecr create-repository --region {region} --repository-name {name}"
            missing.append(f"There is no ECR repository {name} to publish to. Run: {command}")
    if missing:
        raise StepError("\n".join([*missing, "Nothing is published. Once that is done, re-run the failed jobs."]))
