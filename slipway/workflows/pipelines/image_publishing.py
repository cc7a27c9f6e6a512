"""The jobs with which `daily` and `push` test a branch, and with `images.publish`, publish its images."""

from typing import Literal

from slipway.ci.plan.pipelines import has_a_nightly
from slipway.spec import Repo

from .. import registries
from ..actions import command
from ..emit import expr
from ..jobs import hosted, outputs
from ..renderer import READ, Renderer
from ..requirements import Environment
from .planned import Planned

PublishTrigger = Literal["push", "daily"]


def publishes(repo: Repo, trigger: PublishTrigger) -> bool:
    return bool(repo.images and getattr(repo.images.publish, trigger))


def test_and_publish(renderer: Renderer, trigger: PublishTrigger) -> Planned:
    if not publishes(renderer.repo, trigger):
        (jobs := Planned(renderer, trigger)).all_tracks()
    else:
        check = command(
            "Check the tags to publish", f"check-publish {trigger}", when=_condition(renderer, trigger), id="tags"
        )
        jobs = Planned(renderer, trigger, [renderer.start(), check], **outputs("tags", "date"))
        jobs.all_tracks()
    if publishes(renderer.repo, trigger) or (trigger == "daily" and has_a_nightly(renderer.repo)):
        jobs.gate("All passed")
    if publishes(renderer.repo, trigger):
        _add_publish(jobs, trigger)
    jobs.own_jobs()
    return jobs


def _add_publish(jobs: Planned, trigger: PublishTrigger) -> None:
    """Publish once every required task has passed. The job runs none of the library's code."""
    renderer = jobs.renderer
    branches = renderer.repo.protected if publishes(renderer.repo, "push") else (renderer.repo.default_branch,)
    environment = renderer.environment(Environment("publish-images", branches))
    login = registries.publisher(renderer, environment)
    env = {"DATE": expr("needs.plan.outputs.date"), **registries.copy_env(renderer)}
    steps = [
        renderer.start(),
        *login.steps,
        registries.download_digests(renderer),
        command("Tag the tested digests", f"publish {trigger}", env),
    ]
    body = hosted(steps, minutes=120, permissions=READ | login.permissions, environment=environment)
    when = " && ".join(filter(None, [jobs.due("whole"), _condition(renderer, trigger)]))
    jobs.add("publish", "Publish the images", body, needs=["plan", "gate"], when=when)


def _condition(renderer: Renderer, trigger: PublishTrigger) -> str | None:
    """`daily` also runs on pushes and on other branches, and publishes from neither."""
    if trigger == "push":
        return None
    return f"github.event_name != 'push' && github.ref == 'refs/heads/{renderer.repo.default_branch}'"
