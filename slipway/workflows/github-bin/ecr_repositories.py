"""Fails if TAGS name an ECR repository that does not exist. Unlike the other registries, ECR creates none on a push.

ALLOWED  globs, one a line, of the ECR repositories that the job's role can read
"""

import boto3
import images
from image_config import is_allowed, repository_of
from job import StepError, lines, setting, start


def main() -> None:
    tags = (tag for image in images.load().values() for tag in image.tags if is_allowed(tag, lines("ALLOWED")))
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


if __name__ == "__main__":
    start(main)
