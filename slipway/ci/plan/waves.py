"""Sorts the entries of an image config into waves. A wave is built once the earlier ones and their legs have passed."""

from collections.abc import Iterator, Mapping

from slipway.spec import Leg
from slipway.spec.problems import Problem, suggest

from ..images import config as image_config
from ..images.config import Config
from ..job import StepError
from .run_tasks import ImageToBuild


def _earlier(target: str, after: Mapping[str, str]) -> list[str]:
    return [after[target], *_earlier(after[target], after)] if target in after else []


def most_waves(after: Mapping[str, str]) -> int:
    """Return the length of the longest chain of targets."""
    return 1 + max((len(_earlier(target, after)) for target in after), default=0)


def in_waves(config: Config, after: Mapping[str, str]) -> list[ImageToBuild]:
    """`after` names, for a target, the target that must pass first."""
    images = []
    for image in config.values():
        earlier, bases = _earlier(image.target, after), image_config.bases(image, config)
        for key, base in bases.items():
            if base.target not in earlier:
                raise StepError(
                    f"{image.place}: {key} of {image.name} is a tag of {base.name} ({base.place}), which must be built "
                    f"first. Give them different TARGETs, and say so in the stack's images.after."
                )
        images.append(ImageToBuild(image.name, len(earlier) + 1, [base.name for base in bases.values()]))
    return images


def unknown_targets(config: Config, after: Mapping[str, str]) -> list[str]:
    return sorted({*after, *after.values()} - {image.target for image in config.values()})


def unknown_images(legs: Mapping[str, Leg], config: Config, file: str) -> Iterator[Problem]:
    for leg in legs.values():
        if leg.on_own_image and leg.image not in config:
            hint = suggest(leg.image, config) or f" It has: {', '.join(config)}."
            yield Problem(("tests", leg.key, "image"), f'"{leg.image}" is not in {file}.{hint}')
