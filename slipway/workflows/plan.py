"""The conditions under which a job is due, as the script plan.py reads them from the `plan` job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from slipway.spec import Leg, Repo

from .actions import checkout, checkout_scripts, run
from .emit import Noted, Tree, expr, json_by_line
from .renderer import READ, Renderer

Pipeline = Literal["pr", "pr-docker", "push", "daily", "release"]
Rule = dict[str, str | int | bool | Sequence[str] | None]


def schedules(repo: Repo) -> list[str]:
    """Return the schedules of the daily workflow, with the repo's own first if anything runs on it."""
    own = [leg.cron or repo.daily.default for leg in repo.tests.values() if "daily" in leg.when]
    publishes = repo.images and repo.images.publish.daily
    if not own or publishes or any("daily" in job.when for job in repo.jobs.values()):
        own.append(repo.daily.default)
    return sorted(dict.fromkeys(own), key=lambda cron: cron != repo.daily.default)


def leg_rule(repo: Repo, pipeline: Pipeline, leg: Leg) -> Rule:
    rule: Rule = {}
    if pipeline in ("pr", "pr-docker"):
        if repo.skip_drafts and (leg.costly or pipeline == "pr-docker"):
            rule["skip_drafts"] = True
        if leg.label:
            rule["label"] = leg.label
        if "merge-queue" not in leg.when:
            rule |= {"queue": "never"} if leg.label or not leg.required else {}
        elif pipeline == "pr" and "pr" not in leg.when:
            rule["queue"] = "only"
        elif pipeline == "pr" and leg.label:
            rule["queue"] = "always"
    # A changed image can break a leg whatever else has changed, so pr-docker does not look at `paths`.
    if leg.paths and (pipeline == "pr" or (pipeline == "push" and not repo.publishing_waits_for(leg))):
        rule["paths"] = leg.paths
    if pipeline == "daily" and schedules(repo) != [repo.daily.default]:
        rule["cron"] = leg.cron or repo.daily.default
    return rule


def depends_on_the_base(repo: Repo, rule: Rule) -> bool:
    """Return whether a job can be due in a pull request into one protected branch, and not into another."""
    some_have_no_queue = repo.protected != repo.branches
    return ("paths" in rule and len(repo.protected) > 1) or (_waits_for_the_queue(rule) and some_have_no_queue)


def _waits_for_the_queue(rule: Rule) -> bool:
    """Return whether a pull request can leave the job to the merge queue."""
    return rule.get("queue") in ("only", "always")


@dataclass
class Plan:
    """What the `plan` job of one workflow decides, and how."""

    rules: dict[str, Rule] = field(default_factory=dict)
    """Each job's conditions, by the job's id."""
    every_job: bool = False
    """Whether a job with no conditions of its own can be left out too: by a manual run's choice, or after a label."""
    follows_the_base: bool = False
    """Whether a new base starts a run, because other jobs may be due there."""
    reads_images: bool = False
    env: Tree = field(default_factory=dict)
    first: Sequence[Tree] = ()
    """Steps to run before the decision."""
    outputs: Tree = field(default_factory=dict)

    def uses(self, condition: str) -> bool:
        return any(condition in rule for rule in self.rules.values())

    def steps(self, renderer: Renderer) -> list[Tree]:
        env: Tree = {**self.env, "RULES": json_by_line(self.rules)}
        if self.uses("paths") or "BASE_COMMIT" in env or any(map(_waits_for_the_queue, self.rules.values())):
            env["PROTECTED"] = "".join(f"{pattern}\n" for pattern in renderer.repo.protected)
        if self.reads_images:
            step = run("Sort the images and legs into waves", renderer.script("plan_images"), env, id="plan")
            return [checkout(history=True), *self.first, step]
        step = run("Decide which jobs are due", renderer.script("plan"), env, id="plan")
        if self.uses("paths"):
            return [checkout({"sparse-checkout": ".github/bin"}, history=True), step]
        return [checkout_scripts(), step]

    @property
    def all_outputs(self) -> Tree:
        return {name: expr(f"steps.plan.outputs.{name}") for name in (*self.rules, "why")} | self.outputs

    @property
    def permissions(self) -> Tree:
        return {**READ, "checks": Noted("read", "to repeat the gate's verdict")} if "GATE" in self.env else READ
