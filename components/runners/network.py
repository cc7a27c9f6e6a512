"""Where nodes run, and the VPC that is built for them unless the user brings one."""

from __future__ import annotations  # Evaluating an annotation would load a module of the AWS SDK.

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from slipway.names import AwsNames, Types, network_resource

from ..component import Component

ANYWHERE = "0.0.0.0/0"


@dataclass(frozen=True)
class Subnets:
    vpc_id: pulumi.Input[str]
    by_zone: Mapping[str, pulumi.Input[str]]
    public_by_zone: Mapping[str, pulumi.Input[str]]
    """The subnets in which a node reaches the internet by a public address of its own, not through NAT."""
    way_out: Sequence[pulumi.Resource] = ()
    """What must exist for as long as there are nodes."""


@dataclass(frozen=True, kw_only=True)
class NetworkArgs:
    deployment: str
    region: str
    zones: Iterable[str]
    public_zones: Iterable[str]
    """The zones of the nodes that can have a public address."""
    nat_zone: str | None
    """The zone of the NAT gateway, if nodes need one. It is the one part that costs money when idle."""


class Network(Component):
    """A VPC with a subnet in each zone, and a route from them to the internet."""

    def __init__(self, name: str, args: NetworkArgs, opts: pulumi.ResourceOptions) -> None:
        super().__init__(Types.NETWORK, name, opts)
        aws_names, child = AwsNames(args.deployment), self._child()
        self._name, self._tags = name, {"Name": aws_names.prefix}

        vpc = aws.ec2.Vpc(name, cidr_block="10.64.0.0/16", enable_dns_hostnames=True, tags=self._tags, opts=child)
        gateway = aws.ec2.InternetGateway(name, vpc_id=vpc.id, tags=self._tags, opts=child)
        direct = self._direct_route_table(vpc, gateway) if args.nat_zone else None
        nat = self._nat(vpc, direct, args.nat_zone) if direct and args.nat_zone else None
        # Each zone's first subnet uses the VPC's main route table, so it needs no association.
        route = aws.ec2.Route(
            name,
            route_table_id=vpc.main_route_table_id,
            destination_cidr_block=ANYWHERE,
            gateway_id=None if nat else gateway.id,
            nat_gateway_id=nat.id if nat else None,
            opts=child,
        )
        if nat:
            # ECR serves layers from S3. This free endpoint keeps them off the NAT gateway's bill.
            aws.ec2.VpcEndpoint(
                network_resource(name, "s3"),
                vpc_id=vpc.id,
                service_name=f"com.amazonaws.{args.region}.s3",
                route_table_ids=[vpc.main_route_table_id],
                tags=self._tags,
                opts=child,
            )
        by_zone = {
            zone: aws.ec2.Subnet(
                network_resource(name, zone),
                vpc_id=vpc.id,
                availability_zone=zone,
                cidr_block=f"10.64.{8 * _zone_number(zone)}.0/21",
                tags={"Name": aws_names.subnet(zone)},
                opts=child,
            ).id
            for zone in sorted(args.zones)
        }
        self.subnets = Subnets(vpc.id, by_zone, by_zone, way_out=[route])
        if direct:
            # NAT is billed by the gigabyte, so only the nodes that must use it do.
            public = {zone: self._public_subnet(vpc, direct, zone, aws_names) for zone in sorted(args.public_zones)}
            public_ids = {zone: routed.subnet_id.apply(str) for zone, routed in public.items()}
            self.subnets = Subnets(vpc.id, by_zone, public_ids, way_out=[route])
        self.register_outputs({"vpc": vpc.id})

    def _direct_route_table(self, vpc: aws.ec2.Vpc, gateway: aws.ec2.InternetGateway) -> aws.ec2.RouteTable:
        return aws.ec2.RouteTable(
            network_resource(self._name, "nat"),
            vpc_id=vpc.id,
            routes=[aws.ec2.RouteTableRouteArgs(cidr_block=ANYWHERE, gateway_id=gateway.id)],
            tags=self._tags,
            opts=self._child(),
        )

    def _public_subnet(
        self, vpc: aws.ec2.Vpc, direct: aws.ec2.RouteTable, zone: str, aws_names: AwsNames
    ) -> aws.ec2.RouteTableAssociation:
        name = network_resource(self._name, f"{zone}-public")
        subnet = aws.ec2.Subnet(
            name,
            vpc_id=vpc.id,
            availability_zone=zone,
            cidr_block=f"10.64.{208 + 2 * _zone_number(zone)}.0/23",
            tags={"Name": aws_names.subnet(f"{zone}.public")},
            opts=self._child(),
        )
        return aws.ec2.RouteTableAssociation(name, subnet_id=subnet.id, route_table_id=direct.id, opts=self._child())

    def _nat(self, vpc: aws.ec2.Vpc, direct: aws.ec2.RouteTable, zone: str) -> aws.ec2.NatGateway:
        name, tags, child = network_resource(self._name, "nat"), self._tags, self._child()
        subnet = aws.ec2.Subnet(
            name,
            vpc_id=vpc.id,
            availability_zone=zone,
            cidr_block="10.64.255.0/28",
            tags=tags,
            opts=self._child(delete_before_replace=True),
        )
        routed = aws.ec2.RouteTableAssociation(name, subnet_id=subnet.id, route_table_id=direct.id, opts=child)
        address = aws.ec2.Eip(name, domain="vpc", tags=tags, opts=child)
        return aws.ec2.NatGateway(
            name,
            subnet_id=subnet.id,
            allocation_id=address.allocation_id,
            tags=tags,
            opts=self._child(routed),
        )


def _zone_number(zone: str) -> int:
    """Return 0 for zone a. A subnet's range follows from this, so adding or dropping a zone moves no other."""
    return ord(zone[-1]) - ord("a")
