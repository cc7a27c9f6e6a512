"""`release-docker`: stages the images of a release, tests them, and promotes them."""

from dataclasses import replace

from slipway.spec.images import Images

from .. import images, registries
from ..actions import checkout, run
from ..draft import ASSUME_ROLE, READ, Draft, Reusable
from ..emit import Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..legs import Legs, secret_settings
from ..registries.dockerhub import PRODUCTION_TOKEN, READ_TOKEN, STAGING_TOKEN
from . import publishing
from .staging import add_plan, add_waves

ENVIRONMENT = "release-images"


def staged_legs(draft: Draft) -> Legs:
    """Return the release's legs that run on the images that it is about to publish."""
    promotes = draft.repo.release and draft.repo.release.promotes_images
    return {name: leg for name, leg in draft.legs("release").items() if promotes and leg.on_own_image}


def check_tags_step(draft: Draft, config: Images, version: str, when: str | None = None, **more: str) -> Tree:
    env: Tree = {"IMAGE_CONFIG": config.matrix, "VERSION": version, "LIBRARY": draft.key, **more}
    if config.release_args:
        env["BUILD_ARGS"] = _build_args(draft, config, version)
    env |= registries.check_env(draft)
    return run("Check that the images' tags can be released", draft.script("image_tags"), env, when=when)


def release_images(draft: Draft) -> Tree:
    """Return the job that calls `release-docker`.

    Secrets and permissions reach a called workflow only by name, so this one's interface follows the stack.
    """
    assert draft.repo.images
    legs, publisher = staged_legs(draft), _publisher(draft)
    _, for_builds = registries.staging(draft).builder("trusted", registries.staging_environment(draft, "trusted"))
    secrets = [
        *(setting.key.upper() for setting in (*secret_settings(legs), *images.secret_settings(draft.repo.images))),
        *publisher.secrets,
        *for_builds,
        *(registries.DockerHub(draft).reader_secrets(staged=True) if legs else ()),
    ]
    for_legs = registries.Ghcr(draft).reader().permissions if legs else {}
    callee = replace(
        _RELEASE_DOCKER,
        secrets=dict.fromkeys(secrets, "From the stack's config") | dict(_RELEASE_DOCKER.secrets),
        permissions=ASSUME_ROLE | for_legs | publisher.permissions,
    )
    return draft.call(callee, {}, {name: expr(f"secrets.{name}") for name in secrets})


def _publisher(draft: Draft) -> registries.Login:
    return registries.publisher(draft, publishing.environment(draft, ENVIRONMENT))


def _build_args(draft: Draft, config: Images, version: str) -> str:
    return images.build_args(config.release_args, version=version, index=publishing.tag_index(draft).url)


def _jobs(draft: Draft) -> Tree:
    config = draft.repo.images
    assert config
    jobs, legs = Jobs(draft, only_ours=True), staged_legs(draft)
    needs_version = any("{version}" in value for value in config.release_args.values())
    first = [
        publishing.admin_check(draft),
        run("Find the version", draft.script("versions", "--required" if needs_version else ""), id="version"),
        check_tags_step(draft, config, expr("steps.version.outputs.version")),
    ]
    add_plan(jobs, config, legs, first=first, more_outputs=outputs("version", "version"))
    build: Tree = {"build-args": _build_args(draft, config, expr("needs.plan.outputs.version"))}
    add_waves(jobs, config, legs, "trusted", build | registries.uncached_if_shared(draft))
    jobs.add("promote", "Promote", _promote(draft, config), needs=[jobs.gate("All images passed")])
    return jobs.all


def _promote(draft: Draft, config: Images) -> Tree:
    login = _publisher(draft)
    env = {
        "IMAGE_CONFIG": config.matrix,
        "STAGED": images.STAGED_FOLDER,
        "LIBRARY": draft.key,
        "DEFAULT_BRANCH": expr("github.event.repository.default_branch"),
        **registries.copy_env(draft),
    }
    steps = [
        checkout(history=True),
        *publishing.in_place_of_review(draft),
        *login.steps,
        images.download_digests(),
        run("Tag the tested digests", draft.script("promote_images"), env),
    ]
    return hosted(steps, minutes=120, permissions=READ | login.permissions, environment=ENVIRONMENT)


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
