"""The `coverage` workflow, which combines the coverage of a run's legs."""

from ..actions import checkout, run, setup_python, use
from ..emit import Tree
from ..jobs import hosted
from ..renderer import Input, Renderer, Reusable, given
from ..reports import results_env


def _jobs(renderer: Renderer) -> Tree:
    env = results_env(renderer) | {"FLOOR": given("floor")}
    steps = [
        checkout(),
        setup_python(),
        run("Install coverage", "python -m pip install 'coverage>=7.6,<8'"),
        use(
            "actions/download-artifact", "Download the legs' results", {"pattern": "results-*", "path": env["RESULTS"]}
        ),
        run("Combine and report", renderer.script("combine_coverage"), env),
    ]
    return {"combine": {"name": "Combine", **hosted(steps)}}


COVERAGE = Reusable(
    "coverage",
    "Combines the coverage of this run's legs, and writes it to the job summary.",
    _jobs,
    {"floor": Input("Fail when combined coverage is under this percentage", 0, "number")},
)


def combine_coverage(renderer: Renderer) -> Tree:
    floor = renderer.repo.coverage.floor
    return renderer.call(COVERAGE, {"floor": int(floor) if floor.is_integer() else round(floor, 4)} if floor else {})
