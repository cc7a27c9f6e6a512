"""Calls the repo's own reusable workflows."""

from collections.abc import Sequence

from slipway.spec.own_jobs import JobTrigger

from .emit import Noted, Tree, expr
from .jobs import Jobs
from .plan import Rule
from .renderer import READ, local_workflow
from .requirements import Setting


def add_own_jobs(
    jobs: Jobs, trigger: JobTrigger, *, needs: Sequence[str] = (), when: str | None = None, rule: Rule | None = None
) -> None:
    renderer = jobs.renderer
    for name, job in renderer.repo.jobs.items():
        if trigger not in job.when:
            continue
        granted = {str(scope): Noted(level, "the stack asks for it") for scope, level in job.permissions.items()}
        body: Tree = {"permissions": {**READ, **granted}, "uses": local_workflow(job.uses)}
        if job.secrets:
            settings = (Setting(secret, "a secret that one of the repo's jobs names") for secret in job.secrets)
            body["secrets"] = {setting.key: expr(renderer.secret(setting)) for setting in settings}
        jobs.add(jobs.unused_id(f"job-{name}"), name, body, needs=needs, when=when, rule=rule)
