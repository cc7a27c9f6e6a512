"""The jobs with which `daily` and `push` stage a branch's images and test them, and with `images.publish`, publish."""

from typing import Literal

from slipway.spec import Repo
from slipway.spec.legs import waits_for

from .. import images, registries
from ..actions import checkout, run
from ..draft import READ, Draft
from ..emit import Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..legs import Legs, add_legs
from ..plan import Rule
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
    late = {name: leg for name, leg in others.items() if staged.keys() & waits_for(jobs.draft.repo.tests, leg)}
    add_legs(jobs, {name: leg for name, leg in others.items() if name not in late})
    _add_staging(jobs, trigger, staged, rule)
    add_legs(jobs, late)
    return [job for job, names in jobs.runs.items() if legs.keys() & names]


def _add_staging(jobs: Jobs, trigger: PublishTrigger, legs: Legs, rule: Rule | None) -> None:
    draft, config = jobs.draft, jobs.draft.repo.images
    assert config
    build: Tree = {"build-args": images.build_args(config.commit_args)}
    if templates(draft.repo, trigger):
        command, when = draft.script("publish_images", "check"), _condition(draft, trigger)
        check = run("Check the tags to publish", command, _env(draft, trigger), when=when, id="tags")
        add_plan(jobs, config, legs, first=[check], more_outputs=outputs("tags", "date"))
        build |= registries.uncached_if_shared(draft)
    else:
        add_plan(jobs, config, legs)
    add_waves(jobs, config, legs, "trusted", build, rule)


def add_publish(jobs: Jobs, trigger: PublishTrigger, rule: Rule | None = None) -> None:
    """Publish once every required job so far has passed. The job runs none of the library's code."""
    draft = jobs.draft
    if not templates(draft.repo, trigger):
        return
    branches = draft.repo.protected if templates(draft.repo, "push") else (draft.repo.default_branch,)
    environment = draft.environment(Environment("publish-images", branches))
    login = registries.publisher(draft, environment)
    env = _env(draft, trigger) | {"DATE": expr("needs.plan.outputs.date"), "STAGED": images.STAGED_FOLDER}
    steps = [
        checkout(history=True),
        *login.steps,
        images.download_digests(),
        run("Tag the tested digests", draft.script("publish_images"), env | registries.copy_env(draft)),
    ]
    body = hosted(steps, minutes=120, permissions=READ | login.permissions, environment=environment)
    needs = ["plan", jobs.gate("All passed")]
    jobs.add("publish", "Publish the images", body, needs=needs, when=_condition(draft, trigger), rule=rule)


def _condition(draft: Draft, trigger: PublishTrigger) -> str | None:
    """`daily` also runs on pushes and on other branches, and publishes from neither."""
    if trigger == "push":
        return None
    return f"github.event_name != 'push' && github.ref == 'refs/heads/{draft.repo.default_branch}'"


def _env(draft: Draft, trigger: PublishTrigger) -> Tree:
    assert draft.repo.images
    return {
        "IMAGE_CONFIG": draft.repo.images.matrix,
        "TEMPLATES": "".join(f"{template}\n" for template in templates(draft.repo, trigger)),
        "DEFAULT_BRANCH": draft.repo.default_branch,
        **registries.check_env(draft),
    }
