"""Holds the stack against the image config that it names and the repo keeps."""

from slipway.errors import UserError
from slipway.spec.image_config.image import find
from slipway.spec.problems import SpecError

from .context import RepoContext
from .image_config import read_image_config


def check_own_images(repo: RepoContext) -> None:
    for index, branch in enumerate(repo.live.sources_of(repo.spec.branches) if repo.spec.images else ()):
        _check_images(repo, branch, is_default=index == 0)


def _check_images(repo: RepoContext, branch: str, *, is_default: bool) -> None:
    """Only the default branch can refuse an update. Another one gets a new image with its next merge from there."""
    config, legs = repo.spec.images, [leg for leg in repo.spec.tests.values() if leg.on_own_image]
    if not config or (repo.state.repository and not legs):
        return
    try:
        images = read_image_config(repo.live, branch, config.matrix)
    except SpecError as error:
        repo.report.warn(f"no image can be built on {branch}: {str(error).splitlines()[0]}")
        return
    if images is None:
        if repo.spec.adopt:  # A repo that the stack made has no code at first.
            repo.report.warn(f"no image can be built on {branch} until {config.matrix} is there")
        return
    for key, name in dict.fromkeys((leg.key, leg.image) for leg in legs):
        try:
            find(images, name, f"the leg {key}", f"{config.matrix} on {branch}")
        except UserError as error:
            if is_default:
                repo.report.refuse(f"{error} If it is a new image, merge it there first", "tests", key, "image")
            else:
                repo.report.warn(str(error))
