"""Which pull requests are previewed without an admin's approval.

A preview runs Python that can decrypt the stack's secrets. So this allows what is known to be data, and nothing else.

An approval is a comment because private repos have environment reviewers only on GitHub's Enterprise plan.
"""

import re
from collections.abc import Iterable

from .markdown import code
from .merging import Entry

COMMAND = "/preview"

_SPEC_FILE = re.compile(r"stacks(/(?!(?i:pulumi)\.)\w[\w.-]*)+\.ya?ml", re.ASCII)
_PLAIN_OR_ABSENT = {"100644", "000000"}
_KINDS = {"120000": "a symbolic link", "160000": "a submodule", "100755": "executable"}


def reasons_to_wait(entries: Iterable[Entry], *, fork: bool) -> list[str]:
    """Return the reasons in Markdown. `entries` compare the default branch with the tree that would be previewed."""
    reasons = ["It comes from a fork."] if fork else []
    for entry in entries:
        if odd := {entry.old_mode, entry.new_mode} - _PLAIN_OR_ABSENT:
            reasons.append(f"{code(entry.path)} is, or was, {_KINDS.get(min(odd), 'not a plain file')}.")
        elif not _SPEC_FILE.fullmatch(entry.path):
            reasons.append(f"{code(entry.path)} is not a stack file.")
    return reasons


def commit_approved_by(comment: str) -> str | None:
    """Only a whole SHA counts: a pusher can make another commit with the same short one."""
    found = re.fullmatch(rf"{COMMAND} +([0-9a-f]{{40}})", comment.partition("\n")[0].strip())
    return found[1] if found else None
