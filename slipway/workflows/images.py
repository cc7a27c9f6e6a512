"""How the `images` section reaches the scripts."""

import re
from collections.abc import Mapping
from posixpath import normpath

from slipway.spec.images import PLACEHOLDER, Images

from .actions import use
from .emit import Tree, expr, literal
from .renderer import Renderer
from .requirements import Setting

BASE_COMMIT = expr("github.event.pull_request.base.sha || github.event.merge_group.base_sha")
STAGED_FOLDER = f"{expr('runner.temp')}/staged"
BUILD_SECRETS = {"BUILD_SECRETS": "For the images' BUILD.secrets: one NAME=<JSON string> a line"}
"""The secret through which a reusable workflow that builds images gets the stack's `images.secrets`."""


def build_args(arguments: Mapping[str, str], **values: str) -> str:
    """Return KEY=VALUE lines, with each placeholder replaced."""
    values = {"commit": expr("github.sha"), "repo": expr("github.repository"), **values}
    lines = []
    for key, value in arguments.items():
        parts = re.split(PLACEHOLDER, value)
        lines.append(f"{key}=" + "".join(values[p] if i % 2 else literal(p) for i, p in enumerate(parts)) + "\n")
    return "".join(lines)


def changes(images: Images, *more: str) -> Tree:
    """Return the environment from which a script tells whether a pull request changes the images."""
    context = normpath(images.context)
    within = ".dockerignore" if context == "." else f"{context}/**"
    # The last match decides, so a `!` in the stack can leave out part of the context, but not the Dockerfile.
    paths = [within, *images.paths, images.matrix, images.dockerfile, f"{images.dockerfile}.dockerignore", *more]
    return {"BASE_COMMIT": BASE_COMMIT, "DOCKER_PATHS": "".join(f"{path}\n" for path in dict.fromkeys(paths))}


def wave_count(images: Images) -> int:
    """Return the length of the longest chain of targets in `after`."""

    def wave(target: str) -> int:
        return wave(images.after[target]) + 1 if target in images.after else 1

    return max(map(wave, images.after), default=1)


def secret_settings(images: Images) -> list[Setting]:
    return [Setting(name, "a secret that image builds use") for name in images.secrets if name != "GITHUB_TOKEN"]


def pass_build_secrets(renderer: Renderer) -> dict[str, str]:
    """Return what a caller passes to a workflow that builds images."""
    settings = secret_settings(renderer.repo.images) if renderer.repo.images else []
    lines = "".join(f"{setting.key}={expr(f'toJSON({renderer.secret(setting)})')}\n" for setting in settings)
    return {"BUILD_SECRETS": lines} if lines else {}


def build_env(images: Images) -> Tree:
    """Return the settings of build_image.py that are the same for every build."""
    env: Tree = {"DOCKERFILE": images.dockerfile, "CONTEXT": images.context}
    if images.secrets:
        lines = [expr("secrets.BUILD_SECRETS")] if secret_settings(images) else []
        if "GITHUB_TOKEN" in images.secrets:
            lines.append(f"GITHUB_TOKEN={expr('toJSON(github.token)')}")
        env |= {"BUILD_SECRET_NAMES": " ".join(images.secrets), "BUILD_SECRETS": "\n".join(lines)}
    return env


def download_digests(when: str | None = None) -> Tree:
    inputs: Tree = {"pattern": "staged-*", "merge-multiple": True, "path": STAGED_FOLDER}
    return use("actions/download-artifact", "Download the staged digests", inputs, when=when)
