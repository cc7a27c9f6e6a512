"""Builds one image of the config. Pull requests, daily runs and releases all build here."""

import json
import re
import tempfile
import uuid
from functools import partial
from pathlib import Path
from typing import Any

from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import placeholders, tags_for

from .. import job, libraries
from ..disk import free_disk
from ..job import StepError, mask_proof, output, run, setting, tell
from ..release_tag import on_a_tag
from ..settings import ImageSettings, Settings
from ..tasks import RunPlan
from . import config, platforms, staged
from .build_secrets import secret_options
from .config import Config


def _build(image: Image, section: ImageSettings, bases: dict[str, str], *options: str) -> None:
    dockerfile = image.build.dockerfile or section.dockerfile
    for warning in image.warnings(Path(dockerfile).read_text(errors="replace") if Path(dockerfile).is_file() else ""):
        tell("warning", warning)
    argv = ["docker", "buildx", "build", "--file", dockerfile, "--provenance=false"]
    if image.target:
        argv += ["--target", image.target]
    for key, value in (image.args | bases).items():
        argv += ["--build-arg", f"{key}={value}"]
    with secret_options(image, section.secrets) as secrets:
        run(*argv, *secrets, *options, image.build.context or section.context)


def build_here(image: Image, images: Config, section: ImageSettings, waiting: tuple[str, ...] = ()) -> str:
    """Build into this machine's engine, after the entries that the image is based on. Return its local tag."""
    if image.name in waiting:
        raise StepError(f"{image.place}: these images are based on each other: {', '.join(waiting)}.")
    bases = {
        key: build_here(base, images, section, (*waiting, image.name))
        for key, base in config.bases(image, images).items()
    }
    tag = f"slipway-local/image:{image.name}-{uuid.uuid4().hex[:12]}"
    # Only the engine's own builder can start from an image that is in no registry. It has its context's name.
    builder = job.read("docker", "context", "show").strip()
    _build(image, section, bases, "--builder", builder, "--load", "--tag", tag)
    return tag


def _cache_options(repository: str, also_from: str, key: str) -> list[str]:
    options = []
    for source in filter(None, (repository, also_from)):
        options += ["--cache-from", f"type=registry,ref={source}:cache-{key}"]
    # ECR takes a cache only in the form of an OCI image.
    form = "mode=max,image-manifest=true,oci-mediatypes=true,ignore-error=true"
    return [*options, "--cache-to", f"type=registry,ref={repository}:cache-{key},{form}"]


def _check_repository(repository: str, account: str) -> None:
    """Anyone who can push can edit the variable that holds the address, and a release trusts the cache there."""
    if not repository:
        raise StepError(
            "The input `repository` is empty. If it comes from an Actions variable, deploy the stack again."
        )
    if account and not re.match(rf"{account}\.dkr\.ecr\.[a-z-]+-\d+\.amazonaws\.com(\.cn)?/", repository):
        raise StepError(f"{repository} is not in the ECR of the account {account}. Run `pulumi up --refresh`.")


def _production_tags(image: Image) -> list[str]:
    """Only a workflow of the repo's own pushes straight to production, and having no plan, it has the libraries."""
    from .. import versions

    names_this_release = on_a_tag() and any(map(placeholders, image.tags))
    if not (tags := list(tags_for(image, str(versions.of_this_tag()) if names_this_release else ""))):
        raise StepError(f"{image.place}: {image.name} has no TAGS to push to.")
    return tags


def _push(image: Image, images: Config, section: ImageSettings, inputs: dict[str, Any]) -> str:
    """Return REPOSITORY@DIGEST."""
    repository, options = inputs.get("repository", ""), []
    if repository == "production":
        tags = _production_tags(image)
        platforms.refuse_a_loss(dict.fromkeys(tags, platforms.of_this_machine()))
    else:
        _check_repository(repository, section.ecr_account)
        tags = [staged.tag(repository, image.name, int(setting("GITHUB_RUN_ATTEMPT")))]
        if inputs.get("cache"):
            # Repos can share a staging repository on Docker Hub.
            key = f"{setting('GITHUB_REPOSITORY').partition('/')[2][:32]}-{image.name}"
            options = _cache_options(repository, inputs.get("also-cache-from", ""), key)
    for tag in tags:
        options += ["--tag", tag]
    options += ["--label", f"{staged.REVISION_LABEL}={setting('GITHUB_SHA')}"]
    # Legs have run since a plan's earlier wave was built.
    find = partial(staged.as_built, repository=repository) if inputs.get("plan") else staged.reference
    bases = {key: find(base.name) for key, base in config.bases(image, images).items()}
    with tempfile.TemporaryDirectory() as folder:
        metadata = Path(folder, "metadata.json")
        _build(image, section, bases, *options, "--push", "--metadata-file", str(metadata))
        return f"{tags[0].rpartition(':')[0]}@{json.loads(metadata.read_text())['containerimage.digest']}"


def build_image() -> None:
    """INPUTS are those of docker-configure-build-push."""
    inputs, section = job.inputs(), config.section(Settings.load())
    file = inputs.get("config") or section.config
    if inputs.get("plan"):
        images = config.from_data(RunPlan.load(inputs["plan"]).images or [])
    else:
        libraries.enter("plan")
        images = config.load(file, config.arguments(inputs.get("build-args", "")))
    image = config.find(images, inputs["image"], "This job", file)
    free_disk()
    if inputs.get("push"):
        staged.record(image.name, reference := _push(image, images, section, inputs))
        print(f"Pushed {reference}")
    else:
        build_here(image, images, section)


def list_images() -> None:
    """INPUTS are those of docker-build. It outputs `names`: JSON strings, with commas between."""
    inputs = job.inputs()
    images = config.load(inputs["config"])
    names = [config.find(images, name, "`only`", inputs["config"]).name for name in inputs.get("only", "").split()]
    output("names", ",".join(map(mask_proof, names or images)))
