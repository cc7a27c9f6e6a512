"""A release looks for its ECR repositories before it publishes anything."""

import pytest

from tests.ci.steps import step

pytestmark = pytest.mark.slow

ECR = "123456789012.dkr.ecr.us-west-2.amazonaws.com"
AWS = {"AWS_REGION": "us-west-2", "AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}


def test_a_missing_repository_fails_until_the_advice_is_followed(checkout):
    import boto3
    from moto import mock_aws

    checkout.commit({"images.yaml": f"- {{IMAGE_NAME: a, TAGS: ['{ECR}/lib/cuda:{{version}}', acme/lib]}}"})
    images = {"config": "images.yaml", "changes": [], "allowed": ["docker.io/*", f"{ECR}/lib", f"{ECR}/lib/*"]}
    env = {"settings": {"images": images}, "AWS_EC2_METADATA_DISABLED": "true"}
    with mock_aws():
        ran = step("check-ecr", **env, **AWS)
        assert not ran.ok
        assert ran.log.count("create-repository") == 1
        assert "aws ecr create-repository --region us-west-2 --repository-name lib/cuda" in ran.log
        boto3.client("ecr", region_name="us-west-2").create_repository(repositoryName="lib/cuda")
        assert step("check-ecr", **env, **AWS).ok
