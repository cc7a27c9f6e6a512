"""Turns an image config into a job matrix, as a line for GITHUB_OUTPUT."""

import argparse
import json
import sys
from dataclasses import asdict

from slipway.errors import UserError

from .entries import arguments, load_images
from .image import Image


def _row(image: Image) -> dict[str, object]:
    row: dict[str, object] = {"IMAGE_NAME": image.name, "TAGS": image.tags, "TARGET": image.target, **image.args}
    build = {key: value for key, value in asdict(image.build).items() if value}
    return row | {"BUILD": build} if build else row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("-b", "--build-arg", action="append", default=[], metavar="KEY=VALUE", help="for every image")
    options = parser.parse_args()
    try:
        images = load_images(options.file, arguments(options.build_arg)).values()
    except UserError as error:
        sys.exit(str(error))
    for warning in (warning for image in images for warning in image.warnings()):
        print(warning, file=sys.stderr)
    print("matrix=" + json.dumps({"include": [_row(image) for image in images]}, separators=(",", ":")))
