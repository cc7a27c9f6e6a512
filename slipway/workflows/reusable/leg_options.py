"""The keys that only some legs use, as inputs and steps of the `pytest-*` workflows."""

import json
from collections.abc import Iterable

from slipway.spec import Leg
from slipway.spec.legs import WORKDIR

from ..actions import use
from ..emit import Folded, Tree, expr
from ..renderer import Input, Renderer, given

ON_ANY_MACHINE = {
    "cache": Input("What to keep between runs, one a line: pip, uv, huggingface, ccache or a folder", ""),
    "artifacts": Input("Globs in the checkout to upload, one a line", ""),
    "docker-options": Input("More arguments for docker run, one a line", ""),
    "workdir": Input(f"Where the container has the checkout, if not at {WORKDIR}", ""),
    "keep-entrypoint": Input("The text true runs the command through the image's entrypoint", ""),
}
WITHOUT_A_POOL = {
    "python": Input("In place of an image, the version of Python to run with on the runner", ""),
    "runner": Input("The runner's labels, as a JSON list", ""),
}

# A release must read nothing that a pull request can write, and pull_request_target runs a fork's code with the
# default branch's cache. github.workflow names the pipeline that called this workflow.
_MAY_CACHE = (
    "github.event_name != 'pull_request_target'",
    "github.ref_type != 'tag'",
    "!startsWith(github.workflow, 'release')",
)
# No later run could read what a merge queue's branch saved.
_MAY_SAVE = (
    "github.event_name != 'merge_group'",
    "(github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)",
)


def optional_inputs(leg: Leg) -> dict[str, str]:
    """Return the inputs for those of these keys that the leg uses."""
    inputs = {
        "python": leg.python or "",
        "runner": json.dumps(leg.runner) if leg.runner else "",
        "cache": "\n".join(leg.cache),
        "artifacts": "\n".join(leg.artifacts),
        "docker-options": "\n".join(leg.docker_options),
        "workdir": leg.workdir if leg.workdir != WORKDIR else "",
        "keep-entrypoint": "true" if leg.keep_entrypoint else "",
    }
    return {name: value for name, value in inputs.items() if value}


class LegOptions:
    """One workflow's steps and variables for the keys that its legs use, and for no others."""

    def __init__(self, renderer: Renderer, on_pool: bool) -> None:
        legs = [leg for leg in renderer.repo.all_legs.values() if bool(leg.pool) == on_pool]
        self._used = {name for leg in legs for name in optional_inputs(leg)}
        # A pool's nodes restore and save their caches themselves.
        self._uses_actions_cache = "cache" in self._used and not on_pool
        self._on_pool = on_pool
        if "cache" in self._used:
            renderer.script("leg_cache")

    @property
    def env(self) -> Tree:
        passed = ["docker-options", "workdir", "keep-entrypoint", *(["artifacts"] if self._on_pool else [])]
        env: Tree = {name.upper().replace("-", "_"): given(name) for name in passed if name in self._used}
        if "python" in self._used:
            env["PYTHON"] = expr("steps.python.outputs.python-path")
        if "cache" in self._used:
            env["CACHE"] = given("cache")
            if self._on_pool:
                env["USE_STORE"] = expr(" && ".join(_MAY_CACHE))
        return env

    def before(self) -> list[Tree]:
        steps: list[Tree] = []
        if "python" in self._used:
            inputs: Tree = {"python-version": given("python"), "update-environment": False}
            step = use("actions/setup-python", "Set up Python", inputs, when="inputs.python != ''")
            steps.append({"name": step["name"], "id": "python"} | step)
        if self._uses_actions_cache:
            inputs = {**_CACHE_ENTRY, "restore-keys": _CACHE_PREFIX}
            step = use("actions/cache/restore", "Restore the cache", inputs)
            steps.append(_only_if(step, ["inputs.cache != ''", *_MAY_CACHE]))
        return steps

    def after(self) -> list[Tree]:
        steps: list[Tree] = []
        if "artifacts" in self._used:
            name = expr("inputs.wheel && 'wheel-artifacts' || 'artifacts'") + f"-{given('name')}"
            inputs: Tree = {"name": name, "path": given("artifacts"), "overwrite": True}
            when = "always() && inputs.artifacts != ''"
            steps.append(use("actions/upload-artifact", "Upload the leg's artifacts", inputs, when=when))
        if self._uses_actions_cache:
            step = use("actions/cache/save", "Save the cache", _CACHE_ENTRY)
            steps.append(_only_if(step, ["steps.leg.outputs.cache-changed == 'true'", *_MAY_CACHE, *_MAY_SAVE]))
        return steps


_CACHE_PREFIX = f"leg/{given('name')}/"
# GitHub never replaces an entry, so each save has a new key, and a restore takes the newest with the prefix.
_CACHE_ENTRY: Tree = {
    "path": f"{expr('runner.temp')}/cache",
    "key": f"{_CACHE_PREFIX}{expr('github.run_id')}-{expr('github.run_attempt')}",
}


def _only_if(step: Tree, conditions: Iterable[str]) -> Tree:
    first, *others = conditions
    return {"name": step["name"], "if": Folded([first, *(f"&& {condition}" for condition in others)])} | step
