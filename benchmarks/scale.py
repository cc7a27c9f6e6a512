"""How the cost of a stack grows with its repos.

python benchmarks/scale.py [--small 20 200] [--full 20] [--runs 1]

Each size gets a new sandbox, with the relay in place of Pulumi's official plugins. Every preview and plan must find no
change.
- Latency is added only to the GitHub stand-in's requests, and those that are sent together wait together.
- Seconds are wall-clock time, with Python's bytecode cached. Updates are not timed, since the sandbox drops the
  provider's pause of a second after each write.
- CPU seconds and memory are those of the command and its descendants with no latency, sampled at least four times a
  second. They leave out the stand-in.
- The stand-in counts the requests, which include the program's own look at each repo. The busiest minute is that of the
  run with latency.
- Checkpoints are counted from the copies that the file backend retains, without its backups and history. The repos are
  alike, so real ones compress less. Pulumi also copies the state before each write, so a versioned bucket holds twice
  as much.
- OpenTofu's configuration and state are generated from Pulumi's state, with one `github_repository_file` for each
  managed file, and without the tools repo. The blocks hold literal values, so it has no templates to render and no
  order to keep.
- OpenTofu has its default parallelism. On both sides the provider has its default settings, under which it sends one
  request at a time. `parallel_requests` is not measured.
- OpenTofu uses provider 5.45, which reads a file in three requests where 6.13 takes two. That version lacks
  `WorkflowRepositoryPermissions`, so it reads each repo's Actions permissions instead. It ignores the `update` rule,
  and reads an environment's tag limits as branch limits.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import yaml
from cost import CHECKPOINTS, NO_CHECKPOINTS, Cost, measure, most_in_a_minute
from opentofu import write_project

from slipway.observe.state import FILES
from slipway.sandbox.sandbox import Sandbox
from slipway.sandbox.toolchain import tool

CHECKOUT = Path(__file__).resolve().parents[1]

LATENCY_MS = 100
UP = ("pulumi", "up", "--yes", "--skip-preview", "--non-interactive")
PREVIEW = ("pulumi", "preview", "--expect-no-changes", "--non-interactive")
REFRESH, PLAN = "preview --refresh", "tofu plan"
UPDATES = ("one leg changed", "one repo added")
MOST_NEW_REPOS = 35
"""GitHub lets an App add no more in an hour. A larger first apply only builds the stack, and writes no checkpoints."""

Results = dict[tuple[str, int], dict[str, Cost]]
"""The cost of each step, by the kind of repo and how many there are."""


def small_repo() -> dict[str, Any]:
    return {"visibility": "public", "teams": {"ml-eng": "push"}, "grants": {}}


def full_repo() -> dict[str, Any]:
    """The example's repo, without AWS. Secrets make up for the variables that name its roles and registries."""
    repo: dict[str, Any] = yaml.safe_load((CHECKOUT / "stacks/base.yaml").read_text())["repos"]["trainer"]
    return repo | {"grants": {"runners": True, "secrets": [f"KEY_{n}" for n in range(5)]}}


REPOS = {"small": small_repo, "full": full_repo}


def stack_of(kind: str, repos: int, command: str) -> dict[str, Any]:
    """The first repo holds its one leg in the stack, since under `grants` changing a leg takes no update."""
    entries = [REPOS[kind]() for _ in range(repos)]
    del entries[0]["grants"]
    entries[0]["tests"] = {"unit": {"image": "python:3.12", "when": ["pr"], "run": command}}
    return {
        "github": {"owner": "acme", "deploy_app": 123456},
        "production": True,
        "staging": {"registry": "dockerhub", "name": "acme/ci-staging"},
        "repos": {f"lib-{number:03}": entry for number, entry in enumerate(entries)},
    }


def write_stack(project: Path, stack: dict[str, Any]) -> None:
    (project / "stacks").mkdir(parents=True, exist_ok=True)
    (project / "stacks" / "sandbox.yaml").write_text(yaml.safe_dump(stack))


@contextmanager
def sandbox_of(stack: dict[str, Any]) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder, "project"))
        write_stack(box.project, stack)
        for name in ("Pulumi.yaml", "__main__.py"):
            shutil.copy(CHECKOUT / name, box.project)
        try:
            box.start()
            box.seed()
            yield box
        finally:
            box.stop()


def run(kind: str, repos: int, runs: int) -> dict[str, Cost]:
    costs: dict[str, Cost] = {}

    def step(name: str, *argv: str | Path, times: int = 1, env: Mapping[str, str] | None = None) -> None:
        taken = [measure(box, *argv, env=env) for _ in range(times)]
        median = statistics.median_low(cost.seconds for cost in taken)
        costs[name] = next(cost for cost in taken if cost.seconds == median)
        seconds = ", ".join(f"{cost.seconds:.1f}" for cost in taken)
        print(f"{repos} {kind} repos, {name}: {seconds} s, load {os.getloadavg()[0]:.1f}", file=sys.stderr, flush=True)

    with sandbox_of(stack_of(kind, repos, "pytest")) as box:
        folder = box.project.parent
        step("first apply", *UP, env=CHECKPOINTS if repos <= MOST_NEW_REPOS else NO_CHECKPOINTS)
        if runs:
            step("state", "pulumi", "stack", "export", "--show-secrets")
            tofu = (tool("tofu"), f"-chdir={folder}")
            plugins = write_project(folder, resources_in(costs))
            box.run(*tofu, "init", f"-plugin-dir={plugins}")

            for milliseconds in (LATENCY_MS, 0):
                box.github.set_latency(milliseconds / 1000)
                step(at(milliseconds, PLAN), *tofu, "plan", "-detailed-exitcode", "-no-color", times=runs)
                step(at(milliseconds, REFRESH), *PREVIEW, "--refresh", times=runs)
                step(at(milliseconds, "preview"), *PREVIEW, times=runs)
            step("check", "slipway", "check", times=3)
            step("render", "slipway", "render", "--stack", "sandbox", "--out", folder / "rendered", times=runs)

        for name, count in zip(UPDATES, (repos, repos + 1), strict=True):
            write_stack(box.project, stack_of(kind, count, "pytest -x"))
            box.seed()
            step(name, *UP, env=CHECKPOINTS)
    return costs


def at(milliseconds: int, name: str) -> str:
    return f"{name}, {milliseconds} ms" if milliseconds else name


def resources_in(costs: dict[str, Cost]) -> list[dict[str, Any]]:
    return list(json.loads(costs["state"].output)["deployment"]["resources"])


def managed_files(costs: dict[str, Cost]) -> int:
    return sum(len(resource["inputs"]["files"]) for resource in resources_in(costs) if resource["type"] == FILES)


def print_heading(results: Results, title: str) -> None:
    print(f"\n| {title} | {' | '.join(f'{repos} {kind}' for kind, repos in results)} |")
    print(f"|---|{'--:|' * len(results)}")


def print_row(results: Results, title: str, value: Callable[[dict[str, Cost]], float | None], digits: int = 0) -> None:
    values = [value(costs) for costs in results.values()]
    print(f"| {title} | {' | '.join('' if each is None else f'{each:,.{digits}f}' for each in values)} |")


def print_costs(results: Results) -> None:
    table, row = partial(print_heading, results), partial(print_row, results)
    print(f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB")
    for ms in (LATENCY_MS, 0):
        table(f"Seconds, with {ms} ms added")
        for name in ("preview", REFRESH, PLAN):
            row(f"`{name}`", lambda costs, ms=ms, name=name: costs[at(ms, name)].seconds, digits=1)
        refresh, plan = at(ms, REFRESH), at(ms, PLAN)
        row(f"`{REFRESH}` over `{PLAN}`", lambda costs, a=refresh, b=plan: costs[a].seconds / costs[b].seconds, 2)
    for name in ("check", "render"):
        row(f"`slipway {name}`", lambda costs, name=name: costs[name].seconds, digits=1)

    table("Size, CPU and memory")
    row("managed files", managed_files)
    row("other GitHub resources", lambda costs: sum(r["type"].startswith("github:") for r in resources_in(costs)))
    for name in (REFRESH, PLAN):
        row(f"`{name}`, CPU seconds", lambda costs, name=name: costs[name].cpu_seconds, digits=1)
        row(f"`{name}`, peak MB", lambda costs, name=name: costs[name].megabytes)

    table("Requests")
    for name in ("preview", REFRESH, PLAN):
        row(f"`{name}`", lambda costs, name=name: len(costs[name].requests))
    slow = at(LATENCY_MS, REFRESH)
    row(f"`{REFRESH}`, most in a minute", lambda costs: most_in_a_minute(costs[slow].requests))
    row("the same, to one endpoint", lambda costs: max(map(most_in_a_minute, costs[slow].by_endpoint)))
    for name in ("first apply", *UPDATES):
        row(name, lambda costs, name=name: len(costs[name].requests))
        row("writes among them", lambda costs, name=name: len(costs[name].writes))


def print_state(results: Results) -> None:
    print_heading(results, "State")
    row = partial(print_row, results)
    before, after = UPDATES
    row("size, MB", lambda costs: costs[before].checkpoints[-1].size / 1e6, digits=1)
    row("compressed, MB", lambda costs: costs[before].checkpoints[-1].compressed / 1e6, digits=2)
    row(
        "one more repo, KB",
        lambda costs: (costs[after].checkpoints[-1].size - costs[before].checkpoints[-1].size) / 1e3,
    )
    for name in ("first apply", *UPDATES):
        row(f"{name}: checkpoints", lambda costs, name=name: len(costs[name].checkpoints) or None)
        row(f"{name}: MB written", lambda costs, name=name: costs[name].bytes_written / 1e6 or None, digits=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, nargs="*", default=[20, 200], help="sizes of stacks of small repos")
    parser.add_argument("--full", type=int, nargs="*", default=[20], help="sizes of stacks of full repos")
    parser.add_argument("--runs", type=int, default=1, help="how often to time each preview. 0 counts only the state")
    arguments = parser.parse_args()
    sizes = [(kind, repos) for kind in REPOS for repos in sorted(set(getattr(arguments, kind)))]
    if not sizes or min(repos for _, repos in sizes) < 1 or arguments.runs < 0:
        parser.error("give at least one size, no size below 1, and no number of runs below 0")
    results = {size: run(*size, arguments.runs) for size in sizes}
    if arguments.runs:
        print_costs(results)
    print_state(results)


if __name__ == "__main__":
    main()
