"""Gives the digests that this run staged and tested their tags. Nothing is rebuilt.

STAGING         the repository that every digest must be in
REPOSITORY      "production" for the config's own TAGS. Otherwise, a repository that gets tags named after them
DEFAULT_BRANCH  the one branch from which a manual run moves tags
"""

import json
import re
import subprocess
from hashlib import sha256
from typing import Literal

import images
import versions
from image_config import Image, full_reference
from image_tags import library_names, named_versions, own_versions
from job import StepError, run, setting, start, summary
from versions import Version

Rule = Literal["move", "create", "leave"]
"""Whether a tag is set in any case, only if it is not there yet, or not at all."""


def _floats(tag: str) -> bool:
    return bool(re.search(r"(?<![a-z])(latest|stable)(?![a-z])|^\D*$", tag.rpartition(":")[2]))


def _rule_for_release(tag: str, version: Version, released: list[Version]) -> Rule:
    named = named_versions(tag)
    if version.text in named or versions.is_highest(version, released):
        return "move"
    major, minor = version.numbers[:2]
    if f"{major}.{minor}" in named:
        line = [other for other in released if other.numbers[:2] == (major, minor)]
    elif re.search(rf":v?{major}([-_][^:/]*)?$", tag):
        line = [other for other in released if other.numbers[0] == major]
    else:
        return "leave" if _floats(tag) else "create"
    return "move" if versions.is_highest(version, line) else "leave"


def _rule(image: Image, tag: str, released: list[Version]) -> Rule:
    if versions.on_a_tag():
        return _rule_for_release(tag, versions.of_this_tag(), released)
    if {release.text for release in released}.intersection(own_versions(image, tag, library_names())):
        return "create"
    if setting("GITHUB_REF_NAME") == setting("DEFAULT_BRANCH"):
        return "move"
    return "leave" if _floats(tag) else "create"


def _destination(tag: str) -> str:
    if (repository := setting("REPOSITORY")) == "production":
        return tag
    label = "release-" + re.sub("[/:]", "-", tag.removeprefix("docker.io/"))
    return f"{repository}:{label if len(label) <= 128 else label[:119] + '-' + sha256(label.encode()).hexdigest()[:8]}"


def _digest(reference: str) -> str | None:
    argv = ["docker", "buildx", "imagetools", "inspect", reference, "--format", "{{json .Manifest}}"]
    done = subprocess.run(argv, capture_output=True, text=True)
    if done.returncode == 0:
        return str(json.loads(done.stdout)["digest"])
    if re.search("not found|manifest unknown|name unknown|does not exist", done.stderr, re.IGNORECASE):
        return None
    raise StepError(f"Cannot look up {reference}: {done.stderr.strip()}")


def _plan() -> list[tuple[str, str, Rule]]:
    """Each source, destination and rule. All are looked up first, so that a missing image publishes none."""
    plan, released = [], versions.released()
    for image in images.load().values():
        source = images.staged(image.name)
        # Any job of a run can replace an artifact, but one that runs tests cannot push to staging.
        if source.partition("@")[0] != setting("STAGING"):
            raise StepError(f"{source} is not in {setting('STAGING')}, so no build staged it. Re-run all jobs.")
        if not _digest(source):
            raise StepError(f"{source} has expired from staging. Re-run all jobs.")
        for tag in map(full_reference, image.tags):
            rule, destination = _rule(image, tag, released), _destination(tag)
            plan.append((source, destination, "leave" if rule == "create" and _digest(destination) else rule))
    # If a push fails midway, `latest` has not moved yet.
    return sorted(plan, key=lambda step: _floats(step[1]))


def _copy(source: str, destination: str) -> None:
    run("docker", "buildx", "imagetools", "create", "--prefer-index=false", "--tag", destination, source)
    if (found := _digest(destination)) != (tested := source.partition("@")[2]):
        raise StepError(f"{destination} is {found}, and the image that was tested is {tested}.")


def _untagged(source: str, destination: str) -> str:
    return f"{destination.rpartition(':')[0]}@{source.partition('@')[2]}"


def main() -> None:
    plan = _plan()
    due = {destination: source for source, destination, rule in plan if rule != "leave"}
    # Every image is copied before any is tagged, so a refused push or a broken transfer sets no tag.
    for untagged, source in {_untagged(source, tag): source for tag, source in due.items()}.items():
        _copy(source, untagged)
    for tag, source in due.items():
        _copy(_untagged(source, tag), tag)
    rows = ["| Tag | Digest |", "| --- | --- |"]
    for source, tag, _ in plan:
        digest = source.partition("@")[2]
        rows.append(f"| `{tag}` | {f'`{digest}`' if tag in due else 'left as it was'} |")
    summary("\n".join(rows))


if __name__ == "__main__":
    start(main)
