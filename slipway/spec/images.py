"""A repo's `images` section."""

import re
from posixpath import normpath
from typing import Annotated

from pydantic import AfterValidator, field_validator

from .fields import (
    EnvName,
    Line,
    Named,
    RepoPath,
    Section,
    Several,
    matching,
)
from .filter_fields import CHARACTER_CLASS
from .filters import for_path, without_repeats

PLACEHOLDER = r"(?<!\$)\{(commit|repo|version|index)\}"
"""What `commit_args` and `release_args` can name."""

_IMAGE_PATH = rf"!?(?:\*|\\?\+|(?:[\w .@/-]|{CHARACTER_CLASS})\??)+"

Stage = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_.-]*", "the name of a Dockerfile stage")]
_ECR = r"ecr(:[a-z0-9]+([._/-][a-z0-9]+)*)?"
Login = Annotated[
    str, matching(f"dockerhub|ghcr|{_ECR}", "dockerhub, ghcr, ecr, or ecr:NAME with the name of an ECR repository")
]
RegistryName = Annotated[
    str,
    matching(
        f"dockerhub|ghcr(:token)?|{_ECR}",
        "dockerhub, ghcr, ghcr:token, ecr, or ecr:NAME with the name of an ECR repository",
    ),
]
BuildSecret = Annotated[
    str,
    matching(
        r"GITHUB_TOKEN|(?i:(?!GITHUB_)[A-Z_][A-Z0-9_]{0,99})",
        "GITHUB_TOKEN, or a name that GitHub allows for a secret: letters, digits and _, with no leading digit",
    ),
]


def _as_filter(paths: tuple[str, ...]) -> tuple[str, ...]:
    """These may also be plain paths: a folder stands for all that is in it, and a + is part of a name."""
    patterns = []
    for written in paths:
        sign = "!" if written.startswith("!") else ""
        path = re.sub(r"(?<![]\\])\+", r"\\+", normpath(written.removeprefix("!")).lstrip("/"))
        forms = ["**"] if path in ("", ".") else [path] if "*" in path else [path, f"{path}/**"]
        patterns += [sign + form for form in forms]
    return without_repeats(patterns)


ImagePaths = Annotated[
    Several[Annotated[str, matching(_IMAGE_PATH, "a path or a pattern such as docker/**")]], AfterValidator(_as_filter)
]


class Publish(Section):
    """Tags for the images between releases. They can hold `{name}`, `{branch}`, `{commit}` and `{date}`."""

    push: Several[Line] = ()
    """The tags to set after a push to a protected branch, once the `push` legs have passed on the new images."""
    daily: Several[Line] = ()
    """The tags to set once the `daily` legs have passed on the new images."""

    @field_validator("push", "daily", mode="before")
    @classmethod
    def _is_quoted(cls, value: object) -> object:
        if isinstance(value, dict):
            raise ValueError('YAML reads a value that starts with { as a map. Put it in quotes, as in "{branch}"')
        return value

    @property
    def on_any(self) -> bool:
        return bool(self.push or self.daily)


class Images(Section):
    """The Docker images that the repo builds, and the private ones that it pulls."""

    matrix: RepoPath = ""
    """The image config file in the repo. Only `private` can do without it."""
    dockerfile: RepoPath = "docker/Dockerfile"
    """The Dockerfile of each image whose `BUILD` names none."""
    context: RepoPath = "."
    """The build context of each image whose `BUILD` names none."""
    paths: ImagePaths = ()
    """What counts as a Docker change besides the Dockerfile, the image config and a context other than `.`. The
    syntax is that of GitHub's `paths`."""
    after: Named[Stage, Stage] = {}
    """For a target, the target whose images must be built and have passed their legs first."""
    commit_args: Named[EnvName, Line] = {}
    """Build arguments for every build but a release's. `{commit}` and `{repo}` stand for what is being built."""
    release_args: Named[EnvName, Line] = {}
    """Build arguments for a release. Also `{version}`, and `{index}` for the package index that serves it."""
    secrets: Several[BuildSecret] = ()
    """Secrets from the stack's Pulumi config that an image's `BUILD` may ask for. `GITHUB_TOKEN` is the job's own."""
    registries: Several[RegistryName] = ()
    """Where images may be published: `dockerhub`, `ghcr`, `ghcr:token`, `ecr` or `ecr:NAME`. By default, all three."""
    private: Several[Login] = ()
    """Where legs log in, read-only, for private images: `dockerhub`, `ghcr`, `ecr` or `ecr:NAME`."""
    publish: Publish = Publish()
    """Publish images on a push or daily, with no release."""
    runner: Annotated[str, matching(r"[\w.-]+", "a runner label")] = "ubuntu-24.04"
    """The label of the GitHub-hosted runner that builds images."""

    def __bool__(self) -> bool:
        """Whether the repo builds any. Otherwise it only pulls those of others."""
        return bool(self.matrix)

    @property
    def change_filter(self) -> tuple[str, ...]:
        """What counts as a Docker change, as GitHub's filter patterns."""
        within = ".dockerignore" if normpath(self.context) == "." else self.context
        files = (self.matrix, self.dockerfile, f"{self.dockerfile}.dockerignore")
        # The last match decides, so a `!` in `paths` can leave out part of the context, but not the Dockerfile.
        return without_repeats([*for_path(within), *self.paths, *(each for file in files for each in for_path(file))])
