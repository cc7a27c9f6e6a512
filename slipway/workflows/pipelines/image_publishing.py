"""The jobs with which `daily` and `push` stage a branch's images and test them, and with `images.publish`, publish."""

from typing import Literal

from slipway.spec import Repo
from slipway.spec.legs import waits_for

from .. import images, registries
from ..actions import checkout, run
from ..emit import Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..legs import Legs, add_legs
from ..plan import Rule
from ..renderer import READ, Renderer
from ..requirements import Environment
from .staging import add_plan, add_waves

PublishTrigger = Literal["push", "daily"]


def templates(repo: Repo, trigger: PublishTrigger) -> tuple[str, ...]:
    """Return the tags that the repo publishes on this trigger."""
    if not repo.images:
        return ()
    return repo.images.publish.push if trigger == "push" else repo.images.publish.daily


def add_staged_legs(jobs: Jobs, trigger: PublishTrigger, legs: Legs, rule: Rule | None = None) -> list[str]:
    """Stage the images and run the legs, on those images where they name one. Return the ids of the legs' jobs."""
    staged = {name: leg for name, leg in legs.items() if leg.on_own_image}
    others = {name: leg for name, leg in legs.items() if name not in staged}
    late = {name: leg for name, leg in others.items() if staged.keys() & waits_for(jobs.renderer.repo.tests, leg)}
    add_legs(jobs, {name: leg for name, leg in others.items() if name not in late})
    _add_staging(jobs, trigger, staged, rule)
    add_legs(jobs, late)
    return [job for job, names in jobs.runs.items() if legs.keys() & names]


def _add_staging(jobs: Jobs, trigger: PublishTrigger, legs: Legs, rule: Rule | None) -> None:
    renderer, config = jobs.renderer, jobs.renderer.repo.images
    assert config
    build: Tree = {"build-args": images.build_args(config.commit_args)}
    if templates(renderer.repo, trigger):
        command, when = renderer.script("publish_images", "check"), _condition(renderer, trigger)
        check = run("Check the tags to publish", command, _env(renderer, trigger), when=when, id="tags")
        add_plan(jobs, config, legs, first=[check], more_outputs=outputs("tags", "date"))
        build |= registries.uncached_if_shared(renderer)
    else:
        add_plan(jobs, config, legs)
    add_waves(jobs, config, legs, "trusted", build, rule)


def add_publish(jobs: Jobs, trigger: PublishTrigger, rule: Rule | None = None) -> None:
    """Publish once every required job so far has passed. The job runs none of the library's code."""
    renderer = jobs.renderer
    if not templates(renderer.repo, trigger):
        return
    branches = renderer.repo.protected if templates(renderer.repo, "push") else (renderer.repo.default_branch,)
    environment = renderer.environment(Environment("publish-images", branches))
    login = registries.publisher(renderer, environment)
    env = _env(renderer, trigger) | {"DATE": expr("needs.plan.outputs.date"), "STAGED": images.STAGED_FOLDER}
    steps = [
        checkout(history=True),
        *login.steps,
        images.download_digests(),
        run("Tag the tested digests", renderer.script("publish_images"), env | registries.copy_env(renderer)),
    ]
    body = hosted(steps, minutes=120, permissions=READ | login.permissions, environment=environment)
    needs = ["plan", jobs.gate("All passed")]
    jobs.add("publish", "Publish the images", body, needs=needs, when=_condition(renderer, trigger), rule=rule)


def _condition(renderer: Renderer, trigger: PublishTrigger) -> str | None:
    """`daily` also runs on pushes and on other branches, and publishes from neither."""
    if trigger == "push":
        return None
    return f"github.event_name != 'push' && github.ref == 'refs/heads/{renderer.repo.default_branch}'"


def _env(renderer: Renderer, trigger: PublishTrigger) -> Tree:
    assert renderer.repo.images
    return {
        "IMAGE_CONFIG": renderer.repo.images.matrix,
        "TEMPLATES": "".join(f"{template}\n" for template in templates(renderer.repo, trigger)),
        "DEFAULT_BRANCH": renderer.repo.default_branch,
        **registries.check_env(renderer),
    }
