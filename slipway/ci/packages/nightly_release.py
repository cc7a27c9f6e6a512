"""Publishes a nightly's wheels as a pre-release on GitHub.

An immutable release takes no more files, and its tag can never be used again, but its notes can change. So each nightly
is a release of its own, and one more release, with no files, links to the newest in its notes. pip reads that page.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..job import StepError, setting, summary
from ..web import github, github_list
from .github_release import LONGEST_NOTES, attach

FRONT_PAGE = "nightly-builds"
KEPT = 14

_MARK = "<!-- Written by Slipway. -->"
_DATED = re.compile(r"nightly-\d{14}")
_PRE_RELEASE = {"prerelease": True, "make_latest": "false"}


def front_page() -> dict[str, Any] | None:
    """Return the release with the links, or refuse if someone else has written one of that name."""
    release: dict[str, Any] | None = github("GET", f"/releases/tags/{FRONT_PAGE}")
    if release and not _is_ours(release):
        raise StepError(
            f"The repo has a release {FRONT_PAGE} of its own, and nightlies need that name. Delete it, or let Slipway "
            f"replace its notes by adding this line to them: {_MARK}"
        )
    return release


def publish(number: int, files: list[Path]) -> None:
    tag, front = f"nightly-{number}", front_page()
    if len(_links(tag, [file.name for file in files])) > LONGEST_NOTES:
        raise StepError(f"A release's notes have no room for links to {len(files)} wheels. Build fewer.")
    ours = [each for each in github_list("/releases") if _DATED.fullmatch(each["tag_name"]) and _is_ours(each)]
    if not (release := next((each for each in ours if each["tag_name"] == tag), None)):
        ours.append(release := _create(tag, f"Built from {setting('GITHUB_SHA')}.\n\n{_MARK}", is_draft=True))
    if release["draft"]:
        _fill(release, files)
        github("PATCH", f"/releases/{release['id']}", {"tag_name": tag, "draft": False, **_PRE_RELEASE})
    ours.sort(key=lambda each: each["tag_name"], reverse=True)
    # A re-run of an older day must not take the links back.
    newest = next(each for each in ours if each is release or not each["draft"])
    notes = _links(newest["tag_name"], list(_assets(newest)))
    if front:
        github("PATCH", f"/releases/{front['id']}", {"body": notes})
    else:
        _create(FRONT_PAGE, notes, is_draft=False)
    for old in (each for each in ours[KEPT:] if each is not newest):
        github("DELETE", f"/releases/{old['id']}")
        if _has_tag(old["tag_name"]):
            github("DELETE", f"/git/refs/tags/{old['tag_name']}")
    summary(f"To install it: `{_command()}`")


def _is_ours(release: dict[str, Any]) -> bool:
    return _MARK in (release["body"] or "")


def _assets(release: dict[str, Any]) -> dict[str, Any]:
    return {asset["name"]: asset for asset in github_list(f"/releases/{release['id']}/assets")}


def _fill(draft: dict[str, Any], files: list[Path]) -> None:
    """An earlier attempt may have left files that this one has not tested."""
    assets = _assets(draft)
    for file in files:
        attach(file, draft, assets.pop(file.name, None))
    for asset in assets.values():
        github("DELETE", f"/releases/assets/{asset['id']}")


def _address(path: str) -> str:
    return f"{setting('GITHUB_SERVER_URL')}/{setting('GITHUB_REPOSITORY')}/releases/{path}"


def _command() -> str:
    return f"pip install --pre --find-links {_address(f'tag/{FRONT_PAGE}')} NAME"


def _links(tag: str, names: list[str]) -> str:
    links = "".join(f"- [`{name}`]({_address(f'download/{tag}/{quote(name)}')})\n" for name in names)
    return f"To install the newest nightly:\n\n    {_command()}\n\nIts files:\n\n{links}\n{_MARK}"


def _has_tag(tag: str) -> bool:
    return github("GET", f"/git/ref/tags/{tag}") is not None


def _create(tag: str, notes: str, *, is_draft: bool) -> dict[str, Any]:
    if not _has_tag(tag):
        github("POST", "/git/refs", {"ref": f"refs/tags/{tag}", "sha": _commit_on_no_branch()})
    described = {"tag_name": tag, "name": tag, "body": notes, "draft": is_draft, **_PRE_RELEASE}
    return dict(github("POST", "/releases", described))


def _commit_on_no_branch() -> str:
    """On the built commit, `git describe` would take the tag for the library's version.

    A job's token also cannot tag a commit whose workflows have changed since. The date keeps the tag from being the
    newest.
    """
    text = "The notes of each nightly's release name the commit that it was built from.\n"
    tree = github(
        "POST", "/git/trees", {"tree": [{"path": "README", "mode": "100644", "type": "blob", "content": text}]}
    )
    author = {"name": "Slipway", "email": "slipway@slipway.invalid", "date": "2000-01-01T00:00:00Z"}
    commit = {"message": "Hold the tags of nightlies", "tree": tree["sha"], "parents": []}
    return str(github("POST", "/git/commits", commit | {"author": author, "committer": author})["sha"])
