"""The repo's own images, as one run's plan sees them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from slipway.spec.filters import matches
from slipway.spec.library import PATH, locate, read_library
from slipway.spec.problems import SpecError

from .. import changes
from ..images import config as image_config
from ..images import sources
from ..images.config import Config
from ..job import StepError, tell
from ..settings import ImageSettings
from ..tasks import Task
from . import waves
from .pipelines import helpers_of, legs_of, stages_images
from .run_tasks import ImageToBuild, Pipeline

DOCKER_WORKFLOWS = ".github/workflows/*docker*.yaml"


class RunImages:
    """A config that cannot be read fails only the runs that need it, and they still start their other tasks."""

    def __init__(self, pipeline: Pipeline, commit: str, *, is_checked_out: bool = True) -> None:
        """`commit` is the one that the legs test."""
        self._pipeline, self._error = pipeline, ""
        self._config: Config | None = None
        self._to_build: list[ImageToBuild] = []
        self._changed: set[str] = set()
        self._are_changed = False
        name, repo, images = pipeline.name, pipeline.repo, pipeline.settings.images
        self._legs = legs_of(name, repo) | helpers_of(name, repo)
        if name == "release":
            # These are checked now, so that no package is published before they fail.
            self._legs |= legs_of("release-docker", repo) | (repo.release.build_legs if repo.release else {})
        self._stages, self._checks = stages_images(name, repo), name == "release" and self._releases_images
        if not (images and repo.images) or not (self._stages or self._checks or self._users):
            return
        try:
            self._config = self._read(images.config, commit, is_checked_out)
            if self._stages or self._checks:
                self._order(self._config, repo.images.after)
        except StepError as error:
            self._error = str(error)
        if pipeline.occasion.event in ("pull_request", "merge_group"):
            paths, config = pipeline.occasion.changed, self._config or {}
            every = paths is None or self._changes_every_image(paths, images)
            self._changed = {
                name
                for name, image in config.items()
                if every or sources.changed_by(paths or (), image, config, images)
            }
            self._are_changed = every or bool(self._changed)

    def _changes_every_image(self, paths: Sequence[str], images: ImageSettings) -> bool:
        if self._pipeline.name != "pr-docker":
            return matches(images.changes, paths)
        return matches([*images.changes, DOCKER_WORKFLOWS], paths) or (PATH in paths and self._has_an_untried_leg())

    def _has_an_untried_leg(self) -> bool:
        """Return whether the change adds or edits a leg that no other pipeline would run before the merge."""
        data = changes.file_at(self._pipeline.occasion.base, PATH)
        try:
            before = read_library(data, self._pipeline.settings.terms).tests
        except SpecError:
            before = {}
        return any("pr" not in leg.when and leg != before.get(name) for name, leg in self._legs.items())

    @cached_property
    def _users(self) -> list[str]:
        return [name for name, leg in self._legs.items() if leg.on_own_image]

    @property
    def _releases_images(self) -> bool:
        release = self._pipeline.repo.release
        return bool(release and release.images) and self._pipeline.occasion.event == "push"

    def _read(self, file: str, commit: str, is_checked_out: bool) -> Config:
        settings = self._pipeline.settings
        if self._pipeline.name == "release-docker":
            return image_config.load(file, image_config.release_args(settings))
        arguments = image_config.commit_args(settings, commit)
        if is_checked_out:
            return image_config.load(file, arguments)
        return image_config.parse(changes.file_at(commit, file) or b"", file, arguments)

    def _order(self, config: Config, after: dict[str, str]) -> None:
        for target in waves.unknown_targets(config, after):
            tell("warning", f'The stack\'s images.after names the target "{target}", which no image has.')
        ordered = waves.in_waves(config, after)
        self._to_build = ordered if self._stages else []

    def tasks(self) -> list[Task]:
        """Return the pipeline's tasks, with a build for each image if it stages them."""
        occasion = replace(self._pipeline.occasion, changes_images=self._are_changed)
        tasks = replace(self._pipeline, occasion=occasion).tasks(self._to_build)
        is_selective = self._pipeline.name == "pr-docker" and self._changed
        return [self._only_if_its_image_changed(task) for task in tasks] if is_selective else tasks

    def _only_if_its_image_changed(self, task: Task) -> Task:
        if task.kind == "build" and task.name not in self._changed:
            return replace(task, is_helper=True)  # A changed image may be based on it.
        if task.kind == "leg" and self._legs[task.name].image not in self._changed:
            return replace(task, why_not="this pull request leaves its image alone")
        return task

    def as_data(self) -> list[dict[str, Any]] | None:
        settings = self._pipeline.settings
        return None if self._config is None else image_config.as_data(self._config, settings, self._changed)

    def problems(self, due: Sequence[Task], library_file: bytes | None) -> tuple[list[str], set[str]]:
        """Return what is wrong with the images that these tasks need, and the ids of the legs that cannot run."""
        users = [task for task in due if task.kind == "leg" and task.name in self._users]
        builds = self._checks or (self._stages and (self._pipeline.name != "pr-docker" or self._are_changed))
        if self._error and (users or builds):
            return self._error.splitlines(), {task.id for task in users}
        if self._config is None or not (images := self._pipeline.settings.images):
            return [], set()
        # A change to the config must not take away an image that a leg needs, even if that leg is not due.
        legs = self._legs if builds else {task.name: self._legs[task.name] for task in users}
        unknown = locate(library_file, waves.unknown_images(legs, self._config, images.config))
        stuck = {task.id for task in users if self._legs[task.name].image not in self._config}
        return [str(problem) for problem in sorted(set(unknown))], stuck
