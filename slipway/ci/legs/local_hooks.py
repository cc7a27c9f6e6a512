"""What `slipway run` makes of a leg's hooks. It is no runner, so it runs only plain scripts, and names the rest."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

from ..job import StepError, bash, temporary
from ..tasks import LegDefinition
from . import hooks, shell

_ASSIGNMENT = re.compile(r"(?ms)^([^=<\n]+)(?:=([^\n]*)|<<([^\n]+)\n(.*?)\n?^\3)$")


def run(leg: LegDefinition, hook: str) -> None:
    """Each step of `finally` runs, whatever became of those before it."""
    failed: list[str] = []
    for step in leg.hooks.get(hook, ()):
        title = step.get("name") or step.get("uses") or step["run"].strip().replace("\n", "\n  ")
        if why_not := _why_not(leg, step):
            print(f"This step of `{hook}` is left out, since {why_not}:\n  {title}", flush=True)
        elif hook == "finally" or not failed:
            print(f"Running this step of `{hook}`:\n  {title}", flush=True)
            failed += [] if _passes(leg, step) or step.get("continue-on-error") else [title]
    if failed:
        raise StepError(f"The leg {leg.name} failed in a step of its `{hook}`.")


def _why_not(leg: LegDefinition, step: dict[str, Any]) -> str:
    if "uses" in step:
        return "only a runner can run an action"
    if "if" in step or "${{" in str(step):
        return "only a runner can work out its expressions"
    if step["shell"] not in ("bash", "sh"):
        return f"it is for {step['shell']}"
    return "it would run outside the leg's container, on your own machine" if leg.image else ""


def _passes(leg: LegDefinition, step: dict[str, Any]) -> bool:
    files = {f"GITHUB_{name}": temporary(f"hook-{name}") for name in ("ENV", "PATH", "OUTPUT")}
    for file in files.values():
        file.write_text("")
    env = shell.environment() | {"CI": "true", "GITHUB_WORKSPACE": str(Path.cwd())} | shell.about_the_run()
    env |= hooks.variables(leg) | step.get("env", {}) | {name: str(file) for name, file in files.items()}
    try:
        status = subprocess.run(bash(step["run"]), cwd=step.get("working-directory"), env=env).returncode
    except OSError as error:
        raise StepError(f"The step cannot start in {error.filename}: {error.strerror}.") from None
    for name, line, _, text in _ASSIGNMENT.findall(files["GITHUB_ENV"].read_text()):
        os.environ[name] = line or text
    for folder in filter(None, files["GITHUB_PATH"].read_text().splitlines()):
        os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return not status
