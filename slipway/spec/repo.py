"""One entry of `repos`."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, PrivateAttr, model_validator

from . import refs, tag_form
from .checkout import Checkout
from .fields import Command, Line, Named, RepoName, RepoPath, Section, Several, Steps, TeamSlug, Text, matching
from .grants import STAGES, Grants, PoolGrant, covering
from .image_config.tags import is_allowed
from .image_names import DOCKER_HUB, registry_of
from .images import Images
from .legs import Leg, LegName, Tests, stage_numbers, with_their_sources, with_their_users
from .own_jobs import OwnJob
from .pipelines import Coverage, Daily, Quality
from .release import Release
from .runners import Dollars

Permission = Literal["pull", "triage", "push", "maintain", "admin"]

_LOGINS = {DOCKER_HUB: "dockerhub", "ghcr.io": "ghcr"}
_NOT_A_REF = r"(?a)(?!refs/|HEAD$|[/.-])(?!.*(\.\.|//|/\.|\.lock(/|$)|[/.]$))"
Branch = Annotated[str, matching(_NOT_A_REF + r"[\w./-]{1,200}", "a branch name: letters, digits, ., /, - and _")]
BranchPattern = Annotated[
    str, matching(_NOT_A_REF + r"[\w./*-]{1,200}", "a branch name, or a pattern such as release/**")
]


class OutsideCheck(Section):
    """A required check that something other than Slipway's workflows reports."""

    app: Annotated[int, Field(ge=1)] | None = None
    """The id of the GitHub App that must report it. Without one, anyone with write access can."""


class LibraryFile(Section):
    """A library's tests and linting. A repo with `grants` has these keys in its own `.github/slipway.yaml`."""

    quality: Quality | None = None
    """Linting."""
    tests: Tests = {}
    """Test legs, by name."""
    skip_drafts: bool = False
    """A draft pull request starts no leg on a pool or a `runner`, and stages no image."""
    coverage: Coverage = Coverage()
    """Combined coverage."""


class Repo(LibraryFile):
    """A GitHub repo and its pipelines. Every section is optional, and only what is asked for is built."""

    description: Annotated[Line, Field(max_length=350)] | None = None
    """The repo's description."""
    visibility: Literal["public", "private", "internal"] | None = None
    """Who can see the repo. A new repo is private unless this says otherwise."""
    default_branch: Branch = "main"
    """The default branch. It is always protected."""
    protect: Several[BranchPattern] = ()
    """More branches to protect. One that is named outright is created and gets the workflow files."""
    teams: Named[TeamSlug, Permission] = {}
    """Each team's access. Teams with `admin` own the workflows, and approve releases and forks' GPU legs."""
    code_owners: Text | None = None
    """CODEOWNERS lines that the stack sets. They go among Slipway's marked lines, which win over the repo's own."""
    reviews: Annotated[int, Field(ge=0, le=10)] = 1
    """The approvals that a pull request needs."""
    merge_queue: bool = False
    """Merge into the branches that are named outright through a merge queue."""
    outside_checks: Named[Annotated[Line, Field(max_length=100)], OutsideCheck] = {}
    """More required checks, by name, such as an old Jenkins job."""
    adopt: bool = False
    """Take over the repo that already has this name, in place of creating one."""
    overwrite: Several[RepoPath] = ()
    """What Slipway may replace of the repo's own: a file's path, or what a refusal names, such as `secrets/NAME`."""
    pull_requests: bool = False
    """Every change to the managed files arrives in a pull request, for the maintainers to review and merge."""
    renamed_from: RepoName | None = None
    """The key that this repo had before. The repo is renamed on GitHub and keeps everything in it."""

    checkout: Checkout = Checkout()
    """LFS files, submodules, and access to other private repos."""
    setup: Steps[Command] = ()
    """Shell commands to run on the runner after each checkout, before the quality check, a leg or a build."""
    grants: Grants | None = None
    """Leave the tests to the library's `.github/slipway.yaml`, which may use these. `{}` is hosted runners alone."""
    monthly_budget_usd: Dollars | None = None
    """The most of the runners' monthly budget that this repo's jobs, and the spares that they keep, may spend."""
    images: Images | None = None
    """Docker images."""
    jobs: Named[LegName, OwnJob] = {}
    """Reusable workflows to call, by name: for docs, chat messages, benchmarks and the like."""
    fork_secrets: bool = False
    """Give a fork's pull request the secrets of its legs, once a maintainer has approved that commit."""
    daily: Daily = Daily()
    """The daily pipeline."""
    release: Release | None = None
    """The release pipeline."""

    _stages: int | None = PrivateAttr(None)
    """In a job, how many stages the workflows were written with."""
    _lost: tuple[str, ...] = PrivateAttr(())
    _ecr: tuple[str, ...] = PrivateAttr(())
    """Globs of the repositories in the stack's ECR that legs may pull from. Only the stack knows its address."""

    @model_validator(mode="after")
    def _spell_out_dockerhub(self) -> "Repo":
        """Turn `release.dockerhub` into the keys that it stands for, so that nothing else needs to know of it."""
        if self.release and self.release.dockerhub and not self.release.images:
            vars(self)["release"] = self.release.model_copy(update={"images": True})
            if self.images and not self.images.registries:
                vars(self)["images"] = self.images.model_copy(update={"registries": ("dockerhub",)})
        return self

    @property
    def protected(self) -> tuple[str, ...]:
        """Every protected branch and pattern, the default branch first."""
        return tuple(dict.fromkeys((self.default_branch, *map(refs.normalized, self.protect))))

    @property
    def branches(self) -> tuple[str, ...]:
        """The protected branches that are named outright, the default branch first."""
        return tuple(branch for branch in self.protected if "*" not in branch)

    @property
    def release_tags(self) -> str:
        """The form of the tags that only admins can make, whether or not they start a release yet."""
        return self.release.tags if self.release else tag_form.DEFAULT

    @property
    def all_legs(self) -> dict[str, Leg]:
        """The test legs, and the builds of wheels that a release runs as legs."""
        return self.tests | (self.release.build_legs if self.release else {})

    @property
    def uses_pools(self) -> bool:
        return bool(self.pool_limits)

    @property
    def uses_runners(self) -> bool:
        return covering(self.all_legs.values(), self.grants).runners

    @property
    def granted(self) -> Grants:
        """What the library's file may use: the `grants`, or else just what the stack's own legs need."""
        return self.grants or covering(self.tests.values())

    @property
    def pool_limits(self) -> dict[str, PoolGrant]:
        """The most that one job may take of each pool, whether it is a leg or a build of wheels."""
        return covering(self.all_legs.values(), self.grants).pools

    @property
    def schedules(self) -> tuple[str, ...]:
        """Every schedule of the daily workflow, the default first."""
        return tuple(dict.fromkeys((*self.daily.cron, *(leg.cron for leg in self.tests.values() if leg.cron))))

    @property
    def stages(self) -> int:
        """How many legs the workflows can run one after another. Linting counts, if a leg waits for it."""
        return self._stages or (STAGES if self.grants else max(stage_numbers(self.all_legs).values(), default=1))

    @property
    def logins(self) -> tuple[str, ...]:
        """Its `images.private`, whether or not it builds any images."""
        return () if self.images is None else self.images.private

    def with_ecr(self, repositories: Iterable[str]) -> "Repo":
        repo = self.model_copy()
        repo._ecr = tuple(repositories)
        return repo

    def pulls_from_ecr(self, leg: Leg) -> bool:
        """Return whether the leg's image is an outside one in the stack's ECR, which the repo may pull."""
        return leg.outside and is_allowed(leg.image, self._ecr)

    def has_a_login_for(self, image: str) -> bool:
        return _LOGINS.get(registry_of(image)) in self.logins or is_allowed(image, self._ecr)

    @property
    def knows_its_legs(self) -> bool:
        """False in a stack that leaves them to the library's file."""
        return not self.grants or self._stages is not None

    @property
    def lost(self) -> tuple[str, ...]:
        """What an ejected repo had, and has no more: "pools", and "staging" for its registry in ECR."""
        return self._lost

    @property
    def wheel_sources(self) -> dict[str, Leg]:
        """The legs whose files go into a release's wheels. They run before there is a wheel to test."""
        builds = self.release.build_legs if self.release else {}
        names = with_their_sources(builds, self.tests | builds) if builds else set[str]()
        return {name: leg for name, leg in self.tests.items() if name in names}

    @property
    def wheel_legs(self) -> dict[str, Leg]:
        """The legs that a release runs before it uploads anything: on its wheels, or else on the checkout."""
        if not self.release:
            return {}
        legs = {name: leg for name, leg in self.tests.items() if "release" in leg.when and leg.required}
        for name in self.wheel_sources:
            legs.pop(name, None)
        if not self.release.images:
            return legs
        # The others run on the images that are about to be published. A costly leg is paid for twice only if named.
        again = {name for name, leg in legs.items() if not leg.costly or self.release.testers & {name, leg.key}}
        again = again if self.release.has_packages else set()
        return {name: leg for name, leg in legs.items() if not leg.on_own_image or name in again}

    @property
    def legs_for_approved_forks(self) -> set[str]:
        """With `fork_secrets`, the legs that need a secret, themselves or for the files that they download."""
        if not self.fork_secrets:
            return set()
        return with_their_users((name for name, leg in self.tests.items() if leg.secrets), self.tests)

    def publishing_waits_for(self, leg: Leg) -> bool:
        """Return whether a push publishes images only once this leg has passed.

        Such a leg runs whatever its `paths`, or a change to the docs would publish what failed one push earlier.
        """
        tests_the_images = leg.on_own_image and "pr-docker" in leg.when and not leg.label
        return (
            bool(self.images and self.images.publish.push) and leg.required and ("push" in leg.when or tests_the_images)
        )

    @property
    def admins(self) -> tuple[str, ...]:
        return tuple(sorted(team for team, permission in self.teams.items() if permission == "admin"))
