"""Tries each wheel as its user will: in a clean environment, with only what it declares.

It outputs `elsewhere`: the runner and the Python of each job that has to try wheels for another system.
"""

import json
from collections import defaultdict
from collections.abc import Iterator

from ..disk import free_disk
from ..job import output, summary, tell
from ..settings import Settings
from . import dist, installing, pythons, stamping
from .slipway_wheels import contents


def _tried(files: list[dist.Built], unbuilt: set[str]) -> Iterator[installing.Failure]:
    by_python = defaultdict(list)
    for built in (built for built in files if built.is_wheel):
        package, required = installing.needs(built)
        if waits_for := sorted(unbuilt.intersection(required) - {contents.normalized(package)}):
            summary(f"- {package} is tried only in a release, which builds the wheels of {', '.join(waits_for)}.")
        elif minor := pythons.to_try(built):
            by_python[minor].append(built)
    for minor, wheels in sorted(by_python.items()):
        yield from installing.tried(wheels, files, pythons.find(minor), f"3.{minor}")


def _hand_over(wheels: list[dist.Built], *, is_manual: bool) -> None:
    """The files that leave a manual run's job have versions that may not fit each other."""
    handed = [] if is_manual else [built for built in wheels if built.tried_on]
    for built in handed:
        summary(f"- `{built}` is for another machine, and is tried on {built.tried_on[0]}.")
    places = sorted({tuple(built.tried_on) for built in handed})
    output("elsewhere", json.dumps([{"runner": runner, "python": python} for runner, python in places]))
    if left := [str(built) for built in wheels if built not in handed]:
        untried = (
            f"No plain runner tries these, so they are published untried unless a leg fits them: {dist.some(left)}"
        )
        tell("warning", untried)
        summary(f"- {untried}", logged=False)


def main() -> None:
    free_disk()
    is_manual = stamping.undo()
    files, own_wheels = dist.load_all(), {build["package"] for build in Settings.load().builds.values()}
    unbuilt = own_wheels - {built.package for built in files if built.build}
    failures = list(_tried(files, set(map(contents.normalized, unbuilt))))
    for built in files:
        if built.package not in own_wheels | {each.package for each in files if each.is_wheel}:
            failures.append((built, f"{built} is the package's only file, and pip did not build it here."))
    installing.judge(failures)
    _hand_over([built for built in files if built.is_wheel and not pythons.to_try(built)], is_manual=is_manual)
