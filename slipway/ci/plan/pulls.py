"""The event that started this run, and its pull request as it is now."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import web
from ..job import StepError, setting


def payload() -> dict[str, Any]:
    return dict(json.loads(Path(setting("GITHUB_EVENT_PATH")).read_bytes()))


@dataclass(frozen=True)
class Pull:
    number: int
    head: str
    """The commit."""
    base: str
    """The branch."""
    labels: frozenset[str] = frozenset()
    """In lower case, since GitHub ignores the case of a label."""
    is_draft: bool = False
    is_open: bool = True
    is_merged: bool = False

    @classmethod
    def of(cls, details: dict[str, Any]) -> "Pull":
        return cls(
            details["number"],
            details["head"]["sha"],
            details["base"]["ref"],
            frozenset(label["name"].lower() for label in details["labels"]),
            details["draft"],
            details["state"] == "open",
            bool(details.get("merged")),
        )

    @classmethod
    def of_this_run(cls) -> "Pull | None":
        """Return the pull request as it was at the event. Runs start late, in any order, and can be run again."""
        details = payload().get("pull_request")
        return cls.of(details) if details else None

    @classmethod
    def now(cls, number: int) -> "Pull":
        if not (details := web.github("GET", f"/pulls/{number}")):
            raise StepError(f"GitHub does not show the pull request #{number}.")
        return cls.of(details)

    def why_nothing_starts(self, now: "Pull") -> str:
        """Return why a run for this pull request is of no more use, or nothing."""
        if not now.is_open:
            return "the pull request is closed"
        return "" if (now.head, now.base) == (self.head, self.base) else "the pull request has another head or base"
