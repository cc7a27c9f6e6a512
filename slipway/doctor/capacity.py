"""Whether the pools can launch: instance types by zone, EFA, and vCPU quotas."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from slipway.observe.aws import Account
from slipway.observe.hardware import observe_hardware
from slipway.observe.report import Report
from slipway.spec import Stack
from slipway.spec.image_names import DOCKER_HUB, locate
from slipway.spec.image_registries import allowed_registries

from .finding import Finding, Result, failure, ok, warning

# By the letters that start an instance type: the code and name of its quota of running On-Demand vCPUs.
_QUOTAS = {
    "p": ("L-417A185B", "P"),
    **dict.fromkeys(("g", "gr", "vt"), ("L-DB2E81BA", "G and VT")),
    **dict.fromkeys(("a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z"), ("L-1216C47A", "Standard")),
}
_SPOT_QUOTAS = {"P": "L-7212CCBC", "G and VT": "L-3819A6DF", "Standard": "L-34B43A08"}


def check_pools(stack: Stack, account: Account) -> Iterator[Result]:
    assert stack.runners
    report = Report(path=("runners",))
    hardware = observe_hardware(account.client("ec2"), account.aws.region, stack.pools, stack.runners.network, report)
    yield from report.problems
    vcpus = {}
    for name, machines in hardware.machines.items():
        for machine in machines:
            vcpus[machine.type.name] = machine.type.vcpus
            efa = " with EFA" if machine.layout.efas else ""
            yield ok(f"pool {name}: {machine.type.name} is offered{efa} in {', '.join(machine.zones)}")
        is_behind_nat = any(machine.layout.needs_nat for machine in machines)
        if is_behind_nat and not stack.runners.dockerhub_username and _pulls_from_docker_hub(stack, name):
            text = (
                f"pool {name} can pull from Docker Hub through NAT: anonymously, from one address, and by the gigabyte"
            )
            yield warning(text, "Set runners.dockerhub_username, which mirrors Docker Hub in ECR")
    if vcpus:
        yield from _check_quotas(stack, account.client("service-quotas"), vcpus)


def _pulls_from_docker_hub(stack: Stack, pool: str) -> bool:
    """Of the legs on a repo's own images, those of pull requests run on what was published."""
    if any(repo.grants and pool in repo.grants.pools for repo in stack.repos.values()):
        return True  # A library's own legs may name any image.
    return any(
        locate(leg.image)[0].startswith(f"{DOCKER_HUB}/")
        if leg.outside
        else "pr" in leg.when and "dockerhub" in allowed_registries(stack, key)
        for key, repo in stack.repos.items()
        for leg in repo.all_legs.values()
        if leg.pool == pool
    )


def _check_quotas(stack: Stack, quotas: Any, vcpus: Mapping[str, int]) -> Iterator[Finding]:
    @cache
    def limit(code: str) -> int:
        return int(quotas.get_service_quota(ServiceCode="ec2", QuotaCode=code)["Quota"]["Value"])

    full_size: Counter[tuple[str, str]] = Counter()
    on_spot: Counter[tuple[str, str]] = Counter()
    stuck: set[tuple[str, str]] = set()
    for name, pool in stack.pools.items():
        # Reserved capacity was counted against a quota when it was reserved.
        types = [] if pool.reservation else [t for t in pool.instance_types if t in vcpus]
        quota_of = {t: quota for t in types if (quota := _QUOTAS.get(re.split(r"[\d-]", t)[0]))}
        if unknown := [t for t in types if t not in quota_of]:
            yield warning(f"pool {name}: the quota for {', '.join(unknown)} was not checked", "See Service Quotas")
        largest: Counter[tuple[str, str]] = Counter()
        for instance_type, quota in quota_of.items():
            largest[quota] = max(largest[quota], vcpus[instance_type] * pool.max_nodes)
        full_size += largest
        if pool.spot:
            on_spot += largest
        limits = (repo.pool_limits.get(name) for repo in stack.repos.values())
        nodes = max((most.nodes for most in limits if most), default=1)
        if not unknown and all(vcpus[t] * nodes > limit(code) for t, (code, _) in quota_of.items()):
            stuck.update(quota_of.values())
    for (code, family), wanted in full_size.items():
        text = f"the quota for On-Demand {family} instances is {limit(code)} vCPUs, and the pools can use {wanted}"
        fix = _increase(quotas, code, wanted)
        if (code, family) in stuck:
            yield failure(f"{text}. A pool's largest job could never start", fix)
        else:
            yield warning(f"{text}. Jobs would wait for each other", fix) if limit(code) < wanted else ok(text)
    yield from _check_spot_quotas(quotas, on_spot, limit)


def _check_spot_quotas(quotas: Any, vcpus: Counter[tuple[str, str]], limit: Callable[[str], int]) -> Iterator[Finding]:
    for (_, family), wanted in vcpus.items():
        code = _SPOT_QUOTAS[family]
        text = f"the quota for Spot {family} instances is {limit(code)} vCPUs, and the pools can use {wanted}"
        if limit(code) < wanted:
            yield warning(f"{text}. The rest would be on-demand", _increase(quotas, code, wanted))
        else:
            yield ok(text)


def _increase(quotas: Any, code: str, wanted: int) -> str:
    request = f"request-service-quota-increase --service-code ec2 --quota-code {code} --desired-value {wanted}"
    return f"Run: aws service-quotas {request} --region {quotas.meta.region_name}"
