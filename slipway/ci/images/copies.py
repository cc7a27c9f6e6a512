"""Copies the digests that this run staged and tested to their tags. Nothing is rebuilt.

STAGING is the repository that every digest must be in.
"""

import re
import subprocess
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

from slipway.spec.image_config.image import Image

from ..job import StepError, run, setting, summary
from ..settings import Settings
from . import platforms, registry, staged

Rule = Literal["move", "create", "leave", "advance"]
"""A tag is set in any case, only if it does not exist, not at all, or unless it holds a later commit's image."""


@dataclass(frozen=True)
class Copy:
    source: str
    tag: str
    rule: Rule

    @property
    def digest(self) -> str:
        return self.source.partition("@")[2]

    @property
    def untagged(self) -> str:
        return f"{self.tag.rpartition(':')[0]}@{self.digest}"


def tested(image: Image) -> str:
    """Return the staged image as REPOSITORY@DIGEST."""
    return staged.as_built(image.name, setting("STAGING"))


def destination(tag: str, prefix: str, settings: Settings) -> str:
    """Return the tag, or outside production a tag of the staging repository that is named after it."""
    if settings.production:
        return tag
    label = f"{prefix}-" + re.sub("[/:]", "-", tag.removeprefix("docker.io/"))
    if len(label) > 128:
        label = f"{label[:119]}-{sha256(label.encode()).hexdigest()[:8]}"
    return f"{setting('STAGING')}:{label}"


def copy_all(copies: list[Copy]) -> None:
    """Every image is copied before any is tagged, so a refused push or a broken transfer sets no tag."""
    due = [copy for copy in copies if _is_due(copy)]
    built_for = {source: platforms.of(source) for source in {copy.source for copy in due}}
    platforms.refuse_a_loss({copy.tag: built_for[copy.source] for copy in due})
    for untagged, source in {copy.untagged: copy.source for copy in due}.items():
        _copy(source, untagged)
    # Copying takes minutes, in which the run of a later commit may have set the tag.
    due = [copy for copy in due if copy.rule != "advance" or _is_due(copy)]
    for copy in due:
        # An immutable tag in ECR cannot be written twice, even with the same digest.
        if registry.digest(copy.tag) != copy.digest:
            _copy(copy.untagged, copy.tag)
    rows = [f"| `{copy.tag}` | {f'`{copy.digest}`' if copy in due else 'left as it was'} |" for copy in copies]
    summary("\n".join(["| Tag | Digest |", "| --- | --- |", *rows]))


def _is_due(copy: Copy) -> bool:
    if copy.rule in ("move", "leave"):
        return copy.rule == "move"
    try:
        exists = registry.digest(copy.tag)
    except registry.DeniedError:
        # GHCR can answer 403 for a package that nobody has pushed to yet. A login that may not push fails here.
        _copy(copy.source, copy.untagged)
        exists = registry.digest(copy.tag)
    return not exists or (copy.rule == "advance" and not _is_from_a_later_commit(copy.tag))


def _is_from_a_later_commit(tag: str) -> bool:
    labels = (registry.inspect(tag, "Image") or {}).get("config", {}).get("Labels") or {}
    theirs, ours = labels.get(staged.REVISION_LABEL, ""), setting("GITHUB_SHA")
    if theirs == ours or not re.fullmatch("[0-9a-f]{40,64}", theirs):
        return False
    return subprocess.run(["git", "merge-base", "--is-ancestor", ours, theirs], capture_output=True).returncode == 0


def _copy(source: str, target: str) -> None:
    run("docker", "buildx", "imagetools", "create", "--prefer-index=false", "--tag", target, source)
    if (found := registry.digest(target)) != (wanted := source.partition("@")[2]):
        raise StepError(f"{target} is {found}, and the image that was tested is {wanted}.")
