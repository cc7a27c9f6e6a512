"""The jobs that every pipeline has: its plan, the calls that run what is due, and those that judge and report."""

from collections.abc import Sequence

from slipway.ci.plan.pipelines import own_jobs_of
from slipway.ci.plan.stages import LATER, OPTIONAL_TRACKS, optional_tracks
from slipway.spec.own_jobs import RESULT, OwnJob

from ..emit import Node, Noted, Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..renderer import READ, Renderer, local_workflow
from ..requirements import Setting
from ..stages import READ_RUNS, Chain, Room, passed_on

_READ_JOBS: Tree = {"actions": READ_RUNS["actions"]}
_TITLES = {
    "legs": "Required legs",
    "optional": "Optional legs",
    "later": "Later legs",
    "lint": "Code quality",
    "wheels": "Own wheels",
}
"""Each has a space, by which a gate tells these calls from the repo's own `jobs`."""


def own_job(renderer: Renderer, job: OwnJob, result: str = "success") -> Tree:
    """Return the call of one of the repo's `jobs`. `result` is what it is told of the legs."""
    granted = {str(scope): Noted(level, "the stack asks for it") for scope, level in job.permissions.items()}
    body: Tree = {"permissions": {**READ, **granted}, "uses": local_workflow(job.uses) if job.is_local else job.uses}
    if inputs := job.inputs:
        body["with"] = {
            key: each.replace(RESULT, result) if isinstance(each, str) else each for key, each in inputs.items()
        }
    if job.secrets:
        purpose = "a secret that one of the repo's jobs names"
        body["secrets"] = {name: expr(renderer.secret(Setting(key, purpose))) for name, key in job.secrets.items()}
    return body


class Planned(Jobs):
    """A pipeline's jobs, the first of which is `plan`."""

    def __init__(self, renderer: Renderer, pipeline: str, first: Sequence[Tree] = (), **more_outputs: Node) -> None:
        """`first` holds steps that must pass before anything is planned."""
        self._on_pull_requests = pipeline.startswith("pr-")
        super().__init__(renderer, only_ours=not self._on_pull_requests)
        self.pipeline, self.room, self._outputs = pipeline, Room(renderer, pipeline), outputs("plan", "id")
        self._outputs |= more_outputs
        steps = [*first, renderer.action("plan", {"pipeline": pipeline}, id="plan")]
        permissions = READ | READ_RUNS if self._on_pull_requests else READ
        self.add("plan", "Plan", hosted(steps, permissions=permissions, outputs=self._outputs))

    @property
    def optional_tracks(self) -> tuple[str, ...]:
        if all(leg.required for leg in self.room.legs):
            return ()
        can_wait = self.room.stages_images or self.renderer.repo.stages > 1
        return optional_tracks(self.pipeline, can_wait=can_wait)

    def output(self, name: str) -> str:
        self._outputs.update(outputs("plan", name))
        return f"needs.plan.outputs.{name}"

    def due(self, word: str) -> str:
        """Return the condition that the plan has said this word."""
        return f"contains({self.output('due')}, ':{word}:')"

    def track(self, track: str, *, needs: Sequence[str] = (), unless_failed: Sequence[str] = ()) -> str:
        """Add the call that runs one track. A plan that has failed may still have some tasks for it."""
        routing, chain = self.output(track), Chain.of(self.room)
        call = self.renderer.call(chain.workflow, {"track": expr(f"fromJSON({routing})")}, passed_on(self.room.secrets))
        after = ["plan", *(job for job in ("legs", *OPTIONAL_TRACKS) if track == LATER and job in self.all)]
        return self.add(
            track, _TITLES[track], call, needs=needs, unless_failed=unless_failed, after=after, when=routing
        )

    def all_tracks(self) -> None:
        for track in ("legs", *self.optional_tracks) if self.room.calls else ():
            self.track(track)

    def own_jobs(self) -> None:
        repo = self.renderer.repo
        jobs = {f"job-{number}": name for number, name in enumerate(own_jobs_of(self.pipeline, repo), 1)}
        told = [id for id, name in jobs.items() if repo.jobs[name].after]
        # Off a pull request, a run that is cancelled or cannot be planned is news too.
        always, has_no_plan = not self._on_pull_requests, "needs.plan.result == 'failure'"
        has_no_plan += " && !(inputs.legs || inputs.env)" if self.pipeline == "daily" else ""

        def any_is_due(ids: Sequence[str]) -> str:
            reasons = [*map(self.due, ids), *([has_no_plan] if always else [])]
            return f"({' || '.join(reasons)})" if len(reasons) > 1 else reasons[0]

        if told:
            step = {"id": "tests", **self.judging({"judge": "result", "table": "false"})}
            body = hosted([step], permissions=_READ_JOBS if always else READ_RUNS, outputs=outputs("tests", "result"))
            tests = [job for job in ("plan", "legs") if job in self.all]
            self.add("tests", "Result of the tests", body, after=tests, when=any_is_due(told), if_cancelled=always)
        for id, name in jobs.items():
            body = own_job(self.renderer, repo.jobs[name], expr("needs.tests.outputs.result || 'failure'"))
            if id in told:
                self.add(id, name, body, after=["plan", "tests"], when=any_is_due([id]), if_cancelled=always)
            else:
                self.add(id, name, body, after=["plan"], when=self.due(id))

    def gate(self, name: str, *, table: Node = "false", permissions: Tree = _READ_JOBS) -> str:
        """Add the job that fails unless every required task that is due has passed."""
        body = hosted([self.judging({"table": table})], permissions=permissions)
        return self.last("gate", name, body, apart_from=OPTIONAL_TRACKS)

    def judging(self, inputs: Tree, env: Tree | None = None) -> Tree:
        given = {name: value for name, value in inputs.items() if value}
        return self.renderer.action("gate", {"needs": expr("toJSON(needs)"), **given}, env=env)

    def report(self, *conditions: str, to_wake: Tree | None = None) -> None:
        """Add the job that writes the table of the run's legs. `to_wake` permits it to re-run a newer run."""
        step = self.renderer.action("gate", {"judge": "wake" if to_wake else "nothing"})
        self.last("report", "Report", hosted([step], minutes=5, permissions=to_wake or {}), *conditions)
