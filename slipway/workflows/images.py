"""How the `images` section reaches the scripts."""

import re
from collections.abc import Mapping
from posixpath import normpath

from slipway.spec.images import PLACEHOLDER, Images

from .actions import use
from .emit import Tree, expr, literal

BASE_COMMIT = expr("github.event.pull_request.base.sha || github.event.merge_group.base_sha")
STAGED_FOLDER = f"{expr('runner.temp')}/staged"


def build_args(arguments: Mapping[str, str], **values: str) -> str:
    """KEY=VALUE lines, with each placeholder replaced."""
    values = {"commit": expr("github.sha"), "repo": expr("github.repository"), **values}
    lines = []
    for key, value in arguments.items():
        parts = re.split(PLACEHOLDER, value)
        lines.append(f"{key}=" + "".join(values[p] if i % 2 else literal(p) for i, p in enumerate(parts)) + "\n")
    return "".join(lines)


def changes(images: Images, *more: str) -> Tree:
    """The environment from which a script tells whether a pull request changes the images."""
    context = normpath(images.context)
    within = ".dockerignore" if context == "." else f"{context}/**"
    paths = [images.matrix, images.dockerfile, f"{images.dockerfile}.dockerignore", within, *images.paths, *more]
    return {"BASE_COMMIT": BASE_COMMIT, "DOCKER_PATHS": "".join(f"{path}\n" for path in dict.fromkeys(paths))}


def waves(images: Images) -> dict[str, int]:
    """For each target in `after`, the wave that builds it. All other targets are in wave 1."""

    def wave(target: str) -> int:
        return wave(images.after[target]) + 1 if target in images.after else 1

    return {target: wave(target) for target in images.after}


def download_digests(when: str | None = None) -> Tree:
    inputs: Tree = {"pattern": "staged-*", "merge-multiple": True, "path": STAGED_FOLDER}
    return use("actions/download-artifact", "Download the staged digests", inputs, when=when)
