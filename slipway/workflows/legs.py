"""Turns legs into the matrix jobs that call `pytest-cpu` and `pytest-gpu`."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from slipway.spec import Leg

from . import registries
from .draft import Draft
from .emit import Tree, expr, literal
from .jobs import Jobs
from .requirements import PinnedImage, Setting
from .reusable.leg_options import optional_inputs
from .reusable.pytest import PYTEST_CPU, PYTEST_CPU_ECR, PYTEST_GPU

Legs = Mapping[str, Leg]


def by_kind(legs: Legs) -> dict[str, Legs]:
    """The legs under "cpu" and "gpu". A kind with no legs is left out."""
    kinds: dict[str, dict[str, Leg]] = {"cpu": {}, "gpu": {}}
    for name, leg in legs.items():
        kinds["gpu" if leg.pool else "cpu"][name] = leg
    return {kind: found for kind, found in kinds.items() if found}


def entry(name: str, leg: Leg) -> Tree:
    """A leg as an entry of a job matrix."""
    return {
        "name": name,
        **({"image": leg.image} if leg.image else {}),
        **optional_inputs(leg),
        **({"pool": leg.pool, "nodes": leg.nodes} if leg.pool else {}),
        "command": leg.run,
        **({"env": dict(leg.env)} if leg.env else {}),
        **({"secrets": list(leg.secrets)} if leg.secrets else {}),
        "timeout-minutes": leg.timeout_minutes,
    }


def add_legs(
    jobs: Jobs,
    legs: Legs,
    *,
    suffix: str = "",
    needs: Sequence[str] = (),
    after: Sequence[str] = (),
    when: str | None = None,
    inputs: Tree | None = None,
) -> list[str]:
    """Add a job for each kind of leg. They run on published or outside images."""
    added = []
    for kind, found in by_kind(legs).items():
        include = [_written_out(jobs.draft, name, leg) for name, leg in found.items()]
        body = matrix_job(jobs.draft, found, include, inputs or {})
        added.append(jobs.add(kind + suffix, expr("matrix.name"), body, needs=needs, after=after, when=when))
    return added


def matrix_job(draft: Draft, legs: Legs, include: str | list[Tree], more: Tree) -> Tree:
    """The job that runs `include`, which holds entries of these legs. They are all of one kind."""
    pooled = any(leg.pool for leg in legs.values())
    keys = ["name", "image", *(["pool", "nodes"] if pooled else []), "command", "timeout-minutes"]
    keys += dict.fromkeys(key for leg in legs.values() for key in optional_inputs(leg))
    inputs: Tree = {key: expr(f"matrix.{key}") for key in keys}
    if any(leg.env for leg in legs.values()):
        inputs["env"] = expr("toJSON(matrix.env)")
    callee = PYTEST_GPU if pooled else PYTEST_CPU
    if more.get("staged") and not pooled and registries.on_ecr(draft):
        callee = PYTEST_CPU_ECR
    secrets = {"LEG_SECRETS": lines} if (lines := _secret_lines(draft, legs)) else {}
    if more.get("staged") and registries.pulls_with_token(draft):
        secrets[registries.READ_TOKEN.key] = expr(draft.secret(registries.READ_TOKEN))
    strategy: Tree = {"fail-fast": False, "matrix": {"include": include}}
    return {"strategy": strategy, **draft.call(callee, inputs | more, secrets)}


def secret_settings(legs: Legs) -> list[Setting]:
    names = sorted({name for leg in legs.values() for name in leg.secrets})
    return [Setting(name, "a secret that a test leg names") for name in names]


def _secret_lines(draft: Draft, legs: Legs) -> str:
    """Each leg gets the secrets that it names, and no others."""
    lines = []
    for setting in secret_settings(legs):
        value = draft.secret(setting)
        if not all(setting.key in leg.secrets for leg in legs.values()):
            value = f"contains(matrix.secrets, '{setting.key}') && {value} || ''"
        lines.append(f"{setting.key}={expr(f'toJSON({value})')}\n")
    return "".join(lines)


def _written_out(draft: Draft, name: str, leg: Leg) -> Tree:
    written = entry(name, leg) | {"command": literal(leg.run)}
    written |= {key: literal(value) for key, value in optional_inputs(leg).items()}
    if leg.env:
        written["env"] = {key: literal(value) for key, value in leg.env.items()}
    if leg.outside:
        # A fork's run sees no variables, so it falls back on the tag.
        pinned = draft.variable(_variable_for(leg.image), PinnedImage(leg.image))
        written["image"] = expr(f"{pinned} || '{leg.image}'")
    return written


def _variable_for(reference: str) -> str:
    readable = re.sub(r"[^A-Z0-9]+", "_", reference.upper())[:40].strip("_")
    return f"IMAGE_{readable}_{hashlib.sha256(reference.encode()).hexdigest()[:6].upper()}"
