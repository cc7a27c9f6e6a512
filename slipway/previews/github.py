"""The workflow's own repo on GitHub: its pull requests, the one comment on each, and the one drift issue."""

import os
from operator import itemgetter
from typing import Any

from slipway.observe.github.api import GitHubApi

MARK = "<!-- slipway-previews -->\n"
BOT = "github-actions[bot]"
DRIFT_TITLE = "The live platform differs from the stacks"


class InfrastructureRepo:
    """Acts with the job's GITHUB_TOKEN."""

    def __init__(self) -> None:
        name = os.environ["GITHUB_REPOSITORY"]
        self._api, self._path = GitHubApi(name.partition("/")[0]), f"/repos/{name}"

    def pull(self, number: int) -> Any:
        return self._send("GET", f"pulls/{number}")

    def is_admin(self, login: str) -> bool:
        found = self._api.get(f"{self._path}/collaborators/{login}/permission")
        return bool(found and found["permission"] == "admin")

    def comment(self, number: int, text: str) -> None:
        listing = f"issues/{number}/comments"
        ours = self._ours(listing)
        if not ours:
            self._send("POST", listing, body=MARK + text)
            ours = self._ours(listing)
        else:
            self._send("PATCH", f"issues/comments/{ours[0]['id']}", body=MARK + text)
        # Two runs at once, or a request that was sent again, can each have made one.
        for extra in ours[1:]:
            self._api.send("DELETE", f"{self._path}/issues/comments/{extra['id']}")

    def report_drift(self, text: str, *, found: bool) -> None:
        """Keeps one issue open for as long as there is something to look at."""
        ours = [issue for issue in self._ours("issues", creator=BOT) if "pull_request" not in issue]
        if found and not ours:
            self._send("POST", "issues", title=DRIFT_TITLE, body=MARK + text)
        for index, issue in enumerate(ours):
            state = "open" if found and index == 0 else "closed"
            self._send("PATCH", f"issues/{issue['number']}", body=MARK + text, state=state)

    def _ours(self, listing: str, **query: str) -> list[Any]:
        """Return the workflow's own items, oldest first. Anyone can write the mark, so the author counts too."""
        items = self._api.pages(f"{self._path}/{listing}", None, 100, **query)
        ours = (item for item in items if (item["user"] or {}).get("login") == BOT)
        return sorted((item for item in ours if (item["body"] or "").startswith(MARK.strip())), key=itemgetter("id"))

    def _send(self, method: str, path: str, **body: str) -> Any:
        return self._api.call(method, f"{self._path}/{path}", json=body or None)
