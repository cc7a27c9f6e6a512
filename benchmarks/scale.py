"""How the cost of a stack grows with its repos. docs/benchmarks/scale.md has the method.

python benchmarks/scale.py [--small 20 200] [--full 20 50] [--runs 1]
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psutil
import yaml
from cost import Cost, measure
from opentofu import write_project

from slipway.observe.state import FILES
from slipway.sandbox.sandbox import Sandbox
from slipway.sandbox.toolchain import tool

CHECKOUT = Path(__file__).resolve().parents[1]

# Pulumi's file backend rewrites the whole state twice for each resource. No update is timed, so they skip that.
NO_CHECKPOINTS = {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}
REFRESH, PLAN = "preview --refresh", "tofu plan"

Results = dict[tuple[str, int], dict[str, Cost]]
"""The cost of each step, by the kind of repo and how many there are."""


def small_repo(command: str) -> dict[str, Any]:
    unit = {"image": "python:3.12", "when": ["pr"], "run": command}
    return {"visibility": "public", "teams": {"ml-eng": "push"}, "tests": {"unit": unit}}


def full_repo(command: str) -> dict[str, Any]:
    """The example's repo, without AWS. Secrets make up for the variables that name its roles and registries."""
    repo: dict[str, Any] = yaml.safe_load((CHECKOUT / "stacks/base.yaml").read_text())["repos"]["trainer"]
    del repo["grants"]
    repo |= yaml.safe_load((CHECKOUT / "examples/trainer/.github/slipway.yaml").read_text())
    for leg in repo["tests"].values():
        if leg.pop("pool", None):
            leg.pop("nodes", None)
            leg["runner"] = ["self-hosted", "gpu"]
    repo["tests"]["smoke"] = small_repo(command)["tests"]["unit"] | {"secrets": [f"KEY_{n}" for n in range(5)]}
    return repo


REPOS = {"small": small_repo, "full": full_repo}


def write_stack(project: Path, kind: str, repos: int, first_command: str) -> None:
    stack = {
        "github": {"owner": "acme", "deploy_app": 123456},
        "production": True,
        "staging": {"registry": "dockerhub", "name": "acme/ci-staging"},
        "repos": {f"lib-{number:03}": REPOS[kind]("pytest" if number else first_command) for number in range(repos)},
    }
    (project / "stacks" / "sandbox.yaml").write_text(yaml.safe_dump(stack))


def run(kind: str, repos: int, runs: int) -> dict[str, Cost]:
    costs: dict[str, Cost] = {}

    def step(name: str, *argv: str | Path, times: int = 1, env: Mapping[str, str] | None = None) -> None:
        taken = [measure(box, *argv, env=env) for _ in range(times)]
        median = statistics.median_low(cost.seconds for cost in taken)
        costs[name] = next(cost for cost in taken if cost.seconds == median)
        print(f"{repos} {kind} repos, {name}: {median:.1f} s", file=sys.stderr, flush=True)

    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder, "project"))
        (box.project / "stacks").mkdir(parents=True)
        for name in ("Pulumi.yaml", "__main__.py"):
            shutil.copy(CHECKOUT / name, box.project)
        write_stack(box.project, kind, repos, "pytest")
        up = ("pulumi", "up", "--yes", "--skip-preview", "--non-interactive")
        preview = ("pulumi", "preview", "--expect-no-changes", "--non-interactive")
        try:
            box.start()
            box.seed()
            step("check", "slipway", "check", times=3)
            step("imports", "slipway", "check", env={"PYTHONPROFILEIMPORTTIME": "1"})
            step("render", "slipway", "render", "--stack", "sandbox", "--out", Path(folder, "rendered"), times=runs)
            step("first apply", *up, env=NO_CHECKPOINTS)
            step("preview", *preview, times=runs)
            step(REFRESH, *preview, "--refresh", times=runs)

            step("state", "pulumi", "stack", "export", "--show-secrets")
            tofu = (tool("tofu"), f"-chdir={folder}")
            plugins = write_project(Path(folder), resources_in(costs))
            box.run(*tofu, "init", f"-plugin-dir={plugins}")
            step(PLAN, *tofu, "plan", "-detailed-exitcode", "-no-color", times=runs)

            write_stack(box.project, kind, repos, "pytest -x")
            step("one leg changed", *up, env=NO_CHECKPOINTS)
        finally:
            box.stop()
    return costs


def resources_in(costs: dict[str, Cost]) -> list[dict[str, Any]]:
    return list(json.loads(costs["state"].output)["deployment"]["resources"])


def branches_in(costs: dict[str, Cost]) -> list[dict[str, Any]]:
    return [resource["outputs"] for resource in resources_in(costs) if resource["type"] == FILES]


def print_costs(results: Results) -> None:
    def row(title: str, value: Callable[[dict[str, Cost]], float], digits: int = 0) -> None:
        print(f"| {title} | {' | '.join(f'{value(costs):,.{digits}f}' for costs in results.values())} |")

    print(f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB\n")
    print(f"| | {' | '.join(f'{repos} {kind}' for kind, repos in results)} |\n|---|{'--:|' * len(results)}")
    row("managed files", lambda costs: sum(len(branch["files"]) for branch in branches_in(costs)))
    row("other GitHub resources", lambda costs: sum(r["type"].startswith("github:") for r in resources_in(costs)))
    for name in ("check", "render", "preview", REFRESH, PLAN):
        row(f"`{name}`, seconds", lambda costs, name=name: costs[name].seconds, digits=1)
    for name in (REFRESH, PLAN):
        row(f"`{name}`, CPU seconds", lambda costs, name=name: costs[name].cpu_seconds, digits=1)
        row(f"`{name}`, peak MB", lambda costs, name=name: costs[name].megabytes)
    for name in ("preview", REFRESH, PLAN, "first apply", "one leg changed"):
        row(f"{name}: requests", lambda costs, name=name: len(costs[name].requests))
    for name in ("first apply", "one leg changed"):
        row(f"{name}: writes among them", lambda costs, name=name: len(costs[name].writes))


def aims(results: Results) -> Iterator[tuple[str, str, bool]]:
    """Yield each aim that these sizes can judge, what was measured, and whether that meets it."""
    for (kind, repos), costs in results.items():
        if allowed := {20: 1.3, 200: 1.0}.get(repos):
            ratio = costs[REFRESH].seconds / costs[PLAN].seconds
            aim = f"`{REFRESH}` of {repos} {kind} repos takes at most {allowed} times OpenTofu's plan"
            yield aim, f"{ratio:.2f} times", ratio <= allowed
        if (kind, repos) == ("full", 50):
            requests = len(costs[REFRESH].requests)
            yield "50 full repos refresh within 5,000 requests", f"{requests:,}", requests <= 5000
        if (kind, repos) == ("small", 200):
            yield (
                "`check` of 200 small repos takes under 2 s",
                f"{costs['check'].seconds:.2f} s",
                costs["check"].seconds < 2,
            )
    if {("small", 20), ("small", 200)} <= results.keys():
        timed = ("check", "render", "preview", REFRESH)
        growth = max(results["small", 200][name].seconds / results["small", 20][name].seconds for name in timed)
        yield "ten times the repos take at most 11 times as long", f"{growth:.1f} times", growth <= 11

    reads = max(reads_for_a_branch(costs) for costs in results.values())
    yield "a refresh reads a branch's files in at most 3 requests", f"{reads:g}", reads <= 3
    imported = [
        line.split("|")[-1].strip() for costs in results.values() for line in costs["imports"].output.split("\n")
    ]
    has_sdk = any(module.startswith("pulumi") for module in imported)
    yield "`check` imports no provider SDK", "one" if has_sdk else "none", not has_sdk


def reads_for_a_branch(costs: dict[str, Cost]) -> float:
    """Count the requests that can read a file, and that a preview makes only when it refreshes."""

    def count(name: str) -> int:
        parts = ("/branches/", "/git/trees/", "/git/blobs/", "/compare/", "/contents/", "/commits")
        return sum(any(part in request.path for part in parts) for request in costs[name].requests)

    return (count(REFRESH) - count("preview")) / len(branches_in(costs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, nargs="*", default=[20, 200], help="sizes of stacks of small repos")
    parser.add_argument("--full", type=int, nargs="*", default=[20, 50], help="sizes of stacks of full repos")
    parser.add_argument("--runs", type=int, default=1, help="how often to time each preview and plan")
    arguments = parser.parse_args()
    sizes = [(kind, repos) for kind in REPOS for repos in sorted(set(getattr(arguments, kind)))]
    if not sizes or min(repos for _, repos in sizes) < 1:
        parser.error("give at least one size, and none below 1")
    results = {size: run(*size, arguments.runs) for size in sizes}
    print_costs(results)
    print("\n| Aim | Measured | Verdict |\n|---|---|---|")
    for aim, measured, met in aims(results):
        print(f"| {aim} | {measured} | {'met' if met else '**missed**'} |")


if __name__ == "__main__":
    main()
