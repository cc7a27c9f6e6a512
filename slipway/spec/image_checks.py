"""Cross-checks of a repo's images."""

import re
from collections.abc import Iterator

from . import image_publishing_checks, login_checks, walk
from .images import PLACEHOLDER, Images
from .problems import KeyPath, Problem, suggest
from .stack import Stack


def _images(stack: Stack) -> Iterator[tuple[KeyPath, Images]]:
    for path, repo in walk.repos(stack):
        if repo.images:
            yield (*path, "images"), repo.images


def targets_do_not_wait_for_themselves(stack: Stack) -> Iterator[Problem]:
    for path, images in _images(stack):
        for target in images.after:
            chain = [target]
            while chain[-1] in images.after and chain[-1] not in chain[:-1]:
                chain.append(images.after[chain[-1]])
            if chain[-1] == target == min(chain):
                yield Problem((*path, "after", target), f"these wait for each other: {' -> '.join(chain)}")


def build_args_can_be_filled_in(stack: Stack) -> Iterator[Problem]:
    for path, images in _images(stack):
        for section, arguments in (("commit_args", images.commit_args), ("release_args", images.release_args)):
            for key, value in arguments.items():
                for message in _build_arg_problems(key, value, release=section == "release_args"):
                    yield Problem((*path, section, key), message)


def _build_arg_problems(key: str, value: str, *, release: bool) -> Iterator[str]:
    if key.upper() in ("IMAGE_NAME", "TAGS", "TARGET"):
        yield f"{key} is not a build argument. It belongs in the image config"
    known = ("commit", "repo", "version", "index") if release else ("commit", "repo")
    # JSON, a shell's {a,b} and anything after a $ are plain text.
    for word in re.findall(r"""(?<!\$)(?<!\$\{)\{( *[A-Za-z_][^{}\s"',]* *)\}""", value):
        if not re.fullmatch(PLACEHOLDER, f"{{{word}}}"):
            choices = ", ".join(f"{{{each}}}" for each in known)
            hint = suggest(word, known) or f" Use one of {choices}. If it is plain text, set {key} in the image config"
            yield f"nothing fills in {{{word}}}.{hint}"
        elif word in ("version", "index") and not release:
            yield f"only a release has {{{word}}}. Use {{commit}}, or move this to release_args"


def images_have_a_config(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        if repo.images is not None and not repo.images and repo.images.model_fields_set != {"private"}:
            yield Problem((*path, "images", "matrix"), "is required", ((*path, "images", "private"),))


def released_images_exist(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        if repo.release and repo.release.images and not repo.images:
            message = "the repo has no `images` to release"
            key = "dockerhub" if repo.release.dockerhub else "images"
            yield Problem((*path, "release", key), message, ((*path, "images"),))


RULES = (
    images_have_a_config,
    targets_do_not_wait_for_themselves,
    build_args_can_be_filled_in,
    released_images_exist,
    *image_publishing_checks.RULES,
    *login_checks.RULES,
)
