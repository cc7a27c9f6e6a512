"""What jobs know of the stack. The renderer writes it to the library's repo, as JSON under a comment."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from slipway.spec import tag_form

from .job import StepError

PATH = ".github/slipway.lock"


@dataclass(frozen=True)
class ImageSettings:
    config: str
    """The path of the image config."""
    changes: list[str]
    """A path filter for the changes that count as changes to the images."""
    dockerfile: str = "docker/Dockerfile"
    context: str = "."
    commit_args: dict[str, str] = field(default_factory=dict)
    release_args: dict[str, str] = field(default_factory=dict)
    """These two still hold their placeholders."""
    secrets: list[str] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)
    """Globs of the repositories that the stack lets the repo publish to."""
    ecr_account: str = ""
    """The AWS account that a staging repository must be in."""
    trusted_cache: bool = False
    """Whether staging keeps a layer cache that no pull request can write."""
    publish: dict[str, list[str]] = field(default_factory=dict)
    """The tags that the pipelines `push` and `daily` set."""
    are_released: bool = True
    """Whether a release sets the config's TAGS."""
    open_registry: str = ""
    """A registry to which any of the repo's workflows can push. A release pulls nothing from there."""


@dataclass(frozen=True)
class Settings:
    library: str
    """The repo's key in the stack."""
    owner: str
    tools: str
    """The tools repo, as OWNER/NAME@COMMIT."""
    protected: list[str]
    """The protected branches and patterns, the default branch first."""
    terms: dict[str, Any]
    """What the library's file is checked against and planned with, as `slipway.spec.library` reads it."""
    checkout: dict[str, Any] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)
    stack: str = ""
    """The stack's name, if the repo may use a pool. `slipway shell` asks for it."""
    production: bool = False
    release_tags: str = tag_form.DEFAULT
    index_url: str = ""
    """The index that serves a tag's packages, if the repo has a release."""
    nightly: str = ""
    """Where a nightly goes, if the repo has one: pypi or github."""
    pins: dict[str, str] = field(default_factory=dict)
    """Each outside image that the stack names, with its digest, by its reference."""
    resolves_tags: bool = False
    """Whether the library names outside images itself, so that the plan has to look them up."""
    images: ImageSettings | None = None
    packages: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The packages that a release builds, by name. The name is empty if the stack lists none."""
    builds: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The builds of wheels by the repo's own command, by the name of the leg that runs each."""

    @property
    def default_branch(self) -> str:
        return self.protected[0]

    @classmethod
    def load(cls, checkout: Path = Path()) -> "Settings":
        try:
            return cls.parse((checkout / PATH).read_text("utf-8-sig", errors="replace"))
        except OSError as error:
            raise StepError(f"{PATH} cannot be read: {error.strerror}. Slipway writes it at `pulumi up`.") from None

    @classmethod
    def parse(cls, text: str) -> "Settings":
        try:
            data = json.loads("\n".join(line for line in text.splitlines() if not line.startswith("#")))
            images = data.pop("images", None)
            return cls(**data, images=images and ImageSettings(**images))
        except (ValueError, TypeError, AttributeError) as error:
            raise StepError(
                f"{PATH} was edited, or is for another version of Slipway ({error}). Take it from the base branch, "
                "and use the version that its `tools` names."
            ) from None
