import json

import pytest

from slipway.doctor.image_configs import check_images
from tests.doctor.helpers import AWS, said, stack

pytestmark = pytest.mark.slow
ECR = f"{AWS['account']}.dkr.ecr.{AWS['region']}.amazonaws.com"


@pytest.fixture
def report(org, api):
    def report(entry, **images):
        repo = org.repo()
        org.hub.commit(repo.name, "main", {"images.yaml": json.dumps([{"IMAGE_NAME": "a", "TAGS": [], **entry}])})
        spec = {"images": {"matrix": "images.yaml", **images}, "release": {"images": True}}
        return said(check_images(stack(production=True, aws=AWS, repos={repo.name.partition("/")[2]: spec}), api))

    return report


@pytest.mark.parametrize(
    ("entry", "level", "expected"),
    [
        ({"TAGS": ["AcmeLabs/gizmo:{version}"]}, "FAIL", "images.yaml:1: a cannot be published as AcmeLabs/gizmo"),
        ({"TAGS": ["quay.io/acme/lib"]}, "FAIL", "the stack allows only"),
        ({"BUILD": {"secrets": ["KEY"]}}, "FAIL", "a needs the secret KEY. Add it to repos."),
        ({"PLATFORMS": "linux/arm64"}, "warn", "PLATFORMS of a is only a build argument"),
        ({"TAGS": ["ghcr.io/acme/lib"]}, "warn", "anyone with push access can overwrite its images on GHCR"),
    ],
)
def test_what_a_build_or_a_release_would_trip_over_is_found(report, entry, level, expected):
    (line,) = report(entry).splitlines()
    assert line.startswith(level)
    assert expected in line


def test_a_missing_ecr_repository_fails_until_the_advice_is_followed(report):
    import boto3
    from moto import mock_aws

    entry = {"TAGS": [f"{ECR}/ml/lib:1", "ghcr.io/acme/lib"], "BUILD": {"secrets": ["KEY"]}}
    images = {"registries": ["ecr:ml", "ghcr:token"], "secrets": ["KEY"]}
    with mock_aws():
        assert report(entry, **images).endswith("aws ecr create-repository --region us-west-2 --repository-name ml/lib")
        boto3.client("ecr", region_name=AWS["region"]).create_repository(repositoryName="ml/lib")
        assert report(entry, **images) == ""
