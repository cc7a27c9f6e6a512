"""Jobs that several pipelines have."""

from collections.abc import Sequence

from slipway.spec.legs import QUALITY

from ..jobs import Jobs
from ..reusable.coverage import combine_coverage
from ..reusable.quality import check_quality


def add_quality(jobs: Jobs) -> str:
    assert jobs.renderer.repo.quality
    jobs.runs["quality"] = [QUALITY]
    return jobs.add("quality", "Code quality", check_quality(jobs.renderer, jobs.renderer.repo.quality))


def add_coverage(jobs: Jobs, tests: Sequence[str]) -> None:
    """Combine the coverage of these jobs, if any of them is due."""
    if not (required := [job for job in tests if job not in jobs.optional]):
        return
    sometimes = [job for job in required if job in jobs.plan.rules]
    always = [job for job in required if job not in sometimes]
    jobs.add("coverage", "Coverage", combine_coverage(jobs.renderer), needs=always, after=sometimes)
    jobs.only_for("coverage", required)
