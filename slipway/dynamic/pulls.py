"""Proposes a commit in a pull request, for a branch that takes no push."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from slipway.errors import UserError
from slipway.observe.github.api import GRANT, GitHubError
from slipway.observe.github.commits import Changes, Head, LiveBranch, Wanted

from .commits import create_commit, existing_head, reset

_ABOUT = (
    "Slipway opened this because it cannot push to the base branch. It replaces this pull request's commit when "
    "the files change, so do not add commits here. `pulumi up --refresh` mends a conflict. After the merge, run "
    "`pulumi up` again."
)


@dataclass(frozen=True)
class Proposal:
    """The one open pull request from the branch `source` to `base`."""

    base: LiveBranch
    source: str

    def keep_current(self, wanted: Wanted) -> Head:
        """Open, rewrite or close the pull request so that it proposes what the base lacks. Return the base's head."""
        head = existing_head(self.base, wanted, None)
        if not (changes := head.changes_for(wanted)):
            self.withdraw()
            return head
        pull = self._find()
        # One that is current is left alone, since a push would dismiss its approvals.
        if not (pull and self._proposes(wanted) and self._is_intact(pull, changes)):
            reset(self._source, create_commit(self.base, head, wanted, changes))
        self._describe(pull, changes)
        return head

    def is_current(self, wanted: Wanted, changes: Changes) -> bool:
        if not self._proposes(wanted):
            return False
        try:
            pull = self._find()
        except _NoPermissionError:
            return True  # An App that only previews need not be able to see pull requests.
        return pull is not None and self._is_intact(pull, changes)

    def withdraw(self) -> None:
        """Delete the source branch, at which GitHub closes its pull request."""
        reply = self.base.api.send("DELETE", f"{self.base.repo_path}/git/refs/heads/{quote(self.source)}")
        if not reply.is_success and reply.status_code not in (404, 422):  # The branch often goes with the merge.
            raise GitHubError(reply)

    @property
    def _source(self) -> LiveBranch:
        return replace(self.base, name=self.source)

    def _proposes(self, wanted: Wanted) -> bool:
        head = self._source.head(wanted)
        return head is not None and not head.changes_for(wanted)

    def _find(self) -> Any:
        query = {"head": f"{self.base.api.owner}:{self.source}", "base": self.base.name, "state": "open"}
        return next(iter(self._call("GET", params=query)), None)

    def _is_intact(self, pull: Any, changes: Changes) -> bool:
        """Return whether it has no conflict, and nobody has added a file.

        `mergeable` is null until GitHub has tried.
        """
        details = self._call("GET", f"/{pull['number']}")
        return details["mergeable"] is not False and details["changed_files"] <= len(changes.paths)

    def _describe(self, pull: Any, changes: Changes) -> None:
        title, _, listing = changes.message.partition("\n\n")
        text = {"title": title, "body": f"{listing}\n\n{_ABOUT}"}
        if pull is None:
            try:
                self._call("POST", json={**text, "head": self.source, "base": self.base.name})
            except GitHubError as error:
                if "already exists" not in error.reason:  # The first try went through, and its reply was lost.
                    raise
        elif text != {key: pull[key] for key in text}:
            self._call("PATCH", f"/{pull['number']}", json=text)

    def _call(self, method: str, path: str = "", **options: Any) -> Any:
        try:
            return self.base.api.call(method, f"{self.base.repo_path}/pulls{path}", **options)
        except GitHubError as error:
            if "not accessible" in error.reason:
                needs = "The App needs write access to Pull requests"
                raise _NoPermissionError(f"cannot open a pull request for {self.base}. {needs}. {GRANT}") from None
            raise


class _NoPermissionError(UserError):
    pass
