"""The tag that started this run. Unlike `versions`, this needs only the standard library."""

import os
import re
from pathlib import Path

from .job import read


def on_a_tag() -> bool:
    return os.environ.get("GITHUB_REF", "").startswith("refs/tags/")


def is_nightly() -> bool:
    """Return whether a job that builds or publishes packages does so for a nightly. No tag starts one."""
    return os.environ.get("GITHUB_EVENT_NAME") == "schedule"


def other_tags() -> list[str]:
    """Return the tags that share the commit with this release's."""
    ours = re.fullmatch(r"refs/tags/(.*\d\.\d.*)", os.environ.get("GITHUB_REF", ""))
    if not ours or not Path(".git").exists():
        return []
    return [tag for tag in read("git", "tag", "--points-at", "HEAD").split() if tag != ours[1]]


def hide_other_tags() -> None:
    """Delete this checkout's other numbered tags on the commit, since `git describe` may prefer one."""
    for tag in other_tags():
        if re.search(r"\d", tag):
            read("git", "tag", "--delete", tag)
