"""EC2's quotas of On-Demand and Spot vCPUs. The sandbox is an account whose increases have been granted."""

from typing import Any

from moto.servicequotas.models import ServiceQuotasBackend

from ..patching import Function, replaces

VCPUS = dict.fromkeys(("L-DB2E81BA", "L-417A185B", "L-1216C47A", "L-3819A6DF", "L-7212CCBC", "L-34B43A08"), 4096)


def apply() -> None:
    @replaces(ServiceQuotasBackend, "get_service_quota")
    def get_service_quota(original: Function, self: ServiceQuotasBackend, service_code: str, quota_code: str) -> Any:
        if service_code != "ec2" or quota_code not in VCPUS:
            return original(self, service_code, quota_code)
        return {"ServiceCode": "ec2", "QuotaCode": quota_code, "Value": float(VCPUS[quota_code]), "Adjustable": True}
