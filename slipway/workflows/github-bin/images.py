"""The image config, as this run sees it.

IMAGE_CONFIG  the image config file
BUILD_ARGS    KEY=VALUE lines for every image
STAGED        a folder with IMAGE_NAME.txt for each image that this run has staged
BASE_COMMIT   what a pull request is compared with
DOCKER_PATHS  a path filter, one pattern a line, for the changes that count as changes to the images
PROTECTED     for a gate, the protected branches. What a pull request would bring to them then counts too
"""

import os
import re
from pathlib import Path
from posixpath import normpath

import changes
import image_config as config
import versions
from image_config import Image, full_reference
from job import StepError, lines, setting

REVISION_LABEL = "org.opencontainers.image.revision"


def config_file() -> str:
    return setting("IMAGE_CONFIG")


def load() -> dict[str, Image]:
    try:
        return config.load(config_file(), filter(None, os.environ.get("BUILD_ARGS", "").split("\n")))
    except config.ConfigError as error:
        raise StepError(str(error)) from None


def find(images: dict[str, Image], name: str, asker: str) -> Image:
    try:
        return config.find(images, name, asker, config_file())
    except config.ConfigError as error:
        raise StepError(str(error)) from None


def bases(image: Image, images: dict[str, Image]) -> dict[str, Image]:
    """Return, for each build argument that holds one of another entry's tags, that entry."""
    owners = {full_reference(tag): other for other in images.values() if other is not image for tag in other.tags}
    return {key: owners[full_reference(value)] for key, value in image.args.items() if full_reference(value) in owners}


def latest_release(apart_from: str = "") -> versions.Version | None:
    """Return the highest stable release. `apart_from` is a ref whose release does not count."""
    stable = [each for each in versions.released() if each.stable and f"refs/tags/v{each.text}" != apart_from]
    return max(stable, key=lambda version: version.rank, default=None)


def staged_file(name: str) -> Path:
    return Path(setting("STAGED"), f"{name}.txt")


def staged(name: str) -> str:
    """Return the image as REPOSITORY@DIGEST. A tag would not do, since another run could move it."""
    if not staged_file(name).is_file():
        raise StepError(f'This run has not staged "{name}". If its artifacts have expired, re-run all jobs.')
    return staged_file(name).read_text().strip()


def changed() -> bool:
    """Return whether this is a pull request that changes the images."""
    if not (base := os.environ.get("BASE_COMMIT")):
        return False
    if (paths := changes.in_pull_request(base)) is None:
        raise StepError(f"git cannot compare this commit with {base}, so whether the images changed is unknown.")
    if lines("PROTECTED") and (branch := os.environ.get("GITHUB_BASE_REF")):
        if (brought := changes.brought("HEAD", branch, lines("PROTECTED"))) is None:
            return True
        paths += brought
    contexts, dockerfiles = _paths_of_builds()
    written = [*contexts, *setting("DOCKER_PATHS").splitlines(), *dockerfiles]
    return changes.matches([each for path in written for each in _patterns(path)], paths)


def _paths_of_builds() -> tuple[list[str], list[str]]:
    """Return the contexts and the Dockerfiles that entries name in their BUILD."""
    try:
        builds = [image.build for image in config.load(config_file()).values()]
    except config.ConfigError:
        return [], []  # That is reported to the pull request that changes the file, and to each job that needs it.
    contexts = [".dockerignore" if build.context == "." else build.context for build in builds if build.context]
    files = [build.dockerfile for build in builds if build.dockerfile]
    return contexts, [*files, *(f"{file}.dockerignore" for file in files)]


def _patterns(written: str) -> list[str]:
    """These may also be plain paths: a folder stands for all that is in it, and a + is part of a name."""
    sign = "!" if written.startswith("!") else ""
    path = re.sub(r"(?<![]\\])\+", r"\\+", normpath(written.removeprefix("!")).lstrip("/"))
    if path == ".":
        return [f"{sign}**"]
    return [sign + path] if "*" in path else [sign + path, f"{sign}{path}/**"]
