"""Writes the GitHub release of this tag, with the built files. Run again, it adds what is missing."""

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.version import Version

from .. import versions
from ..job import StepError, setting, tell
from ..settings import Settings
from ..web import github, github_list
from . import dist

LONGEST_NOTES = 125_000
_NEW_VERSION = "Release a new version: push its tag with git, and leave any notes for it as a draft."


def check() -> None:
    """Refuse a tag whose release takes no more files, where some would go nowhere else."""
    tag = setting("GITHUB_REF_NAME")
    release = github("GET", f"/releases/tags/{quote(tag)}") or {}
    # An earlier attempt publishes a release only once it has all of its files.
    uploaders = {(asset["uploader"] or {}).get("login") for asset in release.get("assets", ())}
    if release.get("immutable") and "github-actions[bot]" not in uploaders:
        raise StepError(
            f"The GitHub release {tag} is published already and immutable, so it cannot take the files that go only "
            f"there. Nothing else is published. {_NEW_VERSION}"
        )


def main() -> None:
    tag, version = setting("GITHUB_REF_NAME"), versions.of_this_tag()
    files = dist.load() if Settings.load().packages else []
    # It stays a draft until it has its files, since a repo can make published releases immutable.
    described = {"tag_name": tag, "prerelease": version.is_prerelease}
    found = [each for each in github_list("/releases") if each["tag_name"] == tag]
    try:
        release = min(found, key=lambda each: each["draft"], default=None) or github(
            "POST", "/releases", described | {"name": tag, "draft": True, "body": _notes(tag)}
        )
        assets = {asset["name"]: asset for asset in github_list(f"/releases/{release['id']}/assets")}
        left_out = [built for built in files if release.get("immutable") and built.name not in assets]
        for built in () if release.get("immutable") else files:
            attach(built.location, release, assets.get(built.name))
        if release["draft"]:
            published = {"draft": False, "make_latest": _make_latest(version)}
            github("PATCH", f"/releases/{release['id']}", described | published)
    except StepError as error:
        # Someone has published it meanwhile, or has deleted one: GitHub never gives such a release's tag to another.
        if "immutable release" not in str(error):
            raise
        tell("warning", f"The tag {tag} has had an immutable release, so this run cannot write one: {error}")
        left_out = files
    if nowhere := [built.name for built in left_out if not built.is_for_index]:
        raise StepError(f"An immutable release of {tag} keeps {', '.join(nowhere)} from GitHub. {_NEW_VERSION}")
    if left_out:
        tell("warning", f"An immutable release takes no files, so those of {tag} are on the index alone.")
    print(f"Released {tag}")


def _make_latest(version: Version) -> str:
    """Say which tag is in the way, since anyone who can push may have made one of an older form."""
    if version.is_prerelease:
        return "false"
    for tag, other in versions.releases(Settings.load()).items():
        if not versions.is_highest(version, [other]):
            tell("notice", f"{version} is not the latest, since the tag {tag} is higher. Delete that if it is wrong.")
            return "false"
    return "true"


def _since() -> dict[str, str]:
    """Left to itself, GitHub may count the changes from a nightly."""
    settings, version = Settings.load(), versions.of_this_tag()
    found = versions.releases(settings) if settings.nightly else {}
    earlier = [tag for tag, other in found.items() if other < version and other.is_prerelease <= version.is_prerelease]
    return {"previous_tag_name": max(earlier, key=found.__getitem__)} if earlier else {}


def _notes(tag: str) -> str:
    """Return GitHub's notes. It generates longer ones than it takes, and their last line links to all the changes."""
    try:
        notes: str = github("POST", "/releases/generate-notes", {"tag_name": tag} | _since())["body"]
    except StepError as error:
        tell("warning", f"The release has no notes, since GitHub could not generate them: {error}")
        return ""
    if len(notes.encode()) <= LONGEST_NOTES:
        return notes
    end = "\n\nThe rest is left out.\n\n" + notes.rstrip().rpartition("\n")[2][:1000]
    return notes.encode()[: LONGEST_NOTES - len(end.encode())].rpartition(b"\n")[0].decode() + end


def attach(file: Path, release: dict[str, Any], asset: dict[str, Any] | None) -> None:
    """`asset` is the one of that name that the release has already."""
    data = file.read_bytes()
    if asset:
        # People may have downloaded a file of a published release, so only a draft's gives way to a new build.
        is_same = asset.get("digest") == f"sha256:{hashlib.sha256(data).hexdigest()}"
        if asset["state"] == "uploaded" and (is_same or not release["draft"]):
            return
        github("DELETE", f"/releases/assets/{asset['id']}")
    github("POST", f"{release['upload_url'].partition('{')[0]}?name={quote(file.name)}", data)
