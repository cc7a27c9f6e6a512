"""The tasks of each pipeline, from the library's file and the stack's terms. Pure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from graphlib import TopologicalSorter

from slipway.spec import Leg, Repo
from slipway.spec.filters import matches
from slipway.spec.legs import QUALITY, awaited
from slipway.spec.runs_on import runs_on

from ..settings import Settings
from ..tasks import LegDefinition, Task, digest
from . import losses, packaging_files
from .runs import PACKAGE, own_job_id

PULL_REQUEST_PIPELINES = ("pr-cpu", "pr-gpu", "pr-gpu-secrets", "pr-docker")
PIPELINES = (*PULL_REQUEST_PIPELINES, "push", "daily", "release", "release-docker")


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
    """The daily legs that a manual run names, in lower case."""
    base: str = ""
    """What git calls the commit that a pull request or a merge group would be merged into."""
    added_or_removed: Sequence[str] = ()


@dataclass(frozen=True)
class ImageToBuild:
    name: str
    wave: int
    bases: Sequence[str] = ()


def legs_of(pipeline: str, repo: Repo) -> dict[str, Leg]:
    """Return the legs that the pipeline can ever run, but for those that it runs only because others wait for them."""
    if pipeline == "release":
        return repo.wheel_legs
    promotes = bool(repo.release and repo.release.images)

    def belongs(leg: Leg) -> bool:
        on_pull_requests = bool({"pr", "merge-queue"} & {*leg.when})
        return {
            "pr-cpu": on_pull_requests and not leg.costly,
            "pr-gpu": on_pull_requests and leg.costly,
            "pr-gpu-secrets": on_pull_requests and repo.fork_secrets and bool(leg.pool and leg.secrets),
            "pr-docker": "pr-docker" in leg.when and leg.on_own_image,
            "push": "push" in leg.when or repo.publishing_waits_for(leg),
            "daily": "daily" in leg.when,
            "release-docker": "release" in leg.when and leg.required and leg.on_own_image and promotes,
        }[pipeline]

    return {name: leg for name, leg in repo.tests.items() if belongs(leg)}


def helpers_of(pipeline: str, repo: Repo) -> dict[str, Leg]:
    """A job cannot wait for one in another workflow, so `pr-gpu` can run the hosted legs too."""
    return legs_of("pr-cpu", repo) if pipeline == "pr-gpu" else {}


def lints(pipeline: str, repo: Repo) -> bool:
    trigger = "pr" if pipeline in ("pr-cpu", "pr-gpu", "pr-docker") else pipeline
    return repo.quality is not None and trigger in repo.quality.when


def stages_images(pipeline: str, repo: Repo) -> bool:
    if "staging" in repo.lost:
        return False
    if not repo.images or pipeline == "push":
        return bool(repo.images and repo.images.publish.push)
    if pipeline == "daily":
        return bool(repo.images.publish.daily) or any("daily" in leg.when for leg in repo.tests.values())
    return pipeline in ("pr-docker", "release-docker")


def own_jobs_of(pipeline: str, repo: Repo) -> list[str]:
    trigger = {"pr-cpu": "pr", "push": "push", "daily": "daily"}.get(pipeline)
    return [name for name, job in repo.jobs.items() if trigger in job.when]


def checks_packages(pipeline: str, repo: Repo) -> bool:
    return pipeline == "pr-cpu" and bool(repo.release and repo.release.has_packages)


def exists(pipeline: str, repo: Repo) -> bool:
    """Return whether the pipeline has anything to do."""
    if pipeline.startswith("release"):
        return bool(repo.release and (pipeline == "release" or repo.release.images))
    if pipeline == "pr-docker" or stages_images(pipeline, repo):
        return stages_images(pipeline, repo)
    lints_itself = pipeline in ("pr-cpu", "push") and lints(pipeline, repo)
    return (
        lints_itself or checks_packages(pipeline, repo) or bool(legs_of(pipeline, repo) or own_jobs_of(pipeline, repo))
    )


def call_for(leg: Leg, repo: Repo, *, staged_in_ecr: bool | None) -> str:
    """Return the job of a stage that runs the leg. Only `ecr` has an AWS identity, and a pool's nodes have theirs.

    `staged_in_ecr` is None in a pipeline that stages no images.
    """
    if leg.pool:
        return "pool"
    is_private = bool(repo.images and "ecr" in repo.images.private)
    return "ecr" if leg.on_own_image and (is_private if staged_in_ecr is None else staged_in_ecr) else "leg"


def is_whole_run(repo: Repo, occasion: Occasion) -> bool:
    """A daily run on a leg's own schedule, or one that chooses its legs, does nothing but those legs."""
    return not occasion.chosen and occasion.schedule in ("", repo.daily.default)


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
            legs[name] = replace(self._leg(name, leg), is_helper=True)
        # A release's own jobs see to it that the lint comes first.
        waves = self._link(legs, [] if self.name == "release" else lint, builds, images)
        for image in images:
            earlier = [builds[each.name] for each in images if each.wave < image.wave]
            earlier += [legs[name] for name, wave in waves.items() if wave < image.wave and legs[name].required]
            builds[image.name].after.extend(task.id for task in earlier)
            builds[image.name].wants.extend(builds[base].id for base in image.bases)
        release = self.repo.release if self.name == "release" else None
        wheels = [self._leg(name, leg) for name, leg in release.build_legs.items()] if release else []
        if release:
            lint = [replace(task, track="lint") for task in lint]
            wheels = [replace(task, track="wheels") for task in wheels]
        tasks = (*lint, *builds.values(), *wheels, *legs.values(), *self._package(), *self._own_jobs())
        by_id = {task.id: task for task in tasks}
        order = TopologicalSorter({id: task.after for id, task in by_id.items()}).static_order()
        return [by_id[id] for id in order]

    def coverage(self, due: Iterable[Task]) -> list[Task]:
        """Return the task that combines the coverage of these legs, if the pipeline has one."""
        legs = [task for task in due if task.kind == "leg" and task.required]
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
        graph, wave_of = awaited(self.repo.tests), {image.name: image.wave for image in images}
        # What a leg that is not in this pipeline waits for, those that name it wait for too.
        stands_for: dict[str, list[str]] = {QUALITY: [task.id for task in lint]}
        waves: dict[str, int] = {}
        for name in TopologicalSorter(graph).static_order():
            if name not in graph:
                continue
            image = self.repo.tests[name].image
            after = list(dict.fromkeys(id for earlier in graph[name] for id in stands_for[earlier]))
            own_wave = wave_of.get(image, 0) if name in legs else 0
            waves[name] = max([own_wave, *(waves.get(earlier, 0) for earlier in graph[name])])
            stands_for[name] = [legs[name].id] if name in legs else after
            if name in legs:
                legs[name].after.extend([*after, *([builds[image].id] if image in builds else [])])
                legs[name].wants.extend(legs[name].after)
        return {name: wave for name, wave in waves.items() if name in legs and self.repo.tests[name].image in builds}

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
            "trusted": self.name != "pr-docker",
            # What will be published reads no cache that a pull request can write.
            "cache": self.settings.images.trusted_cache or not publishes,
        }
        return Task(
            "build",
            image.name,
            self._id(image.name, route),
            call="build",
            route=route,
            why_not=self._why_no_images(),
            skips_drafts=self._skips_drafts,
            is_helper=not is_whole_run(self.repo, self.occasion),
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
        why_not = "" if is_whole_run(self.repo, self.occasion) else "this run is only for some legs"
        for name in own_jobs_of(self.name, self.repo):
            yield Task("job", name, own_job_id(name), why_not=why_not)

    def _leg(self, name: str, leg: Leg) -> Task:
        staged, release = leg.on_own_image and stages_images(self.name, self.repo), self.repo.release
        wheel = self.name == "release" and name in self.repo.tests and bool(release and release.has_packages)
        definition = LegDefinition.of(name, leg, staged=staged, wheel=wheel)
        definition = replace(definition, image=self.settings.pins.get(leg.image, leg.image))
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
            call_for(leg, self.repo, staged_in_ecr=bool(images.ecr_account) if images and staged else None),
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
        if self.name in PULL_REQUEST_PIPELINES and (reason := self._why_not_before_the_merge(leg)):
            return reason
        if occasion.chosen and not occasion.chosen & {name.lower(), leg.key.lower()}:
            return "this run did not choose it"
        if occasion.schedule not in ("", cron := leg.cron or self.repo.daily.default):
            return f"it runs on the schedule {cron}"
        # A changed image can break a leg whatever else has changed, so pr-docker does not look at `paths`.
        follows_paths = self.name in ("pr-cpu", "pr-gpu", "pr-gpu-secrets") or (
            self.name == "push" and not self.repo.publishing_waits_for(leg)
        )
        if follows_paths and leg.paths and occasion.changed is not None and not matches(leg.paths, occasion.changed):
            return "no changed file matches its paths"
        return ""

    def _why_not_before_the_merge(self, leg: Leg) -> str:
        moves = self.repo.fork_secrets and bool(leg.pool and leg.secrets) and not self.occasion.has_secrets
        if self.name == "pr-gpu" and moves:
            return "it runs in pr-gpu-secrets"
        if self.name == "pr-gpu-secrets" and not moves:
            return "it runs in pr-gpu"
        if self.name == "pr-docker" and not self.occasion.can_stage:
            return "this pull request's images are built, but not staged"
        if not self._on_a_pull_request:
            stays_out = "merge-queue" not in leg.when and (leg.label or not leg.required)
            return "it does not run in the merge queue" if stays_out else ""
        if self.name != "pr-docker" and "pr" not in leg.when and not self._in_place_of_the_queue(leg):
            return "it runs in the merge queue"
        return ""
