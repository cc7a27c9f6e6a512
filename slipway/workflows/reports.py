"""The steps that write one table of a run's legs, and its failing tests, to the run's summary."""

from .actions import run, use
from .emit import Tree, expr
from .renderer import Renderer

_FOLDER = f"{expr('runner.temp')}/results"


def results_env(renderer: Renderer) -> Tree:
    """Return the variables with which report.py finds the legs' records."""
    optional = "".join(f"{name}\n" for name, leg in renderer.repo.tests.items() if not leg.required)
    return {"RESULTS": _FOLDER, **({"NOT_REQUIRED": optional} if optional else {})}


def table_steps(renderer: Renderer, *, when: str | None = None, with_wheel_legs: bool = False) -> list[Tree]:
    """Return the steps that write the table. They cannot fail their job, since that may be a gate."""
    inputs: Tree = {"pattern": "*results-*" if with_wheel_legs else "results-*", "path": _FOLDER}
    download = use("actions/download-artifact", "Download the legs' results", inputs, when=when)
    table = run("Sum up the legs", renderer.script("report"), results_env(renderer), when=when)
    return [download | {"timeout-minutes": 3, "continue-on-error": True}, table | {"continue-on-error": True}]
