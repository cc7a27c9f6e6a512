"""One pool: its role, its security group, and a launch template for each layout in each zone."""

from __future__ import annotations  # Evaluating an annotation would load a module of the AWS SDK.

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from slipway.controller.config import STACK_TAG
from slipway.names import AwsNames, Types, runner_resource
from slipway.node.bundle import user_data
from slipway.node.config import Settings
from slipway.observe.hardware import Layout, Machine
from slipway.spec.runners import Pool
from slipway.spec.stack import Aws

from .. import iam
from ..component import Component
from . import node_policy
from .launch import Launchable, Option
from .network import ANYWHERE, Subnets

# EC2 resolves this at each launch, so nodes get AWS's patches, and a new release is not a change to the stack.
LATEST_AMI = "resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
METADATA_SERVICE = "http://169.254.169.254"


@dataclass(frozen=True, kw_only=True)
class NodePoolArgs:
    deployment: str
    where: Aws
    key: str
    pool: Pool
    machines: Sequence[Machine]
    subnets: Subnets
    pull_from: Sequence[pulumi.Input[str]]


class NodePool(Component):
    def __init__(self, name: str, args: NodePoolArgs, opts: pulumi.ResourceOptions) -> None:
        super().__init__(Types.POOL, name, opts)
        self._name, self._args, self._aws_names = name, args, AwsNames(args.deployment)
        self.role, self._profile = self._role()
        self.security_group = self._closed_security_group()
        self._placements = self._placement_groups({zone for machine in args.machines for zone in machine.zones})
        self.launchable = Launchable(self.role.arn, self._options())
        self.register_outputs({"role": self.role.arn})

    def _options(self) -> list[Option]:
        machines, parameters = self._args.machines, self._aws_names.node_parameters
        gpus = {machine.type.name: machine.type.nvidia_gpus for machine in machines}
        templates: dict[tuple[Layout, str], aws.ec2.LaunchTemplate] = {}
        options = []
        for machine in machines:
            settings = Settings(
                "/", METADATA_SERVICE, parameters, gpus, machine.layout.efas, ecr=bool(self._args.pull_from)
            )
            for zone in machine.zones:
                if (machine.layout, zone) not in templates:
                    templates[machine.layout, zone] = self._template(machine.layout, zone, user_data(settings))
                template = templates[machine.layout, zone]
                options.append(Option(machine.type.name, zone, template.id, template.latest_version))
        return options

    def _role(self) -> tuple[aws.iam.Role, aws.iam.InstanceProfile]:
        name = self._aws_names.node_role(self._args.key)
        role = aws.iam.Role(self._name, name=name, assume_role_policy=iam.trust_in_service("ec2"), opts=self._child())
        policy = iam.policy(*node_policy.statements(self._args.where, self._aws_names, self._args.pull_from))
        rights = aws.iam.RolePolicy(self._name, name="node", role=role.name, policy=policy, opts=self._child())
        return role, aws.iam.InstanceProfile(self._name, name=name, role=role.name, opts=self._child(rights))

    def _closed_security_group(self) -> aws.ec2.SecurityGroup:
        return aws.ec2.SecurityGroup(
            self._name,
            name=self._aws_names.security_group(self._args.key),
            description="Slipway nodes: reachable only from their own pool",
            vpc_id=self._args.subnets.vpc_id,
            ingress=[aws.ec2.SecurityGroupIngressArgs(protocol="-1", from_port=0, to_port=0, self=True)],
            egress=[
                aws.ec2.SecurityGroupEgressArgs(protocol="-1", from_port=0, to_port=0, cidr_blocks=[ANYWHERE]),
                # EFA traffic is not IP, so the rule above does not let it out.
                aws.ec2.SecurityGroupEgressArgs(protocol="-1", from_port=0, to_port=0, self=True),
            ],
            opts=self._child(),
        )

    def _placement_groups(self, zones: set[str]) -> dict[str, aws.ec2.PlacementGroup]:
        """Each zone has its own, since a cluster cannot span two. Reserved capacity has been placed already."""
        if not self._args.pool.efa or self._args.pool.reservation:
            return {}
        return {
            zone: aws.ec2.PlacementGroup(
                runner_resource(self._name, zone),
                name=self._aws_names.placement_group(self._args.key, zone),
                strategy="cluster",
                opts=self._child(),
            )
            for zone in sorted(zones)
        }

    def _template(self, layout: Layout, zone: str, script: str) -> aws.ec2.LaunchTemplate:
        pool, placement = self._args.pool, self._placements.get(zone)
        return aws.ec2.LaunchTemplate(
            runner_resource(self._name, zone, layout.name),
            name=self._aws_names.launch_template(self._args.key, zone, layout.name),
            tags={STACK_TAG: self._args.deployment},  # The controller may launch only from templates with this tag.
            update_default_version=True,
            image_id=pool.ami or LATEST_AMI,
            user_data=base64.b64encode(script.encode()).decode(),
            iam_instance_profile=aws.ec2.LaunchTemplateIamInstanceProfileArgs(arn=self._profile.arn),
            instance_initiated_shutdown_behavior="terminate",
            metadata_options=aws.ec2.LaunchTemplateMetadataOptionsArgs(
                http_endpoint="enabled", http_tokens="required", http_put_response_hop_limit=1
            ),
            block_device_mappings=[_root_disk(pool.disk_gb)],
            network_interfaces=self._interfaces(layout, zone),
            placement=aws.ec2.LaunchTemplatePlacementArgs(group_name=placement.name) if placement else None,
            capacity_reservation_specification=_targeting(pool.reservation) if pool.reservation else None,
            instance_market_options=(
                aws.ec2.LaunchTemplateInstanceMarketOptionsArgs(market_type="capacity-block")
                if pool.capacity_block
                else None
            ),
            opts=self._child(*self._args.subnets.way_out),
        )

    def _interfaces(self, layout: Layout, zone: str) -> list[aws.ec2.LaunchTemplateNetworkInterfaceArgs]:
        # EC2 refuses any word on a public address from a launch with several interfaces, and assigns none.
        public = str(self._args.subnets.public).lower() if len(layout.interfaces) == 1 else None
        return [
            aws.ec2.LaunchTemplateNetworkInterfaceArgs(
                network_card_index=interface.card,
                device_index=interface.device,
                interface_type=interface.kind,
                subnet_id=self._args.subnets.by_zone[zone],
                security_groups=[self.security_group.id],
                associate_public_ip_address=public,
                delete_on_termination="true",
            )
            for interface in layout.interfaces
        ]


def _root_disk(size_gb: int) -> aws.ec2.LaunchTemplateBlockDeviceMappingArgs:
    return aws.ec2.LaunchTemplateBlockDeviceMappingArgs(
        device_name="/dev/sda1",
        ebs=aws.ec2.LaunchTemplateBlockDeviceMappingEbsArgs(
            volume_size=size_gb,
            volume_type="gp3",
            # In MB/s. At gp3's default of 125, GPUs sit paid for while an image of many gigabytes unpacks.
            throughput=500,
            encrypted="true",
            delete_on_termination="true",
        ),
    )


def _targeting(reservation: str) -> aws.ec2.LaunchTemplateCapacityReservationSpecificationArgs:
    return aws.ec2.LaunchTemplateCapacityReservationSpecificationArgs(
        capacity_reservation_target=aws.ec2.LaunchTemplateCapacityReservationSpecificationCapacityReservationTargetArgs(
            capacity_reservation_id=reservation
        )
    )
