"""`release-docker`: stages the images of a release, tests them, and promotes them."""

from dataclasses import replace

from slipway.spec.images import Images

from .. import images, registries
from ..actions import checkout, run
from ..emit import Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..legs import Legs, secret_settings
from ..registries.dockerhub import PRODUCTION_TOKEN, READ_TOKEN, STAGING_TOKEN
from ..renderer import ASSUME_ROLE, READ, Renderer, Reusable
from . import publishing
from .staging import add_plan, add_waves

ENVIRONMENT = "release-images"


def staged_legs(renderer: Renderer) -> Legs:
    """Return the release's legs that run on the images that it is about to publish."""
    promotes = renderer.repo.release and renderer.repo.release.promotes_images
    return {name: leg for name, leg in renderer.legs("release").items() if promotes and leg.on_own_image}


def check_tags_step(renderer: Renderer, config: Images, version: str, when: str | None = None, **more: str) -> Tree:
    env: Tree = {"IMAGE_CONFIG": config.matrix, "VERSION": version, "LIBRARY": renderer.key, **more}
    if config.release_args:
        env["BUILD_ARGS"] = _build_args(renderer, config, version)
    env |= registries.check_env(renderer)
    return run("Check that the images' tags can be released", renderer.script("image_tags"), env, when=when)


def release_images(renderer: Renderer) -> Tree:
    """Return the job that calls `release-docker`.

    Secrets and permissions reach a called workflow only by name, so this one's interface follows the stack.
    """
    assert renderer.repo.images
    legs, publisher = staged_legs(renderer), _publisher(renderer)
    _, for_builds = registries.staging(renderer).builder("trusted", registries.staging_environment(renderer, "trusted"))
    secrets = [
        *(setting.key.upper() for setting in (*secret_settings(legs), *images.secret_settings(renderer.repo.images))),
        *publisher.secrets,
        *for_builds,
        *(registries.DockerHub(renderer).reader_secrets(staged=True) if legs else ()),
    ]
    for_legs = registries.Ghcr(renderer).reader().permissions if legs else {}
    callee = replace(
        _RELEASE_DOCKER,
        secrets=dict.fromkeys(secrets, "From the stack's config") | dict(_RELEASE_DOCKER.secrets),
        permissions=ASSUME_ROLE | for_legs | publisher.permissions,
    )
    return renderer.call(callee, {}, {name: expr(f"secrets.{name}") for name in secrets})


def _publisher(renderer: Renderer) -> registries.Login:
    return registries.publisher(renderer, publishing.environment(renderer, ENVIRONMENT))


def _build_args(renderer: Renderer, config: Images, version: str) -> str:
    return images.build_args(config.release_args, version=version, index=publishing.tag_index(renderer).url)


def _jobs(renderer: Renderer) -> Tree:
    config = renderer.repo.images
    assert config
    jobs, legs = Jobs(renderer, only_ours=True), staged_legs(renderer)
    needs_version = any("{version}" in value for value in config.release_args.values())
    first = [
        publishing.admin_check(renderer),
        run("Find the version", renderer.script("versions", "--required" if needs_version else ""), id="version"),
        check_tags_step(renderer, config, expr("steps.version.outputs.version")),
    ]
    add_plan(jobs, config, legs, first=first, more_outputs=outputs("version", "version"))
    build: Tree = {"build-args": _build_args(renderer, config, expr("needs.plan.outputs.version"))}
    add_waves(jobs, config, legs, "trusted", build | registries.uncached_if_shared(renderer))
    jobs.add("promote", "Promote", _promote(renderer, config), needs=[jobs.gate("All images passed")])
    return jobs.all


def _promote(renderer: Renderer, config: Images) -> Tree:
    login = _publisher(renderer)
    env = {
        "IMAGE_CONFIG": config.matrix,
        "STAGED": images.STAGED_FOLDER,
        "LIBRARY": renderer.key,
        "DEFAULT_BRANCH": expr("github.event.repository.default_branch"),
        **registries.copy_env(renderer),
    }
    steps = [
        checkout(history=True),
        *publishing.in_place_of_review(renderer),
        *login.steps,
        images.download_digests(),
        run("Tag the tested digests", renderer.script("promote_images"), env),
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
