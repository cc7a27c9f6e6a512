"""GitHub's limits on one run. `slipway check` holds a stack's legs to them, and the plan holds a library's."""

from collections.abc import Iterator

from ..tasks import RunPlan
from .stages import as_output, routing

MOST_JOBS = 1000
_OTHER_JOBS = 50
"""Room for the plan, the gate, approvals, uploads and the like."""
_JOBS_OF_A_STAGE = 5
_MOST_OUTPUT = 500_000
"""A job's outputs can have 1 MB, counted in UTF-16."""


def problems(plan: RunPlan) -> Iterator[str]:
    # Each task is a call and the job that it calls.
    jobs = _OTHER_JOBS + _JOBS_OF_A_STAGE * len(plan.stages) + 2 * len(plan.started)
    if jobs > MOST_JOBS:
        yield (
            f"A run of {plan.pipeline} would have about {jobs:,} jobs, and GitHub allows {MOST_JOBS:,}. "
            "Run fewer legs or images there, or shorten the chains of `after`."
        )
    if sum(len(as_output(routing(plan, track))) for track in plan.tracks) > _MOST_OUTPUT:
        yield (
            f"The matrices of {plan.pipeline} would pass GitHub's limit of 1 MB for a job's outputs. "
            "Run fewer legs there, or shorten their names and their lists of `runner` labels and `secrets`."
        )
