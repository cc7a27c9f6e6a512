"""Runs the commands of a leg's job, for a planned leg or for a workflow's own call."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from unittest import mock

import slipway.ci.legs.parts  # noqa: F401 Its annotations need the real Popen, which the fixture `docker` replaces.
from slipway.ci.tasks import LegDefinition, RunPlan, Task
from tests.ci.steps import step

RUN = {"GITHUB_SHA": "abc", "GITHUB_EVENT_NAME": "push", "GITHUB_REF_TYPE": "branch", "GITHUB_WORKFLOW": "push"}


def own_call(inputs, command="leg", settings=None, **env):
    """The runner's temporary folder is the one that holds the checkout."""
    env = RUN | {"RUNNER_TEMP": Path.cwd().parent} | env
    return step(command, settings=settings or {}, INPUTS={"name": "unit", "plan": ""} | inputs, **env)


def planned(leg: LegDefinition, command="leg", settings=None, images=None, **env):
    plan = saved_plan(Task("leg", leg.name, "id", asdict(leg)), images=images)
    return own_call({"name": leg.name, "plan": plan}, command, settings, **env)


def uploaded():
    """Return the folder that becomes the artifact results-<leg>."""
    return Path.cwd().parent / "leg-results"


def record():
    return json.loads((uploaded() / "test-results/slipway-leg.json").read_text())


def saved_plan(task, images=None):
    plan = RunPlan("pr-cpu", 1, [task], images=images)
    with mock.patch.dict(os.environ, RUNNER_TEMP=str(Path.cwd().parent)):
        plan.save()
    return plan.id
