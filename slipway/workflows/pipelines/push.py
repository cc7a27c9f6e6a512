"""The `push` pipeline, which runs on every push to a protected branch."""

from ..emit import Noted, Tree, expr
from ..jobs import Jobs
from ..legs import add_legs
from ..own_jobs import add_own_jobs
from ..renderer import Renderer, Workflow, one_at_a_time
from .image_publishing import add_publish, add_staged_legs, templates
from .shared import add_coverage, add_quality


def push(renderer: Renderer) -> None:
    jobs = Jobs(renderer, "push", only_ours=True)
    if renderer.repo.quality and "push" in renderer.repo.quality.when:
        add_quality(jobs)
    repo = renderer.repo
    legs = {name: leg for name, leg in repo.tests.items() if "push" in leg.when or repo.publishing_waits_for(leg)}
    add_coverage(
        jobs, add_staged_legs(jobs, "push", legs) if templates(renderer.repo, "push") else add_legs(jobs, legs)
    )
    add_publish(jobs, "push")
    add_own_jobs(jobs, "push")
    if jobs.tests:
        jobs.report()
    if not jobs.ids:
        return
    # One group for a branch would drop the runs of all but the last of several quick merges.
    concurrency = one_at_a_time(f"push-{expr('github.ref')}-{expr('github.sha')}")
    summary = "Runs on every push to a protected branch, and so on every merge."
    renderer.pipelines.append(Workflow("push", summary, {"push": protected_pushes(renderer)}, jobs.all, concurrency))


def protected_pushes(renderer: Renderer) -> Tree:
    ignored = Noted([".github/**"], "a deployment's own commits start nothing")
    return {"branches": renderer.repo.protected, "paths-ignore": ignored}
