"""An AWS account that answers what `observe_pools` asks, in place of a boto3 session."""

from types import SimpleNamespace

from tests.components.engine import ACCOUNT

# Network cards, EFAs and zones. The first two are as DescribeInstanceTypes gives them.
TYPES = {
    "g5.12xlarge": (1, 1, "abcd"),
    "g6.xlarge": (1, 0, "bc"),
    "g6.12xlarge": (1, 1, "abcd"),
    "g6e.24xlarge": (2, 2, "a"),
    "p4d.24xlarge": (4, 4, "abcd"),
    "p5.48xlarge": (32, 32, "bc"),
    "p6-b300.48xlarge": (17, 16, "c"),
    "g5g.xlarge": (1, 0, "a"),
}
SUBNETS = {
    "subnet-a": ("vpc-1", "a"),
    "subnet-b": ("vpc-1", "b"),
    "subnet-bb": ("vpc-1", "b"),
    "subnet-f": ("vpc-2", "c"),
}


class Session:
    """It is also its own client of every service."""

    exceptions = SimpleNamespace(ResourceNotFoundException=LookupError)

    def client(self, service, **options):
        return self

    def get_caller_identity(self):
        return {"Account": ACCOUNT, "Arn": f"arn:aws:iam::{ACCOUNT}:user/admin"}

    def describe_table(self, **request):
        raise LookupError(request["TableName"])

    def describe_availability_zones(self):
        zones = ("us-west-2-lax-1a", "us-west-2a", "us-west-2b", "us-west-2c", "us-west-2d")
        return {"AvailabilityZones": [{"ZoneName": zone} for zone in zones]}

    def describe_subnets(self, **request):
        found = [
            {"SubnetId": subnet, "AvailabilityZone": f"us-west-2{letter}"}
            for subnet, (vpc, letter) in SUBNETS.items()
            if vpc in request["Filters"][0]["Values"]
        ]
        return {"Subnets": found}

    def get_paginator(self, operation):
        return SimpleNamespace(paginate=lambda **request: [getattr(self, operation)(**request)])

    def describe_instance_type_offerings(self, **request):
        [name] = request["Filters"][0]["Values"]
        letters = TYPES[name][2] if name in TYPES else ""
        return {"InstanceTypeOfferings": [{"Location": f"us-west-2{letter}"} for letter in letters]}

    def describe_instance_types(self, **request):
        [name] = request["InstanceTypes"]
        cards, efas, _ = TYPES[name]
        facts = {
            "ProcessorInfo": {"SupportedArchitectures": ["arm64" if name.startswith("g5g") else "x86_64"]},
            "VCpuInfo": {"DefaultVCpus": 4},
            "GpuInfo": {"Gpus": [{"Manufacturer": "NVIDIA", "Count": 1}]},
            "NetworkInfo": {"MaximumNetworkCards": cards, "EfaInfo": {"MaximumEfaInterfaces": efas}},
        }
        return {"InstanceTypes": [facts]}
