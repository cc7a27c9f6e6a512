"""`docker-build` and `docker-configure-build-push`."""

from .. import images, registries
from ..actions import checkout, run, upload, use
from ..emit import Tree, expr
from ..jobs import hosted, outputs
from ..registries.dockerhub import PRODUCTION_TOKEN, PRODUCTION_USER, STAGING_TOKEN
from ..renderer import ASSUME_ROLE, Input, Renderer, Reusable, given

_SHARED = {
    "config": Input("The image config file"),
    "repository": Input('The staging repository\'s address, or "production" for the TAGS in the config', ""),
    "push": Input("Push what is built", False, "boolean"),
    "environment": Input("The environment that may push to the repository", ""),
    "role": Input("The AWS role that may push to the repository, if it is in ECR", ""),
    "cache": Input("Read and write a layer cache in the staging repository", True, "boolean"),
    "also-cache-from": Input("Another repository whose cache is read, but not written", ""),
    "build-args": Input("KEY=VALUE lines that replace or add to the config's build arguments", ""),
}
_SECRETS = {
    STAGING_TOKEN.key: "Pushes to Docker Hub, for staging",
    PRODUCTION_TOKEN.key: "Pushes to production",
    **images.BUILD_SECRETS,
}


def _logins(renderer: Renderer) -> list[Tree]:
    steps = registries.staging(renderer).build_steps("inputs.push && inputs.repository != 'production'")
    if (hub := registries.DockerHub(renderer)).publishes:
        steps.append(hub.step(PRODUCTION_USER, PRODUCTION_TOKEN, "inputs.push && inputs.repository == 'production'"))
    return steps


def _build_one(renderer: Renderer) -> Tree:
    config = renderer.repo.images
    assert config
    env: Tree = {
        "IMAGE_CONFIG": given("config"),
        "IMAGE": given("image"),
        **images.build_env(config),
        "BUILD_ARGS": given("build-args"),
        "PUSH": given("push"),
        "REPOSITORY": given("repository"),
        "CACHE": given("cache"),
        "ALSO_CACHE_FROM": given("also-cache-from"),
        "STAGED": images.STAGED_FOLDER,
        **registries.staging(renderer).build_env(),
    }
    digest = upload("Hand on the digest", f"staged-{given('image')}", f"{images.STAGED_FOLDER}/{given('image')}.txt")
    steps = [
        checkout(history=True),
        *renderer.setup_steps(),
        # A pull request can write to the Actions cache, so the binary does not come from there.
        use("docker/setup-buildx-action", "Set up Buildx", {"cache-binary": False}, when="inputs.push"),
        *_logins(renderer),
        images.download_digests("inputs.push"),
        run("Build", renderer.script("build_image"), env),
        {"name": digest["name"], "if": "inputs.push", **digest},
    ]
    job = hosted(
        steps, minutes=360, permissions=ASSUME_ROLE, environment=expr("inputs.push && inputs.environment || ''")
    )
    return {"build": {"name": "Build", **job, "runs-on": config.runner}}


BUILD_ONE = Reusable(
    "docker-configure-build-push",
    "Builds one image, and can push it to staging or to production.",
    _build_one,
    {"image": Input("The IMAGE_NAME to build"), **_SHARED},
    _SECRETS,
    ASSUME_ROLE,
)


def _build_all(renderer: Renderer) -> Tree:
    command = renderer.script("gen_docker_matrix", '"$CONFIG" --only "$ONLY" --names >> "$GITHUB_OUTPUT"')
    read = run("Read the image config", command, {"CONFIG": given("config"), "ONLY": given("only")}, id="read")
    # The brackets are added here, since a JSON secret would mask them. With no names, GitHub fails the job.
    names = expr("fromJSON(format('[{0}]', needs.matrix.outputs.names))")
    inputs = {"image": expr("matrix.IMAGE_NAME"), **{name: given(name) for name in _SHARED}}
    return {
        "matrix": {"name": "List the images", **hosted([checkout(), read], outputs=outputs("read", "names"))},
        "build": {
            "name": expr("matrix.IMAGE_NAME"),
            "needs": ["matrix"],
            "strategy": {"fail-fast": False, "matrix": {"IMAGE_NAME": names}},
            **renderer.call(BUILD_ONE, inputs, {name: expr(f"secrets.{name}") for name in _SECRETS}),
        },
    }


BUILD_ALL = Reusable(
    "docker-build",
    "Builds the images of an image config file, each in a job of its own.",
    _build_all,
    {**_SHARED, "only": Input("The IMAGE_NAMEs to build, with spaces between. All of them if empty", "")},
    _SECRETS,
    ASSUME_ROLE,
)
