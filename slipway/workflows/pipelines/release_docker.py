"""`release-docker`."""

from dataclasses import replace

from slipway.spec.images import Images

from .. import images, registries
from ..actions import checkout, run
from ..draft import ASSUME_ROLE, Draft, Reusable
from ..emit import Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..legs import Legs, secret_settings
from ..registries import PRODUCTION_TOKEN, PRODUCTION_USER, READ_TOKEN, STAGING_TOKEN, STAGING_USER
from . import publishing
from .staging import add_plan, add_waves

ENVIRONMENT = "release-images"


def staged_legs(draft: Draft) -> Legs:
    """The release's legs that run on the images that it is about to publish."""
    releases_images = draft.repo.release and draft.repo.release.promotes_images
    return {name: leg for name, leg in draft.legs("release").items() if releases_images and not leg.outside}


def check_tags_step(draft: Draft, config: Images, version: str, when: str | None = None, **more: str) -> Tree:
    env = {"MATRIX": config.matrix, "VERSION": version, "LIBRARY": draft.key, **more}
    if config.release_args:
        env["BUILD_ARGS"] = _build_args(draft, config, version)
    return run("Check that the image config is for this version", draft.script("image_tags"), env, when=when)


def release_images(draft: Draft) -> Tree:
    """The job that calls `release-docker`."""
    legs = staged_legs(draft)
    secrets = [setting.key.upper() for setting in secret_settings(legs)]
    # A secret reaches a called workflow only by name, so the legs' are the one part of an interface that can change.
    callee = replace(_RELEASE_DOCKER, secrets={**_RELEASE_DOCKER.secrets, **dict.fromkeys(secrets, "For a leg")})
    if registries.publishes_images(draft):
        secrets.append(PRODUCTION_TOKEN.key)
    if not registries.on_ecr(draft):
        secrets.append(STAGING_TOKEN.key)
    if legs and registries.pulls_with_token(draft):
        secrets.append(READ_TOKEN.key)
    return draft.call(callee, {}, {name: expr(f"secrets.{name}") for name in secrets})


def _build_args(draft: Draft, config: Images, version: str) -> str:
    return images.build_args(config.release_args, version=version, index=publishing.tag_index(draft).url)


def _jobs(draft: Draft) -> Tree:
    config = draft.repo.images
    assert config
    jobs, legs = Jobs(draft, only_ours=True), staged_legs(draft)
    needed = any("{version}" in value for value in config.release_args.values())
    first = [
        publishing.admin_check(draft),
        run("Find the version", draft.script("versions", "--required" * needed), id="version"),
        check_tags_step(draft, config, expr("steps.version.outputs.version"), "github.ref_type == 'tag'"),
    ]
    add_plan(jobs, config, legs, first=first, more_outputs=outputs("version", "version"))
    build: Tree = {"build-args": _build_args(draft, config, expr("needs.plan.outputs.version"))}
    if not registries.on_ecr(draft):
        build["cache"] = False  # Pull requests write to the same repository.
    add_waves(jobs, config, legs, "trusted", build)
    jobs.add("promote", "Promote", _promote(draft, config), needs=[jobs.gate("All images passed")])
    return jobs.all


def _promote(draft: Draft, config: Images) -> Tree:
    environment = publishing.environment(draft, ENVIRONMENT)
    production = registries.publishes_images(draft)
    steps = [checkout(history=True), *publishing.in_place_of_review(draft)]
    if registries.on_ecr(draft):
        role = draft.role(environment, push=() if production else ("trusted",), pull=("trusted",))
        steps += registries.ecr_login(draft, expr(role))
    if production:
        steps.append(registries.dockerhub_login(draft, PRODUCTION_USER, draft.secret(PRODUCTION_TOKEN, environment)))
    elif not registries.on_ecr(draft):
        steps.append(registries.dockerhub_login(draft, STAGING_USER, draft.secret(STAGING_TOKEN, environment)))
    env = {
        "MATRIX": config.matrix,
        "STAGED": images.STAGED_FOLDER,
        "STAGING": registries.repository(draft, "trusted"),
        "LIBRARY": draft.key,
        "DEFAULT_BRANCH": expr("github.event.repository.default_branch"),
        "REPOSITORY": "production" if production else registries.repository(draft, "trusted"),
    }
    steps += [images.download_digests(), run("Tag the tested digests", draft.script("promote_images"), env)]
    return hosted(steps, minutes=120, permissions=ASSUME_ROLE, environment=environment)


_RELEASE_DOCKER = Reusable(
    "release-docker",
    "Stages the images, tests them, then gives those digests their tags. A release calls it, and an admin can run it.",
    _jobs,
    secrets={
        PRODUCTION_TOKEN.key: "Pushes to production",
        STAGING_TOKEN.key: "Pushes to Docker Hub, for staging",
        READ_TOKEN.key: "Pulls from a private staging repository on Docker Hub",
    },
    permissions=ASSUME_ROLE,
    by_hand=True,
    concurrency=publishing.concurrency("release-docker"),
)
