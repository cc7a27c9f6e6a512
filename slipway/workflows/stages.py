"""The workflows that run whatever a plan has made due: a chain of stages, and one stage.

They hold no leg. A stage has one job for each kind of task, which calls the workflow for that kind with a matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from slipway.ci.plan.losses import why_never
from slipway.ci.plan.pipelines import call_for, helpers_of, legs_of, lints, stages_images
from slipway.ci.plan.stages import AT_ONCE, COVERAGE
from slipway.ci.plan.waves import most_waves
from slipway.spec import Leg

from . import packed_secrets, registries
from .emit import Inline, Noted, Tree, expr
from .jobs import hosted, outputs
from .renderer import Input, Renderer, Reusable, joined
from .requirements import Setting, Side
from .reusable.coverage import COVERAGE_WORKFLOW
from .reusable.docker import BUILD_ALL, BUILD_ONE
from .reusable.pytest import FOR_FORKS, PYTEST_CPU, PYTEST_CPU_ECR, PYTEST_GPU
from .reusable.quality import CODE_QUALITY

READ_RUNS: Tree = {
    "actions": Noted("read", "to see what is due and done"),
    "pull-requests": Noted("read", "to see what is due and done"),
}

_CALLEES = {
    "lint": ("Lint", CODE_QUALITY),
    "build": ("Build", BUILD_ONE),
    "leg": ("Leg", PYTEST_CPU),
    "ecr": ("Leg from ECR", PYTEST_CPU_ECR),
    "pool": ("Leg on a pool", PYTEST_GPU),
}
_PLAIN, _DOCKER, _FORK = "slipway", "slipway-docker", "slipway-fork"


@dataclass(frozen=True)
class Room:
    """What one pipeline's plan can ask for."""

    renderer: Renderer
    pipeline: str

    @cached_property
    def legs(self) -> list[Leg]:
        repo = self.renderer.repo
        builds = repo.release.build_legs if repo.release and self.pipeline == "release" else {}
        legs = [*legs_of(self.pipeline, repo).values(), *(leg for leg in builds.values() if not why_never(leg, repo))]
        has_helpers = repo.stages > 1 or self.pipeline == "daily"
        return [*legs, *helpers_of(self.pipeline, repo).values()] if has_helpers else legs

    @cached_property
    def stages_images(self) -> bool:
        return stages_images(self.pipeline, self.renderer.repo)

    @property
    def lints(self) -> bool:
        only_if_awaited = self.pipeline in ("pr-gpu", "pr-docker")
        return lints(self.pipeline, self.renderer.repo) and not (only_if_awaited and self.renderer.repo.stages == 1)

    @property
    def has_coverage(self) -> bool:
        own = legs_of(self.pipeline, self.renderer.repo).values()
        return self.pipeline in ("pr-cpu", "push", "daily") and any(leg.required for leg in own)

    @property
    def family(self) -> str:
        """Pipelines share their chain, but those that run a fork's code beside secrets or that stage images do not."""
        return _FORK if self.pipeline == "pr-gpu-secrets" else _DOCKER if self.stages_images else _PLAIN

    @property
    def calls(self) -> set[str]:
        repo, in_ecr = self.renderer.repo, registries.Ecr(self.renderer).stages
        staged_in_ecr = in_ecr if self.stages_images else None
        found = {call_for(self.pipeline, leg, repo, staged_in_ecr=staged_in_ecr) for leg in self.legs}
        return found | {call for call, is_used in (("lint", self.lints), ("build", self.stages_images)) if is_used}

    @property
    def leg_secrets(self) -> list[Setting]:
        names = sorted({name for leg in self.legs for name in leg.secrets})
        return [Setting(name, "a secret for the repo's legs") for name in names]

    @property
    def may_build(self) -> bool:
        """Whether a leg may build its own image. An approved fork's leg does so without secrets."""
        return self.family == _PLAIN and any(leg.on_own_image for leg in self.legs)

    @property
    def side(self) -> Side:
        return "pr" if self.pipeline == "pr-docker" else "trusted"

    @property
    def reader_secrets(self) -> list[str]:
        staged = self.stages_images and any(leg.on_own_image for leg in self.legs)
        return registries.DockerHub(self.renderer).reader_secrets(staged=staged) if self.legs else []

    @property
    def secrets(self) -> list[str]:
        """The names of all the secrets that the pipeline passes to its chain."""
        renderer, builds = self.renderer, self.stages_images or self.may_build
        settings = [*self.leg_secrets, *(packed_secrets.for_builds(renderer.repo) if builds else ())]
        names = [renderer.secret(setting).removeprefix("secrets.") for setting in settings]
        names += [*self.reader_secrets, *renderer.checkout_secret] if self.family != _FORK else []
        if self.stages_images:
            names += registries.staging_login(renderer, self.side).secrets
        return list(dict.fromkeys(names))


def passed_on(names: list[str]) -> dict[str, str]:
    return {name: expr(f"secrets.{name}") for name in names}


class Chain:
    """The two workflows that one family of pipelines shares."""

    def __init__(self, renderer: Renderer, family: str) -> None:
        self._renderer, self._family = renderer, family
        rooms = (Room(renderer, pipeline) for pipeline in renderer.planned)
        self._rooms = [room for room in rooms if room.family == family]
        self._calls = [call for call in _CALLEES if any(call in room.calls for room in self._rooms)]
        self._secrets = list(dict.fromkeys(name for room in self._rooms for name in room.secrets))
        self._for_checkout = {} if family == _FORK else renderer.checkout_secret
        self.length = renderer.repo.stages
        if family == _DOCKER and renderer.repo.images:
            # Each wave has its builds, and then its legs.
            self.length = most_waves(renderer.repo.images.after) * (1 + self.length)

    @classmethod
    def of(cls, room: Room) -> "Chain":
        if room.family not in room.renderer.chains:
            room.renderer.chains[room.family] = cls(room.renderer, room.family)
        chain: Chain = room.renderer.chains[room.family]
        return chain

    @cached_property
    def workflow(self) -> Reusable:
        return self._reusable(
            "legs",
            "Runs what a plan has made due, in the order that it needs.",
            dict(self._chain_jobs()),
            {"track": Input("The stages, as the plan gives them")},
        )

    def _reusable(self, name: str, summary: str, jobs: dict[str, Tree], inputs: dict[str, Input]) -> Reusable:
        secrets = dict.fromkeys(self._secrets, "From the stack's config")
        permissions = joined(job["permissions"] for job in jobs.values())
        return Reusable(f"{self._family}-{name}", summary, lambda _: jobs, inputs, secrets, permissions)

    def _chain_jobs(self) -> Iterator[tuple[str, Tree]]:
        stage = self._reusable(
            "stage",
            "Runs one stage's tasks, each in a job of its own.",
            dict(self._stage_jobs()),
            {"stage": Input("The matrices, or what to plan them from")},
        )
        ids = [AT_ONCE, *(f"stage-{number}" for number in range(1, self.length + 1) if self.length > 1)]
        for number, id in enumerate(ids):
            value = f"fromJSON(inputs.track).{id}"
            # A stage that starts nothing is skipped, and the next still waits for those before it.
            order: Tree = (
                {"needs": ids[number - 1], "if": expr(f"!cancelled() && {value}")} if number > 1 else {"if": value}
            )
            call = self._renderer.call(stage, {"stage": expr(f"toJSON({value})")}, passed_on(self._secrets))
            yield id, {"name": id.replace("-", " ").capitalize(), **order, **call}
        if any(room.has_coverage for room in self._rooms):
            value = f"fromJSON(inputs.track).{COVERAGE}"
            passed = "!cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled')"
            head: Tree = {"name": "Coverage", "needs": ids, "if": expr(f"{passed} && {value}")}
            secrets = self._for_checkout if self._renderer.repo.checkout.submodules else {}
            call = self._renderer.call(COVERAGE_WORKFLOW, {"plan": expr("matrix.plan")}, secrets)
            yield COVERAGE, head | {"strategy": Inline({"matrix": expr(f"{value}.{COVERAGE}")})} | call

    def _stage_jobs(self) -> Iterator[tuple[str, Tree]]:
        renderer, ready = self._renderer, "fromJSON(inputs.stage)"
        if self.length > 1:
            inputs = {"plan": expr(f"{ready}.plan"), "stage": expr(f"{ready}.name")}
            step = renderer.action("stage", inputs, id="stage")
            body = hosted([step], permissions=READ_RUNS, outputs=outputs("stage", "ready"))
            yield "plan", {"name": "Plan", "if": f"{ready}.plan", **body}
            ready = "fromJSON(fromJSON(needs.plan.outputs.ready || toJSON(inputs.stage)))"
        for call in self._calls:
            name, callee = _CALLEES[call]
            order: Tree = {"needs": "plan", "if": expr(f"!cancelled() && {ready}.{call}")}
            head: Tree = {"name": name, **(order if self.length > 1 else {"if": f"{ready}.{call}"})}
            strategy = Inline({"fail-fast": False, "matrix": expr(f"{ready}.{call}")})
            yield call, head | {"strategy": strategy} | self._call(call, callee)

    def _call(self, call: str, callee: Reusable) -> Tree:
        renderer, plan = self._renderer, {"plan": expr("matrix.plan")}
        if call == "lint":
            return renderer.call(callee, plan | {"python-versions": f'["{expr("matrix.python")}"]'}, self._for_checkout)
        if call == "build":
            return self._build(callee, plan)
        inputs: Tree = {**plan, "name": expr("matrix.name"), "timeout-minutes": expr("matrix.minutes")}
        if call == "pool":
            inputs |= {"pool": expr("matrix.pool"), "nodes": expr("matrix.nodes"), "gpus": expr("matrix.gpus || 0")}
        elif any(leg.runner for room in self._rooms for leg in room.legs):
            inputs["runner"] = expr("matrix.runner && toJSON(matrix.runner) || ''")
        if self._family == _DOCKER:
            inputs["staged"] = expr("matrix.staged == true")
        if self._family == _FORK:
            inputs["approved-commit"] = expr("github.event.pull_request.head.sha")
        if call == "leg" and renderer.repo.fork_secrets:
            callee = replace(callee, inputs={**callee.inputs, **FOR_FORKS})
        callee = replace(callee, permissions=callee.permissions | registries.reader(renderer).permissions)
        return renderer.call(callee, inputs, self._secrets_of_a_leg() | self._for_checkout)

    def _secrets_of_a_leg(self) -> dict[str, str]:
        """A job gets only those that its row of the matrix names. `secrets[matrix.x]` would send it all of them."""
        settings = {setting.key: setting for room in self._rooms for setting in room.leg_secrets}
        named = "contains(matrix.secrets, '{0}') && toJSON(secrets.{0}) || ''"
        secrets = {"LEG_SECRETS": packed_secrets.packed(settings.values(), named.format)}
        if any(room.may_build for room in self._rooms):
            for_builds = packed_secrets.for_builds(self._renderer.repo)
            secrets["BUILD_SECRETS"] = packed_secrets.packed(
                for_builds, "toJSON(matrix.may-build && secrets.{} || '')".format
            )
        if (token := registries.READ_TOKEN.key) in self._secrets:
            is_private = registries.DockerHub(self._renderer).is_private
            secrets[token] = expr(f"secrets.{token}" if is_private else f"matrix.staged && secrets.{token} || ''")
        return {name: value for name, value in secrets.items() if value}

    def _build(self, callee: Reusable, plan: dict[str, str]) -> Tree:
        renderer = self._renderer
        assert renderer.repo.images
        logins = {side: registries.staging_login(renderer, side) for side in {room.side for room in self._rooms}}
        inputs: Tree = {**plan, "image": expr("matrix.name"), "config": renderer.repo.images.matrix}
        inputs |= {"push": expr("matrix.push"), "cache": expr("matrix.cache")}
        for name, for_pulls in logins["pr"].inputs.items():
            trusted = logins.get("trusted", logins["pr"]).inputs.get(name)
            either = (
                f"matrix.trusted && {trusted} || {for_pulls}" if trusted else f"!matrix.trusted && {for_pulls} || ''"
            )
            value = for_pulls if trusted == for_pulls else either
            inputs[name] = value.strip("'") if value.startswith("'") else expr(value)
        secrets = passed_on(logins["pr"].secrets) | self._for_checkout
        if lines := packed_secrets.packed(packed_secrets.for_builds(renderer.repo), "toJSON(secrets.{})".format):
            secrets["BUILD_SECRETS"] = lines
        job = renderer.call(callee, inputs, secrets)
        renderer.offer(BUILD_ALL)
        return job
