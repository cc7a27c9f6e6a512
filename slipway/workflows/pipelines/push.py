"""The `push` pipeline, which runs on every push to a protected branch."""

from ..emit import Noted, Tree, expr
from ..renderer import Renderer, Workflow, one_at_a_time
from .image_publishing import test_and_publish


def push(renderer: Renderer, name: str) -> None:
    jobs = test_and_publish(renderer, "push")
    if jobs.room.legs:
        jobs.report()
    # One group for a branch would drop the runs of all but the last of several quick merges.
    concurrency = one_at_a_time(f"push-{expr('github.ref')}-{expr('github.sha')}")
    summary = "Runs on every push to a protected branch, and so on every merge."
    renderer.pipelines.append(Workflow(name, summary, {"push": protected_pushes(renderer)}, jobs.all, concurrency))


def protected_pushes(renderer: Renderer) -> Tree:
    ignored = Noted([".github/**"], "a deployment's own commits start nothing")
    return {"branches": renderer.repo.protected, "paths-ignore": ignored}
