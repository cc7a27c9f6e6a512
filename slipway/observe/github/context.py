"""What the checks of one repo share."""

from dataclasses import dataclass

from slipway.spec import Repo, Stack
from slipway.workflows.derived import DerivedRepo

from ..report import Report
from ..state import RepoState
from .live import LiveRepo


@dataclass(frozen=True)
class RepoContext:
    """One repo as the stack wants it, as the state remembers it, and as it is on GitHub."""

    stack: Stack
    key: str
    derived: DerivedRepo
    state: RepoState
    live: LiveRepo
    report: Report
    """Its problems lie under the repo's entry in the stack file."""

    @property
    def spec(self) -> Repo:
        return self.stack.repos[self.key]
