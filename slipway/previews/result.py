"""What one stack's preview found. It passes between jobs as an artifact, so it holds no state and no secret."""

from typing import Literal

from pydantic import BaseModel

from slipway.observe.report import BY_HAND

Action = Literal["delete", "replace", "forget", "import", "create", "update", "rewrite"]
"""`forget` drops a resource from the stack and leaves it live. `rewrite` undoes a hand edit of a secret."""


class Detail(BaseModel):
    """One property's change. With neither value, it changes in a way that cannot be shown."""

    path: str
    old: str | None = None
    new: str | None = None


class Change(BaseModel):
    action: Action
    kind: str
    name: str
    details: list[Detail] = []


class Requirement(BaseModel):
    branches: list[str]
    excepted: list[str] = []
    app: int | None = None


class CheckChange(BaseModel):
    repo: str
    check: str
    old: Requirement | None
    new: Requirement | None


class FileChange(BaseModel):
    path: str
    places: list[str]
    """Each `repo@branch` that gets this same change."""
    diff: str


class Result(BaseModel):
    stack: str
    errors: list[str] = []
    warnings: list[str] = []
    changes: list[Change] = []
    checks: list[CheckChange] = []
    files: list[FileChange] = []
    unchecked: list[str] = []

    @property
    def needs_a_fix_by_hand(self) -> bool:
        """Drift that no update can repair shows only as the program's warning. Other warnings are no drift."""
        return any(warning.startswith(BY_HAND) for warning in self.warnings)
