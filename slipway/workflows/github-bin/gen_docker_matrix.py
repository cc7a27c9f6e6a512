"""Turns an image config into a job matrix, as lines for GITHUB_OUTPUT."""

import argparse
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict

from image_config import ConfigError, Image, find, load


def _entry(image: Image) -> dict[str, object]:
    entry: dict[str, object] = {"IMAGE_NAME": image.name, "TAGS": image.tags, "TARGET": image.target, **image.args}
    build = {key: value for key, value in asdict(image.build).items() if value}
    return entry | {"BUILD": build} if build else entry


def _matrix(images: Iterable[Image]) -> str:
    return json.dumps({"include": [_entry(image) for image in images]}, separators=(",", ":"))


def mask_proof(text: str) -> str:
    """Return a JSON string in which no name stands as written. GitHub drops a job's output that holds a secret."""
    return '"' + "".join(f"\\u{ord(character):04x}" for character in text) + '"'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("-b", "--build-arg", action="append", default=[], metavar="KEY=VALUE", help="for every image")
    parser.add_argument("--only", metavar="NAMES", help="also print `selected=`, with these images (all if empty)")
    parser.add_argument("--names", action="store_true", help="print only `names=`, which survives GitHub's masking")
    options = parser.parse_args()
    try:
        images = load(options.file, options.build_arg)
        selected = [find(images, name, "--only", options.file) for name in (options.only or "").split() or images]
    except ConfigError as error:
        sys.exit(str(error))
    for warning in (warning for image in images.values() for warning in image.warnings()):
        print(warning, file=sys.stderr)
    if options.names:
        print(f"names={','.join(mask_proof(image.name) for image in selected)}")
        return
    print(f"matrix={_matrix(images.values())}")
    if options.only is not None:
        print(f"selected={_matrix(selected)}")


if __name__ == "__main__":
    main()
