"""Sorts the images into waves, and each leg into the wave of its image.

AFTER  YAML: for a target, the target that must pass first
LEGS   YAML: the legs, each with a name and an image
PUSH   "false" when nothing is staged, so that no leg can run

The outputs are images-N, a list of names, and cpu-N and gpu-N, lists for a job matrix. For a pull request that
leaves the images alone, all are empty.
"""

import json
import os

import images  # First, as it finds PyYAML for a Python that lacks it.
import yaml
from image_config import Image
from job import StepError, output, start, tell


def _earlier(target: str, after: dict[str, str]) -> list[str]:
    return [after[target], *_earlier(after[target], after)] if target in after else []


def _check_order(config: dict[str, Image], after: dict[str, str]) -> None:
    for target in sorted({*after, *after.values()} - {image.target for image in config.values()}):
        tell("warning", f'The stack\'s images.after names the target "{target}", which no image has.')
    for image in config.values():
        for key, base in images.bases(image, config).items():
            if base.target not in _earlier(image.target, after):
                raise StepError(
                    f"{image.place}: {key} of {image.name} is a tag of {base.name} ({base.place}), which must be built "
                    f"first. Give them different TARGETs, and say so in the stack's images.after."
                )


def _waves(config: dict[str, Image], after: dict[str, str]) -> list[list[str]]:
    depth = {name: len(_earlier(image.target, after)) for name, image in config.items()}
    return [[name for name in config if depth[name] == level] for level in sorted(set(depth.values()))]


def main() -> None:
    after = yaml.safe_load(os.environ.get("AFTER", "{}"))
    legs = yaml.safe_load(os.environ.get("LEGS", "[]"))
    waves = []
    if os.environ.get("BASE_COMMIT") and not images.changed():
        print("This pull request leaves the images alone.")
    else:
        config = images.load()
        _check_order(config, after)
        for leg in legs:
            images.find(config, leg["image"], f"The stack's leg tests.{leg['name']}")
        waves = _waves(config, after)
    if os.environ.get("PUSH") == "false":
        legs = []
    for index in range(1 + max((len(_earlier(target, after)) for target in after), default=0)):
        names = waves[index] if index < len(waves) else []
        due = [leg for leg in legs if leg["image"] in names]
        output(f"images-{index + 1}", " ".join(names))
        output(f"cpu-{index + 1}", json.dumps([leg for leg in due if "pool" not in leg]))
        output(f"gpu-{index + 1}", json.dumps([leg for leg in due if "pool" in leg]))


if __name__ == "__main__":
    start(main)
