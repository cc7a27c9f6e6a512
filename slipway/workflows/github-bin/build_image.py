"""Builds one image of the config. Pull requests, daily runs and releases all build here.

IMAGE                its IMAGE_NAME
DOCKERFILE, CONTEXT  as for `docker build`, unless the image's BUILD has its own
PUSH                 "true" to push it, and write its digest to STAGED
REPOSITORY           the staging repository, or "production" for the image's own TAGS
CACHE                "true" to keep a layer cache in the staging repository
ALSO_CACHE_FROM      another repository whose cache is only read
ECR_ACCOUNT          the AWS account that the staging repository must be in
"""

import json
import os
import re
import tempfile
import uuid
from pathlib import Path

import images
import versions
from disk import free_disk
from image_config import Image, placeholders
from image_secrets import secret_options
from image_tags import tags_for
from job import StepError, flag, run, setting, start, tell


def _build(image: Image, bases: dict[str, str], *options: str) -> None:
    dockerfile = image.build.dockerfile or setting("DOCKERFILE")
    for warning in image.warnings(Path(dockerfile).read_text(errors="replace") if Path(dockerfile).is_file() else ""):
        tell("warning", warning)
    argv = ["docker", "buildx", "build", "--file", dockerfile, "--provenance=false"]
    if image.target:
        argv += ["--target", image.target]
    for key, value in (image.args | bases).items():
        argv += ["--build-arg", f"{key}={value}"]
    with secret_options(image) as secrets:
        run(*argv, *secrets, *options, image.build.context or setting("CONTEXT"))


def build_here(image: Image, config: dict[str, Image], waiting: tuple[str, ...] = ()) -> str:
    """Build into this machine's engine, after the entries that the image is based on. Return its local tag."""
    if image.name in waiting:
        raise StepError(f"{image.place}: these images are based on each other: {', '.join(waiting)}.")
    bases = {key: build_here(base, config, (*waiting, image.name)) for key, base in images.bases(image, config).items()}
    tag = f"slipway-local/image:{image.name}-{uuid.uuid4().hex[:12]}"
    # Only the engine's own builder can start from an image that is in no registry.
    _build(image, bases, "--builder", "default", "--load", "--tag", tag)
    return tag


def _cache_options(repository: str, key: str) -> list[str]:
    options = []
    for source in filter(None, (repository, os.environ.get("ALSO_CACHE_FROM"))):
        options += ["--cache-from", f"type=registry,ref={source}:cache-{key}"]
    # ECR takes a cache only in the form of an OCI image.
    form = "mode=max,image-manifest=true,oci-mediatypes=true,ignore-error=true"
    return [*options, "--cache-to", f"type=registry,ref={repository}:cache-{key},{form}"]


def _check_account(repository: str) -> None:
    """Anyone who can push can edit the variable that holds the address, and a release trusts the cache there."""
    account = os.environ.get("ECR_ACCOUNT")
    if account and not re.match(rf"{account}\.dkr\.ecr\.[a-z-]+-\d+\.amazonaws\.com(\.cn)?/", repository):
        raise StepError(f"{repository} is not in the ECR of the account {account}. Run `pulumi up --refresh`.")


def _names_this_release(image: Image) -> bool:
    return versions.on_a_tag() and any(map(placeholders, image.tags))


def _push(image: Image, config: dict[str, Image]) -> str:
    """Return REPOSITORY@DIGEST."""
    repository, options = setting("REPOSITORY"), []
    if repository == "production":
        tags = list(tags_for(image, versions.of_this_tag().text if _names_this_release(image) else ""))
        if not tags:
            raise StepError(f"{image.place}: {image.name} has no TAGS to push to.")
    else:
        _check_account(repository)
        # Repos can share a staging repository on Docker Hub.
        key = f"{setting('GITHUB_REPOSITORY').partition('/')[2][:32]}-{image.name}"
        tags = [f"{repository}:run-{setting('GITHUB_RUN_ID')}-{setting('GITHUB_RUN_ATTEMPT')}-{image.name}"]
        options = _cache_options(repository, key) if flag("CACHE") else []
    for tag in tags:
        options += ["--tag", tag]
    options += ["--label", f"{images.REVISION_LABEL}={setting('GITHUB_SHA')}"]
    bases = {key: images.staged(base.name) for key, base in images.bases(image, config).items()}
    with tempfile.TemporaryDirectory() as folder:
        metadata = Path(folder, "metadata.json")
        _build(image, bases, *options, "--push", "--metadata-file", str(metadata))
        return f"{tags[0].rpartition(':')[0]}@{json.loads(metadata.read_text())['containerimage.digest']}"


def main() -> None:
    config = images.load()
    image = images.find(config, setting("IMAGE"), "This job")
    free_disk()
    if not flag("PUSH"):
        build_here(image, config)
        return
    reference = _push(image, config)
    images.staged_file(image.name).parent.mkdir(parents=True, exist_ok=True)
    images.staged_file(image.name).write_text(f"{reference}\n")
    print(f"Pushed {reference}")


if __name__ == "__main__":
    start(main)
