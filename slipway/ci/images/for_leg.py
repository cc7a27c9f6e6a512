"""Finds the repo's own image that a leg runs in: a staged one, a published one, or one built on the spot."""

import subprocess
from typing import Any

from .. import changes
from ..job import StepError, event
from ..settings import Settings
from ..tasks import LegDefinition, RunPlan
from . import config, staged
from .building import build_here


def resolve(leg: LegDefinition, settings: Settings, plan: RunPlan | None, commit: str) -> str:
    """Return a reference that `docker run` can use. Without a plan, this needs PyYAML and packaging."""
    if leg.staged:
        return staged.reference(leg.image)
    section = config.section(settings)
    rows = plan.images if plan and plan.images else _unplanned(settings, commit)
    images = config.from_data(rows)
    image = config.find(images, leg.image, f"The leg {leg.name}", section.config)
    row = next(row for row in rows if row["name"] == image.name)
    if row["changed"]:
        print("This pull request changes the images, so the leg builds its own.", flush=True)
    elif not (tag := str(row["published"])):
        print(f"{image.name} has no published tag that this run can use, so the leg builds it.", flush=True)
    elif subprocess.run(["slipway-node" if leg.nodes else "docker", "pull", tag]).returncode == 0:
        return tag
    else:
        hint = "If it is private, name its registry in the stack's images.private."
        print(f"{tag} cannot be pulled, so the leg builds it. {hint}", flush=True)
    return build_here(image, images, section)


def from_work_tree(leg: LegDefinition, settings: Settings, commit: str) -> str:
    """Build the leg's image from the files as they are, and return its local tag."""
    section = config.section(settings)
    images = config.load(section.config, config.commit_args(settings, commit))
    return build_here(config.find(images, leg.image, f"The leg {leg.name}", section.config), images, section)


def _unplanned(settings: Settings, commit: str) -> list[dict[str, Any]]:
    """Settle for a workflow of the repo's own what a plan settles for a pipeline."""
    section = config.section(settings)
    images = config.load(section.config, config.commit_args(settings, commit))
    return config.as_data(images, settings, config.changed_by(_changed_paths(), section, images))


def _changed_paths() -> list[str]:
    """Return what the pull request changes, or nothing if this is none."""
    details = event()
    base = details.get("pull_request", {}).get("base", {}).get("sha") or details.get("merge_group", {}).get("base_sha")
    if (paths := changes.in_pull_request(base) if base else []) is None:
        raise StepError(f"git cannot compare this commit with {base}, so whether the images changed is unknown.")
    return paths
