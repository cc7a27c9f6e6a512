import pytest

from tests.doctor.helpers import AWS, said, stack

pytestmark = pytest.mark.slow
P_QUOTA = "L-417A185B"
EFA = {"instance_types": ["p4d.24xlarge"], "efa": True, "max_nodes": 4}
IMAGES = {"lib": {"images": {"matrix": "matrix.yaml"}}}


@pytest.fixture
def client():
    import boto3
    from moto import mock_aws

    from slipway.sandbox.aws import extend

    extend()
    with mock_aws():
        yield lambda service: boto3.client(service, region_name=AWS["region"])


def report(aws=AWS, pools=None, network=None, **data):
    from slipway.doctor.aws import check_aws

    runners = {"monthly_budget_usd": 100, "pools": pools, "network": network} if pools else None
    return said(check_aws(stack(aws=aws, runners=runners, **data)))


def test_missing_credentials_fail(org, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", org.hub.url)
    assert report().startswith("FAIL cannot sign in to AWS: Unable to locate credentials. Set AWS_PROFILE")


def test_the_wrong_account_fails(client):
    assert report() == ""
    assert "for the account 123456789012, not 000000000001" in report(AWS | {"account": "000000000001"})


def test_an_existing_oidc_provider_needs_the_audience(client):
    assert report(repos=IMAGES) == ""
    iam, url = client("iam"), "https://token.actions.githubusercontent.com"
    arn = iam.create_open_id_connect_provider(Url=url, ClientIDList=["other"])["OpenIDConnectProviderArn"]
    assert f"Run: aws iam add-client-id-to-open-id-connect-provider --open-id-connect-provider-arn {arn}" in report(
        repos=IMAGES
    )
    iam.delete_open_id_connect_provider(OpenIDConnectProviderArn=arn)
    iam.create_open_id_connect_provider(Url=url, ClientIDList=["other", "sts.amazonaws.com"])
    assert report(repos=IMAGES) == ""


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ""),
        ({"instance_types": ["g5.xlarge"], "efa": False}, ""),
        ({"instance_types": ["g5.xlarge"]}, "FAIL g5.xlarge has no EFA"),
        ({"instance_types": ["p4d.huge"]}, "FAIL p4d.huge is not offered in this region"),
        ({"instance_types": ["g5g.xlarge"], "efa": False}, "FAIL g5g.xlarge is not an x86_64 type"),
        (
            {"instance_types": ["g5.8xlarge"], "zone": "us-west-2d"},
            "FAIL g5.8xlarge is offered only in us-west-2a",
        ),
        ({"instance_types": ["trn1.32xlarge"]}, "warn pool a: the quota for trn1.32xlarge was not checked"),
    ],
)
def test_instance_types(client, change, expected):
    found = report(pools={"a": EFA | change})
    assert found.startswith(expected) if expected else found == ""


def test_a_network_of_one_s_own_limits_the_zones(client):
    ec2 = client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    a, d = (
        ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.0.{n}.0/24", AvailabilityZone=f"us-west-2{zone}")["Subnet"][
            "SubnetId"
        ]
        for n, zone in enumerate("ad")
    )
    pools = {"a": {"instance_types": ["g5.xlarge"], "max_nodes": 1}}
    assert report(pools=pools, network={"vpc": vpc, "subnets": [a]}) == ""
    assert "which the pool cannot use" in report(pools=pools, network={"vpc": vpc, "subnets": [d]})
    assert "has no subnet subnet-0" in report(pools=pools, network={"vpc": vpc, "subnets": [a, "subnet-0"]})


@pytest.mark.parametrize(
    ("quota", "change", "level"),
    [
        (480, {}, ""),
        (479, {}, "warn"),
        (192, {}, "warn"),
        (191, {}, "FAIL"),
        (191, {"instance_types": ["p4d.24xlarge", "g5.8xlarge"]}, "warn"),
        (96, {"capacity_block": "cr-0", "zone": "us-west-2a"}, ""),
    ],
)
def test_the_quota_is_held_against_the_largest_job_and_all_pools(client, monkeypatch, quota, change, level):
    from slipway.sandbox.aws.patches.vcpu_quotas import VCPUS

    monkeypatch.setitem(VCPUS, P_QUOTA, quota)
    repos = {"lib": {"tests": {"efa": {"image": "python:3.12", "run": "x", "pool": "a", "nodes": 2}}}}
    found = report(pools={"a": EFA | change, "b": EFA | {"max_nodes": 1}}, repos=repos)
    assert found[:4] == level
    assert (f"--quota-code {P_QUOTA} --desired-value 480 --region us-west-2" in found) == bool(level)


def test_a_call_that_aws_refuses_is_not_a_pass(client, monkeypatch):
    from slipway.sandbox.aws.patches.vcpu_quotas import VCPUS

    monkeypatch.delitem(VCPUS, P_QUOTA)
    assert "GetServiceQuota" in report(pools={"a": EFA})
