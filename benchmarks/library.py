"""What one library costs: its managed lines, its share of the state, and the wait for `slipway legs`.

python benchmarks/library.py [--runs 21]

Files and lines are those of one branch. `slipway legs` is the installed command, in a checkout of the example whose
change makes it plan every pull request pipeline. From 3.238 Pulumi does not indent its state, so the sizes fall.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cost import CHECKPOINTS, measure
from scale import CHECKOUT, UP, sandbox_of, stack_of, write_stack

from slipway.sandbox import example
from slipway.spec import Stack, library, load_stack
from slipway.workflows import files_of

TEAMS = {"teams": {"ml-eng": "push", "infra": "admin"}}
ONE_LEG = {"tests": {"unit": {"python": "3.12", "run": "pytest"}}}
RELEASED = TEAMS | {"protect": ["dev"], "release": {"pypi": "token"}}
REPOS: dict[str, dict[str, Any]] = {
    "one leg, under `grants`": TEAMS | {"grants": {}},
    "one leg, under `tests`": TEAMS | ONE_LEG,
    "two branches and a release, under `grants`": RELEASED | {"grants": {}},
    "two branches and a release, under `tests`": RELEASED | ONE_LEG,
}


def print_sizes(example_stack: Stack) -> None:
    """Add the repos to a stack one by one, and see by how much its state grows."""

    def row(title: str, files: dict[str, str], state: str = " | |") -> None:
        print(f"| {title} | {len(files)} | {sum(len(text.splitlines()) for text in files.values()):,} | {state} |")

    print("| Repo | Managed files | Managed lines | State, KB | Compressed | Adding it writes, KB |")
    print(f"|---|{'--:|' * 5}")
    stack = stack_of("small", 1, "pytest")
    with sandbox_of(stack) as box:
        before = measure(box, *UP, env=CHECKPOINTS).checkpoints[-1]
        for number, (title, entry) in enumerate(REPOS.items(), start=1):
            key = f"lib-{number:03}"
            stack["repos"][key] = entry
            write_stack(box.project, stack)
            box.seed()
            cost = measure(box, *UP, env=CHECKPOINTS)
            after = cost.checkpoints[-1]
            sizes = (after.size - before.size, after.compressed - before.compressed, cost.bytes_written)
            row(title, files_of(box.stack, key), " | ".join(f"{size / 1e3:,.0f}" for size in sizes))
            before = after
    row("the example", files_of(example_stack, example.KEY))


def check_out(stack: Stack, folder: Path) -> None:
    """Make a checkout of the example with a change to its images, so that every pipeline is planned."""
    managed = {path: text.encode() for path, text in files_of(stack, example.KEY).items()}
    for path, data in (example.files() | managed | {library.PATH: example.own_legs(stack)}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    git = ("git", "-C", folder, "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com")
    branch = stack.repos[example.KEY].default_branch
    for arguments in (("init", "-qb", branch), ("add", "."), ("commit", "-qm", "Start", "--no-gpg-sign")):
        subprocess.run([*git, *arguments], check=True)
    with (folder / "docker" / "Dockerfile").open("a") as file:
        file.write("# A change\n")


def time_legs(stack: Stack, runs: int) -> None:
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        check_out(stack, Path(folder))
        for _ in range(runs):
            started = time.monotonic()
            command = [Path(sys.executable).with_name("slipway"), "legs"]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            seconds.append(time.monotonic() - started)
    spread = f"{min(seconds):.2f} to {max(seconds):.2f} s, load {os.getloadavg()[0]:.1f}"
    print(f"`slipway legs`: median of {runs} runs {statistics.median(seconds):.2f} s ({spread})\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=21, help="how often to time `slipway legs`")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    stack = load_stack(CHECKOUT, "prod")
    time_legs(stack, arguments.runs)
    print_sizes(stack)


if __name__ == "__main__":
    main()
