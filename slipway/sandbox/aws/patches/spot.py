"""Spot prices, which are made up as 40% of the price list's, and a way for a test to interrupt an instance."""

from typing import Any

from moto.core.responses import ActionResult
from moto.ec2.models.instances import Instance, StateReason
from moto.ec2.responses.spot_instances import SpotInstances

from ..patching import Function, replaces
from .price_list import hourly_usd

INTERRUPT_TAG = "sandbox:interrupt"
"""Terminating a spot instance that has this tag looks as if EC2 had taken it back."""


def _price_history(_original: Function, self: SpotInstances) -> ActionResult:
    common = {"AvailabilityZone": self._get_param("AvailabilityZone"), "Timestamp": "2020-01-01T00:00:00Z"}
    history = [
        {**common, "InstanceType": name, "SpotPrice": f"{0.4 * price:.6f}"}
        for name in self._get_param("InstanceTypes", [])
        if (price := hourly_usd(name))
    ]
    return ActionResult({"SpotPriceHistory": history})


def _terminate(original: Function, self: Instance) -> Any:
    previous = original(self)
    if self.lifecycle == "spot" and any(tag["key"] == INTERRUPT_TAG for tag in self.get_tags()):
        code = "Server.SpotInstanceTermination"
        self.state_reason = StateReason(f"{code}: Spot instance termination", code)
    return previous


def apply() -> None:
    replaces(SpotInstances, "describe_spot_price_history")(_price_history)
    replaces(Instance, "terminate")(_terminate)
