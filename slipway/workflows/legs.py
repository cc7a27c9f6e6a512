"""Turns legs into the jobs that call `pytest-cpu` and `pytest-gpu`.

Each leg has a job of its own, so that it has its own conditions and a name even when it is skipped. The legs of one
matrix share a job where all of that is the same for them, and so do the other legs of a repo that has very many.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from slipway.spec import Leg, Repo
from slipway.spec.legs import waits_for

from . import images, leg_images, registries
from .emit import Tree, expr, literal
from .jobs import Jobs
from .plan import Rule, leg_rule
from .renderer import Renderer, Reusable
from .requirements import PinnedImage, Setting
from .reusable.leg_options import optional_inputs
from .reusable.pytest import PYTEST_CPU, PYTEST_CPU_ECR, PYTEST_GPU

Legs = Mapping[str, Leg]

_MOST_SEPARATE_JOBS = 100


def add_legs(
    jobs: Jobs,
    legs: Legs,
    *,
    suffix: str = "",
    needs: Sequence[str] = (),
    after: Sequence[str] = (),
    when: str | None = None,
    inputs: Tree | None = None,
    rule: Rule | None = None,
) -> list[str]:
    """Add the jobs that run these legs, and return their ids. `rule` adds to each leg's own conditions."""
    renderer, added = jobs.renderer, []
    for group in groups(jobs, legs):
        name, leg = next(iter(group.items()))
        conditions = leg_rule(renderer.repo, jobs.pipeline, leg) | (rule or {})
        more = dict(inputs or {})
        if jobs.pipeline == "daily" and jobs.plan.every_job:
            conditions |= {"matrix": leg.key} if leg.matrix else {}
            conditions["legs"] = list(group)
            if len(group) > 1:
                jobs.plan.outputs["left-out"] = expr("steps.plan.outputs.left-out")
                more["skip"] = expr("contains(needs.plan.outputs.left-out, format('<{0}>', matrix.leg))")
        id = title = leg.key if len(group) > 1 else name
        if len(group) > 1 and not leg.matrix:
            title += f" and {len(group) - 1} more"
        job = jobs.add(
            jobs.unused_id(f"test-{id}{suffix}"),
            title + (f", wave {conditions['wave']}" if conditions.get("wave", 1) != 1 else ""),
            _job(renderer, group, more),
            needs=needs,
            after=[*after, *jobs.running(waits_for(renderer.repo.tests, leg))],
            when=when,
            rule=conditions,
            required=leg.required,
        )
        jobs.runs[job] = list(group)
        added.append(job)
    return added


def groups(jobs: Jobs, legs: Legs) -> list[Legs]:
    """Return the legs that can share a job, each group after those that it waits for."""
    repo = jobs.renderer.repo
    found: dict[str, dict[str, Leg]] = {}
    crowd = _legs_that_share_jobs(repo)
    for name, leg in sorted(legs.items(), key=lambda item: len(waits_for(repo.tests, item[1]))):
        shape = (bool(leg.pool), leg.outside, bool(leg.env), list(optional_inputs(leg)), leg.secrets)
        timing = (leg_rule(repo, jobs.pipeline, leg), leg.after, leg.required, leg.costly)
        family = None if leg.key in crowd else leg.key or name
        found.setdefault(repr((family, shape, timing)), {})[name] = leg
    return list(found.values())


def _legs_that_share_jobs(repo: Repo) -> set[str]:
    """Return the legs without a matrix that share jobs, because a job for each could pass GitHub's limits."""
    single = {name for name, leg in repo.tests.items() if not leg.matrix}
    if len(single) * (images.wave_count(repo.images) if repo.images else 1) <= _MOST_SEPARATE_JOBS:
        return set()
    return single - {name for leg in repo.tests.values() for name in leg.after}


def secret_settings(legs: Legs) -> list[Setting]:
    names = sorted({name for leg in legs.values() for name in leg.secrets})
    return [Setting(name, "a secret that a test leg names") for name in names]


def _job(renderer: Renderer, legs: Legs, more: Tree) -> Tree:
    each = {name: _inputs(renderer, name, leg) for name, leg in legs.items()}
    inputs = next(iter(each.values()))
    job: Tree = {}
    if len(legs) > 1:
        varying = [key for key in inputs if key != "name" and any(own[key] != inputs[key] for own in each.values())]
        # GitHub shows `leg` in the job's name, and none of what `include` adds to it.
        include = [{"leg": name, **{key: own[key] for key in varying}} for name, own in each.items()]
        job["strategy"] = {
            "fail-fast": False,
            "matrix": {"leg": list(legs), **({"include": include} if varying else {})},
        }
        inputs = inputs | {"name": expr("matrix.leg")} | {key: expr(f"matrix.{key}") for key in varying}
    secrets = _secrets(renderer, legs) | leg_images.secrets(renderer, list(legs.values()), more)
    return job | renderer.call(_callee(renderer, next(iter(legs.values())), more), inputs | more, secrets)


def _callee(renderer: Renderer, leg: Leg, more: Tree) -> Reusable:
    callee = PYTEST_GPU if leg.pool else PYTEST_CPU_ECR if leg_images.needs_role(renderer, leg, more) else PYTEST_CPU
    return replace(callee, permissions=callee.permissions | registries.reader(renderer).permissions)


def _inputs(renderer: Renderer, name: str, leg: Leg) -> Tree:
    return {
        "name": name,
        **({"image": _image(renderer, leg)} if leg.image else {}),
        **({"pool": leg.pool, "nodes": leg.nodes} if leg.pool else {}),
        "command": literal(leg.run),
        **({"env": literal(json.dumps(leg.env, ensure_ascii=False))} if leg.env else {}),
        **{key: literal(value) for key, value in optional_inputs(leg).items()},
        "timeout-minutes": leg.timeout_minutes,
    }


def _secrets(renderer: Renderer, legs: Legs) -> dict[str, str]:
    lines = [f"{setting.key}={expr(f'toJSON({renderer.secret(setting)})')}\n" for setting in secret_settings(legs)]
    return {"LEG_SECRETS": "".join(lines)} if lines else {}


def _image(renderer: Renderer, leg: Leg) -> str:
    if not leg.outside:
        return leg.image
    # A fork's run sees no variables, so it falls back on the tag.
    return expr(f"{renderer.variable(_variable_for(leg.image), PinnedImage(leg.image))} || '{leg.image}'")


def _variable_for(reference: str) -> str:
    readable = re.sub(r"[^A-Z0-9]+", "_", reference.upper())[:40].strip("_")
    return f"IMAGE_{readable}_{hashlib.sha256(reference.encode()).hexdigest()[:6].upper()}"
