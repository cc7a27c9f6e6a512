"""Finds the repo's own image that a leg runs in: a staged one, a published one, or one built on the spot.

LEG, IMAGE     the leg, and the image that it names
USE_STAGED     "true" to run on the digest that this run staged
PUBLISHED_TAG  for a repo that releases no images, the tag that follows its default branch. It can hold {name}
NODES          set on a pool, where all the nodes pull at once
OPEN_REGISTRY  a registry to which any of the repo's workflows can push. A release pulls nothing from there
"""

import os
import subprocess

import images
import versions
from build_image import build_here
from image_config import Image, for_version, placeholders, registry_of, repository_of
from job import flag, setting


def resolve() -> str:
    """Return a reference that `docker run` can use."""
    name = setting("IMAGE")
    if flag("USE_STAGED"):
        return images.staged(name)
    config = images.load()
    image = images.find(config, name, f"The stack's leg tests.{setting('LEG')}")
    if images.changed():
        print("This pull request changes the images, so the leg builds its own.", flush=True)
    elif not (tag := _published(image)):
        print(f"{name} has no published tag that this run can use, so the leg builds it.", flush=True)
    elif subprocess.run(["slipway-node" if os.environ.get("NODES") else "docker", "pull", tag]).returncode == 0:
        return tag
    else:
        hint = "If it is private, name its registry in the stack's images.private."
        print(f"{tag} cannot be pulled, so the leg builds it. {hint}", flush=True)
    return build_here(image, config)


def _published(image: Image) -> str | None:
    if template := os.environ.get("PUBLISHED_TAG"):
        tags = [f"{repository_of(tag)}:{template.format(name=image.name)}" for tag in image.tags]
    else:
        # A release's own tag has no images yet.
        release = images.latest_release(apart_from=os.environ.get("GITHUB_REF", ""))
        tags = [for_version(tag, release.text) if release else tag for tag in image.tags]
    distrusted = os.environ.get("OPEN_REGISTRY") if versions.on_a_tag() else None
    return next((tag for tag in tags if not placeholders(tag) and registry_of(tag) != distrusted), None)
