"""What a draft can ask about the repo, and about those that its workflows use."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from slipway.spec import Repo
from slipway.spec.hooks import check_pinned

from .source import LeftOutError, Map, Notes


@dataclass(frozen=True)
class Library:
    full_name: str
    repo: Repo
    """Its entry in the stack."""
    read: Callable[[str], str | None]
    """Returns a file of the default branch."""
    commit_of: Callable[[str, str], str | None]
    """Returns the commit that a tag or a branch of any repo is at."""
    why_refused: Callable[[Map], str | None]
    """Returns what an update would say against these `jobs`."""

    def pinned(self, uses: str, notes: Notes) -> str:
        found = re.fullmatch(r"(?a)((\w[\w.-]*/[\w.-]+)[\w./-]*)@(?![0-9a-f]{40}$)([\w./+-]+)", uses)
        if not found:
            return uses
        commit = self.commit_of(found[2], found[3])
        try:
            pinned = check_pinned(f"{found[1]}@{commit}" if commit else uses)
        except ValueError as error:
            raise LeftOutError(f"These credentials find no commit for it. {error}") from None
        notes.changed.append(f"{uses} is pinned to the commit that it is at now.")
        return pinned
