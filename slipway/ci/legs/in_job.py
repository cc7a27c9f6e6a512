"""The command that runs a job's leg. The plan defines it, or else the inputs of a workflow's own call."""

import json
import re
from typing import Any

from .. import libraries
from ..images import for_leg
from ..job import StepError, inputs, setting, temporary
from ..packages import dist
from ..release_tag import hide_other_tags
from ..settings import Settings
from ..tasks import LegDefinition, RunPlan
from . import downloads, hooks, local_hooks, shell
from .results import ALL_SKIPPED
from .running import run_leg


def main() -> None:
    (leg, plan), settings = leg_and_plan(), Settings.load()
    if not plan and leg.is_on_own_image and not leg.staged and settings.images:
        libraries.enter("plan")  # With no plan, this job has to read the image config.
    secrets = shell.secrets(leg.secrets if plan else None)
    if settings.packages:
        hide_other_tags()
    if leg.wheel and not plan and not temporary("dist", "release.json").exists():
        _list_the_callers_wheels(leg)
    commit = inputs().get("approved-commit") or setting("GITHUB_SHA")
    try:
        run_leg(leg, secrets, lambda: _image(leg, settings, plan, commit))
    except StepError:
        if plan and leg.name not in settings.builds:
            shell.say_how_to_repeat(leg.name, settings)
        raise


def for_a_developer() -> None:
    """What `slipway run` starts. The repo's own image is built from the files as they are."""
    leg, settings = LegDefinition(**json.loads(setting("LEG_DEFINITION"))), Settings.load()

    def find_image() -> str:
        return for_leg.from_work_tree(leg, settings, setting("GITHUB_SHA")) if leg.is_on_own_image else leg.image

    secrets = shell.secrets(leg.secrets)
    hooks.at_first()
    try:
        if leg.downloads:
            downloads.unpack(downloads.incoming(leg, RunPlan("", 0)))
        local_hooks.run(leg, "before")
        run_leg(leg, secrets, find_image)
    finally:
        local_hooks.run(leg, "finally")
    if leg.handed_on:
        downloads.pack(leg)


def leg_and_plan() -> tuple[LegDefinition, RunPlan | None]:
    if not (given := inputs()).get("plan"):
        return _from_inputs(given), None
    plan = RunPlan.load(given["plan"])
    return LegDefinition(**plan.definition("leg", given["name"])), plan


def _from_inputs(given: dict[str, Any]) -> LegDefinition:
    def listed(name: str) -> list[str]:
        return [line for line in (given.get(name) or "").splitlines() if line.strip()]

    if not given.get("command"):
        raise StepError(f"The leg {given['name']} has nothing to run. Give it the input `command`.")
    if unknown := set(listed("allow")) - {ALL_SKIPPED, "no-efa"}:
        raise StepError(f'The input `allow` has "{min(unknown)}". It takes {ALL_SKIPPED} and no-efa, one a line.')
    if (stall_minutes := float(given.get("stall-minutes") or 0)) < 0:
        raise StepError(f"The input `stall-minutes` is {stall_minutes:g}. Give it 0 for no limit.")
    return LegDefinition(
        name=given["name"],
        command=given["command"],
        image=given.get("image") or "",
        python=given.get("python") or "",
        nodes=int(given.get("nodes") or 1) if given.get("pool") else 0,
        gpus=int(given.get("gpus") or 0),
        timeout_minutes=float(given.get("timeout-minutes") or 0),
        stall_minutes=stall_minutes,
        env=_variables(given.get("env") or "{}"),
        cache=listed("cache"),
        artifacts=listed("artifacts"),
        docker_options=listed("docker-options"),
        workdir=given.get("workdir") or LegDefinition.workdir,
        keep_entrypoint=given.get("keep-entrypoint") == "true",
        allow=listed("allow"),
        staged=bool(given.get("staged")),
        wheel=bool(given.get("wheel")),
    )


def _variables(text: str) -> dict[str, str]:
    try:
        found = json.loads(text) or {}
    except ValueError:
        found = None
    if not isinstance(found, dict) or not all(re.fullmatch(r"(?a)(?!\d)\w+", name) for name in found):
        raise StepError('The input `env` must be a JSON object of variables, such as {"SEED": "1"}.')
    return {name: str(value) for name, value in found.items()}


def _image(leg: LegDefinition, settings: Settings, plan: RunPlan | None, commit: str) -> str:
    if not leg.is_on_own_image:
        return leg.image
    if not settings.images:
        raise StepError(f'"{leg.image}" would be an IMAGE_NAME, but the repo has no `images`. Give its tag too.')
    return for_leg.resolve(leg, settings, plan, commit)


def _list_the_callers_wheels(leg: LegDefinition) -> None:
    """A workflow of the repo's own uploads bare wheels as the artifact dist. No other job tries them."""
    names = [(file.name, *file.name.split("-")[:2]) for file in sorted(temporary("dist").glob("*-*.whl"))]
    if not names:
        raise StepError("The input `wheel` is true, and the run's artifact dist has no wheel at its top.")
    dist.save([dist.Built(name, project, version, tested_by=[leg.name]) for name, project, version in names])
