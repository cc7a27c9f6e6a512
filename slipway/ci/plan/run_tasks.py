"""The tasks of one run of a pipeline, and why any is not due. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from graphlib import TopologicalSorter

from slipway.spec import Leg, Repo
from slipway.spec.filters import matches
from slipway.spec.legs import QUALITY, awaited, downloaded
from slipway.spec.own_jobs import OwnJob
from slipway.spec.runs_on import runs_on

from ..settings import Settings
from ..tasks import LegDefinition, Task, digest
from . import losses, packaging_files
from .due import Due
from .pipelines import (
    PULL_REQUEST_PIPELINES,
    builds_every_day,
    call_for,
    checks_packages,
    helpers_of,
    legs_of,
    lints,
    own_jobs_of,
    stages_images,
)
from .runs import PACKAGE, own_job_id


@dataclass(frozen=True)
class Occasion:
    """What decides the tasks, besides a pull request's labels and whether it is a draft."""

    event: str
    """`pull_request` also stands for `pull_request_target`."""
    changed: Sequence[str] | None = None
    """None if the changed paths cannot be told, as for a new branch."""
    changes_images: bool = False
    stands_for_the_queue: bool = False
    """Whether a pull request's base is protected and has no merge queue."""
    has_secrets: bool = True
    """False for a fork and for Dependabot, which get no secret and no OIDC token."""
    can_stage: bool = True
    schedule: str = ""
    """Empty for a manual run."""
    chosen: frozenset[str] = frozenset()
    """The legs that a manual run names, in lower case."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """What a manual run adds to each leg's `env`."""
    is_protected: bool = True
    """False for a manual run on a ref that anyone with push access can write."""
    base: str = ""
    """What git calls the commit that a pull request or a merge group would be merged into."""
    added_or_removed: Sequence[str] = ()


@dataclass(frozen=True)
class ImageToBuild:
    name: str
    wave: int
    bases: Sequence[str] = ()


def is_whole_run(repo: Repo, occasion: Occasion) -> bool:
    """A daily run on a leg's own schedule, or one that chooses its legs or variables, does nothing but those legs."""
    return not (occasion.chosen or occasion.variables) and occasion.schedule in ("", repo.daily.default)


@dataclass(frozen=True)
class Pipeline:
    name: str
    repo: Repo
    settings: Settings
    occasion: Occasion

    def tasks(self, images: Sequence[ImageToBuild] = ()) -> list[Task]:
        """Return every task that the pipeline has, due or not, each after those that it waits for."""
        lint, builds = list(self._lint()), {image.name: self._build(image) for image in images}
        legs = {name: self._leg(name, leg) for name, leg in legs_of(self.name, self.repo).items()}
        for name, leg in helpers_of(self.name, self.repo).items():
            task, is_helper = self._leg(name, leg), not self._is_chosen(name, leg)
            can_be_awaited = not is_helper or (self.name == "pr-gpu" and {"pr", "merge-queue"} & {*leg.when})
            why_not = task.why_not if can_be_awaited else "no leg that is due downloads its files"
            legs[name] = replace(task, is_helper=is_helper, why_not=why_not)
        if self.name == "release" and self.repo.release:
            legs |= {name: self._leg(name, leg) for name, leg in self.repo.release.build_legs.items()}
            legs |= {name: replace(legs[name], track="wheels") for name in self._make_the_wheels}
            lint = [replace(task, track="lint") for task in lint]
        # A release's own jobs see to it that the lint comes first.
        waves = self._link(legs, [] if self.name == "release" else lint, builds, images)
        for image in images:
            earlier = [builds[each.name] for each in images if each.wave < image.wave]
            testers = (legs[name] for name, wave in waves.items() if wave < image.wave)
            earlier += [task for task in testers if task.required and not task.is_helper]
            builds[image.name].after.extend(task.id for task in earlier)
            builds[image.name].wants.extend(builds[base].id for base in image.bases)
        tasks = (*lint, *builds.values(), *legs.values(), *self._package(), *self._own_jobs())
        by_id = {task.id: task for task in tasks}
        order = TopologicalSorter({id: task.after for id, task in by_id.items()}).static_order()
        return [by_id[id] for id in order]

    def coverage(self, found: Due) -> list[Task]:
        """Return the task that combines the coverage of the required legs, if the pipeline has one."""
        legs = [task for task in found.tasks if task.kind == "leg" and task.id in found.required]
        if not legs or self.name not in ("pr-cpu", "push", "daily") or not is_whole_run(self.repo, self.occasion):
            return []
        ids, floor = [task.id for task in legs], self.repo.coverage.floor or 0
        definition = {"floor": floor, "legs": [task.name for task in legs]}
        return [Task("coverage", "coverage", digest([floor, sorted(ids)], 8), definition, "coverage", after=ids)]

    def _link(
        self, legs: Mapping[str, Task], lint: Sequence[Task], builds: Mapping[str, Task], images: Sequence[ImageToBuild]
    ) -> dict[str, int]:
        """Make each leg wait for what it names and for its image. Return the wave of each leg on a staged image.

        A leg that waits for one of a later wave joins that wave.
        """
        graph, wave_of = awaited(self._all_legs), {image.name: image.wave for image in images}
        for name in self._make_the_wheels:  # The other legs test those wheels, so they cannot come first.
            graph[name] = tuple(other for other in graph[name] if other in self._make_the_wheels)
        # What a leg that is not in this pipeline waits for, those that name it wait for too.
        stands_for: dict[str, list[str]] = {QUALITY: [task.id for task in lint]}
        waves: dict[str, int] = {}
        for name in TopologicalSorter(graph).static_order():
            if name not in graph:
                continue
            image = self._all_legs[name].image
            after = list(dict.fromkeys(id for earlier in graph[name] for id in stands_for[earlier]))
            own_wave = wave_of.get(image, 0) if name in legs else 0
            waves[name] = max([own_wave, *(waves.get(earlier, 0) for earlier in graph[name])])
            stands_for[name] = [legs[name].id] if name in legs else after
            if name in legs:
                legs[name].after.extend([*after, *([builds[image].id] if image in builds else [])])
                legs[name].wants.extend(legs[name].after)
                legs[name].sources.extend(legs[source].id for source in self._downloads[name])
        return {name: wave for name, wave in waves.items() if name in legs and self._all_legs[name].image in builds}

    @cached_property
    def _all_legs(self) -> dict[str, Leg]:
        return self.repo.all_legs

    @cached_property
    def _downloads(self) -> dict[str, tuple[str, ...]]:
        return downloaded(self._all_legs)

    @cached_property
    def _handed_on(self) -> set[str]:
        return {source for sources in self._downloads.values() for source in sources}

    @cached_property
    def _make_the_wheels(self) -> set[str]:
        """In a release, the builds of wheels and the legs whose files go into them."""
        release = self.repo.release if self.name == "release" else None
        return {*release.build_legs, *self.repo.wheel_sources} if release else set()

    @cached_property
    def _moved(self) -> set[str]:
        """The legs that run in `pr-gpu-secrets` for this pull request, in place of where they usually do."""
        return set() if self.occasion.has_secrets else self.repo.legs_for_approved_forks

    def _is_chosen(self, name: str, leg: Leg) -> bool:
        return bool(self.occasion.chosen & {name.lower(), leg.key.lower()})

    @property
    def _on_a_pull_request(self) -> bool:
        return self.occasion.event == "pull_request"

    @property
    def _skips_drafts(self) -> bool:
        return self.repo.skip_drafts and self._on_a_pull_request

    def _id(self, *parts: object) -> str:
        return digest([*parts, self.settings.setup, self.settings.checkout], 8)

    def _lint(self) -> Iterator[Task]:
        if self.repo.quality and lints(self.name, self.repo):
            command, is_helper = self.repo.quality.run or "", self.name in ("pr-gpu", "pr-docker")
            for python in self.repo.quality.python:
                id, route = self._id(python, command), {"python": python}
                yield Task("lint", f"{QUALITY}-{python}", id, {"command": command}, "lint", route, is_helper=is_helper)

    def _build(self, image: ImageToBuild) -> Task:
        assert self.repo.images
        assert self.settings.images
        publishes = self.name == "release-docker" or bool(self.settings.images.publish.get(self.name))
        route = {
            "push": self.occasion.can_stage,
            "trusted": self.name != "pr-docker" and self.occasion.is_protected,
            # What will be published reads no cache that a pull request can write.
            "cache": self.settings.images.trusted_cache or not publishes,
        }
        is_only_on_request = self.name == "daily" and not builds_every_day(self.repo)
        return Task(
            "build",
            image.name,
            self._id(image.name, route),
            call="build",
            route=route,
            why_not=self._why_no_images(),
            skips_drafts=self._skips_drafts,
            is_helper=not is_whole_run(self.repo, self.occasion) or is_only_on_request,
        )

    def _why_no_images(self) -> str:
        unchanged = self.name == "pr-docker" and not self.occasion.changes_images
        return "this pull request leaves the images alone" if unchanged else ""

    def _package(self) -> Iterator[Task]:
        if self.repo.release and checks_packages(self.name, self.repo):
            changed, folders = self.occasion.changed, [each.path for each in self.repo.release.all_packages.values()]
            is_due = changed is None or packaging_files.are_changed(folders, changed, self.occasion.added_or_removed)
            yield Task("package", PACKAGE, PACKAGE, why_not="" if is_due else "this change leaves the packaging alone")

    def _own_jobs(self) -> Iterator[Task]:
        for name in own_jobs_of(self.name, self.repo):
            job = self.repo.jobs[name]
            label, why_not = (job.label or "") if self._on_a_pull_request else "", self._why_not_the_job(job)
            yield Task("job", name, own_job_id(name), {"after": job.after}, why_not=why_not, label=label)

    def _why_not_the_job(self, job: OwnJob) -> str:
        schedule = self.occasion.schedule
        tells_of_this_schedule = job.after and any(leg.cron == schedule for leg in self.repo.tests.values())
        if not (is_whole_run(self.repo, self.occasion) or tells_of_this_schedule):
            return "this run is only for some legs"
        if job.label and self.occasion.event == "merge_group":
            return "it does not run in the merge queue"
        return self._why_not_these_changes(job.paths)

    def _why_not_these_changes(self, paths: Sequence[str]) -> str:
        changed = self.occasion.changed
        return (
            "no changed file matches its paths" if paths and changed is not None and not matches(paths, changed) else ""
        )

    def _leg(self, name: str, leg: Leg) -> Task:
        staged, release = leg.on_own_image and stages_images(self.name, self.repo), self.repo.release
        wheel = self.name == "release" and name not in self._make_the_wheels and bool(release and release.has_packages)
        definition = replace(
            LegDefinition.of(name, leg, downloads=self._downloads[name], staged=staged, wheel=wheel),
            image=self.settings.pins.get(leg.image, leg.image),
            env=leg.env | dict(self.occasion.variables),
            handed_on=name in self._handed_on,
            # A nightly runs a release's plan in `daily`, whose caches anyone who can push may fill with a run by hand.
            keeps_cache=self.name != "release",
        )
        route = {
            "minutes": leg.timeout_minutes,
            "runner": runs_on(leg.runner),
            "pool": leg.pool,
            "nodes": definition.nodes,
            "gpus": definition.gpus,
            "secrets": list(leg.secrets),
            "staged": staged,
            "may-build": leg.on_own_image and not staged,
        }
        images = self.settings.images
        needs_its_label = self._on_a_pull_request and not self._in_place_of_the_queue(leg)
        return Task(
            "leg",
            name,
            self._id(asdict(definition), route),
            asdict(definition),
            call_for(self.name, leg, self.repo, staged_in_ecr=bool(images.ecr_account) if images and staged else None),
            {key: value for key, value in route.items() if value},
            required=leg.required,
            why_not=losses.why_never(leg, self.repo) or self._why_no_images() or self._why_not(name, leg),
            label=(leg.label or "") if needs_its_label else "",
            skips_drafts=self._skips_drafts and (leg.costly or staged),
        )

    def _in_place_of_the_queue(self, leg: Leg) -> bool:
        return self.occasion.stands_for_the_queue and "merge-queue" in leg.when and self.name != "pr-docker"

    def _why_not(self, name: str, leg: Leg) -> str:
        occasion = self.occasion
        if self.name in PULL_REQUEST_PIPELINES and (reason := self._why_not_before_the_merge(name, leg)):
            return reason
        if occasion.chosen:
            return "" if self._is_chosen(name, leg) else "this run did not choose it"
        if occasion.schedule not in ("", cron := leg.cron or self.repo.daily.default):
            return f"it runs on the schedule {cron}"
        # A changed image can break a leg whatever else has changed, so pr-docker does not look at `paths`.
        follows_paths = self.name in ("pr-cpu", "pr-gpu", "pr-gpu-secrets") or (
            self.name == "push" and not self.repo.publishing_waits_for(leg)
        )
        return self._why_not_these_changes(leg.paths) if follows_paths else ""

    def _why_not_before_the_merge(self, name: str, leg: Leg) -> str:
        if self.name in ("pr-cpu", "pr-gpu") and name in self._moved:
            return "it runs in pr-gpu-secrets"
        if self.name == "pr-gpu-secrets" and name not in self._moved:
            return f"it runs in {'pr-gpu' if leg.costly else 'pr-cpu'}"
        if self.name == "pr-docker" and not self.occasion.can_stage:
            return "this pull request's images are built, but not staged"
        if not self._on_a_pull_request:
            stays_out = "merge-queue" not in leg.when and (leg.label or not leg.required)
            return "it does not run in the merge queue" if stays_out else ""
        if self.name != "pr-docker" and "pr" not in leg.when and not self._in_place_of_the_queue(leg):
            return "it runs in the merge queue"
        return ""
