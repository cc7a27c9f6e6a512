"""The jobs of one workflow: what each waits for, why it may be skipped, and the gate that sums them up."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from .actions import checkout_scripts, run
from .emit import Folded, Node, Tree, expr
from .plan import Pipeline, Plan, Rule
from .renderer import READ, Renderer
from .reports import table_steps

RUNNER = "ubuntu-24.04"


def hosted(steps: Sequence[Node], *, minutes: int = 10, permissions: Tree = READ, **more: Node) -> Tree:
    """Return the part of a job that runs steps on a GitHub-hosted runner."""
    return {"runs-on": RUNNER, "timeout-minutes": minutes, "permissions": permissions, **more, "steps": steps}


def outputs(step: str, *names: str) -> Tree:
    return {name: expr(f"steps.{step}.outputs.{name}") for name in names}


def _all_of(conditions: Sequence[str]) -> Node:
    if len(conditions) == 1:
        return expr(conditions[0]) if conditions[0].startswith("!") else conditions[0]
    return Folded([conditions[0], *(f"&& {condition}" for condition in conditions[1:])]) if conditions else None


@dataclass(frozen=True)
class _Job:
    name: str
    needs: Sequence[str]
    conditions: Sequence[str]
    body: Mapping[str, Node]

    @property
    def tree(self) -> Tree:
        head: Tree = {"name": self.name, "needs": list(dict.fromkeys(self.needs)), "if": _all_of(self.conditions)}
        return {**{key: value for key, value in head.items() if value}, **self.body}


class Jobs:
    def __init__(self, renderer: Renderer, pipeline: Pipeline = "release", *, only_ours: bool = False) -> None:
        """With `only_ours`, nothing runs in a copy of the repo under another owner."""
        self.renderer, self.pipeline = renderer, pipeline
        self.plan = Plan()
        self.optional: list[str] = []
        """The jobs whose failure does not count."""
        self.runs: dict[str, list[str]] = {}
        """For a job, the names by which a leg's `after` can wait for it."""
        self._jobs: dict[str, _Job] = {}
        self._guard = [renderer.ours] if only_ours else []
        self._event_conditions: dict[str, str] = {}
        self._after_a_possible_skip: set[str] = set()

    @property
    def ids(self) -> list[str]:
        return [*(["plan"] if self.plan.rules else []), *self._jobs]

    @property
    def tests(self) -> set[str]:
        """The ids of the jobs that run legs."""
        return self.runs.keys() - {"quality"}

    @property
    def all(self) -> dict[str, Node]:
        """Every job by its id. A `plan` job comes first if any job is not always due."""
        found: dict[str, Node] = {}
        if self.plan.rules:
            body = hosted(
                self.plan.steps(self.renderer), permissions=self.plan.permissions, outputs=self.plan.all_outputs
            )
            found["plan"] = _Job("Plan", (), self._guard, body).tree
        for id, job in self._jobs.items():
            if id in self.plan.rules:
                conditions = [each for each in job.conditions if each not in self._guard]
                if self.plan.reads_images and not job.needs and not {"wave", "for"} & self.plan.rules[id].keys():
                    # A broken image config fails the plan, which still answers for the jobs that use no image of it.
                    conditions.insert(0, "!cancelled()")
                job = _Job(job.name, ["plan", *job.needs], [*conditions, f"needs.plan.outputs.{id} == 'due'"], job.body)
            found[id] = job.tree
        return found

    def add(
        self,
        id: str,
        name: str,
        body: Mapping[str, Node],
        *,
        needs: Sequence[str] = (),
        after: Sequence[str] = (),
        when: str | None = None,
        rule: Rule | None = None,
        required: bool = True,
    ) -> str:
        """The job runs if all of `needs` passed, all of `after` passed or were skipped, and `when` and `rule` hold.

        The event alone decides `when`, and the `plan` job decides `rule`. The gate accepts no other reason for a skip.
        """
        conditions = []
        # GitHub skips everything downstream of a skipped job, however far, unless the condition has a status function.
        if after or self._after_a_possible_skip.intersection(needs):
            self._after_a_possible_skip.add(id)
            conditions += ["!cancelled()", *(f"needs.{job}.result == 'success'" for job in needs)]
        if after:
            conditions += [f"!contains(needs.*.result, '{result}')" for result in ("failure", "cancelled")]
        if not needs:
            conditions += self._guard
        if when:
            conditions.append(when)
            self._event_conditions[id] = when
        if rule or self.plan.every_job:
            self.plan.rules[id] = dict(rule or {})
        if not required:
            self.optional.append(id)
        self._jobs[id] = _Job(name, [*needs, *after], conditions, body)
        return id

    def unused_id(self, wanted: str) -> str:
        id = wanted.replace(".", "_")[:90]  # GitHub allows 99 characters, and a number may follow.
        taken = set(map(str.lower, self._jobs))
        return next(each for n in count(1) if (each := id if n == 1 else f"{id}-{n}").lower() not in taken)

    def only_for(self, id: str, others: Sequence[str]) -> None:
        """Make a job due only when one of the others is."""
        if all(other in self.plan.rules for other in others):
            self.plan.rules.setdefault(id, {})["for"] = list(others)

    def running(self, names: Container[str]) -> list[str]:
        """Return the jobs so far that run any of these legs, with all that they wait for.

        A job is skipped when one before it fails, and that must not pass for its not being due.
        """
        found = [id for id, runs in self.runs.items() if any(name in names for name in runs)]
        return list(dict.fromkeys(each for id in found for each in (*self._jobs[id].needs, id)))

    def waiting_for(self, id: str) -> list[str]:
        return [other for other, job in self._jobs.items() if id in job.needs]

    def gate(self, name: str) -> str:
        """Add a job that fails if any required job so far failed, was cancelled, or was skipped without reason."""
        step = run("Check every job's result", self.renderer.script("gate"), self._due())
        required = [id for id in self.ids if id not in self.optional]
        steps = [checkout_scripts(), step]
        # These two pipelines go on after their gate, and end with a report of their own.
        legs = set() if self.pipeline in ("daily", "push") else self.tests
        if legs & set(self.optional):
            # The gate does not wait for an optional leg, and the table must.
            self.optional.append(self.report())
        elif legs:
            # When a release calls release-docker, the release writes the table.
            alone = " && github.workflow != 'release'" if self.pipeline == "release" else ""
            steps += table_steps(self.renderer, when=f"always(){alone}")
        body = hosted(steps, minutes=5)
        self._after_a_possible_skip.add("gate")
        self._jobs["gate"] = _Job(name, required, ["always()", *self._guard], body)
        return "gate"

    def report(self) -> str:
        """Add the job that writes the table of the run's legs."""
        steps = [checkout_scripts(), *table_steps(self.renderer, with_wheel_legs=self.pipeline == "release")]
        return self.last("report", "Report", hosted(steps, minutes=5), "always()")

    def last(self, id: str, name: str, body: Mapping[str, Node], status: str, *conditions: str) -> str:
        """Add a job that runs after all the others so far, however they ended."""
        self._after_a_possible_skip.add(id)
        self._jobs[id] = _Job(name, self.ids, [status, *self._guard, *conditions], body)
        return id

    def results(self) -> Tree:
        """Return the environment from which gate.py judges all jobs so far."""
        return self._due() | ({"OPTIONAL": " ".join(self.optional)} if self.optional else {})

    def _due(self) -> Tree:
        by_condition: dict[str, list[str]] = {}
        for id, when in self._event_conditions.items():
            by_condition.setdefault(when, []).append(id)
        due = "".join(f"{' '.join(ids)}={expr(when)}\n" for when, ids in by_condition.items())
        return {"NEEDS": expr("toJSON(needs)"), **({"DUE": due} if due else {})}
