"""What a branch's protection requires now, whether by rulesets or by a classic rule."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .live import LiveRepo

ACTIONS_APP = 15368
"""The id of the App as which GitHub Actions reports its checks."""

# What classic protection can require and a stack cannot, under the names on GitHub's settings page.
_CLASSIC_SWITCHES = {
    "required_signatures": "signed commits",
    "required_linear_history": "linear history",
    "required_conversation_resolution": "conversation resolution",
    "lock_branch": "a locked branch",
}


@dataclass(frozen=True)
class Protection:
    checks: dict[str, int | None]
    """The App that must report each required check, if any, by the check's name."""
    reviews: int | None
    """The approvals that a pull request needs, or None if a change needs no pull request."""
    has_merge_queue: bool
    classic_only: tuple[str, ...]
    """What the classic rule requires that no key of a stack can."""

    @classmethod
    def read(cls, live: LiveRepo, branch: str) -> "Protection":
        """GitHub applies the strictest form of each setting, whichever rule it comes from."""
        classic = live.api.get(f"{live.path}/branches/{quote(branch)}/protection") or {}
        rules = live.rules(branch)

        def parameters(kind: str) -> list[Any]:
            return [rule.get("parameters", {}) for rule in rules if rule["type"] == kind]

        listed = (classic.get("required_status_checks") or {}).get("checks", ())
        checks = {check["context"]: check["app_id"] for check in listed}
        for rule in parameters("required_status_checks"):
            for check in rule["required_status_checks"]:
                checks[check["context"]] = checks.get(check["context"]) or check.get("integration_id")
        reviews = [*parameters("pull_request"), *filter(None, [classic.get("required_pull_request_reviews")])]
        return cls(
            checks={name: app if app and app > 0 else None for name, app in checks.items()},  # -1 means any App.
            reviews=max((rule.get("required_approving_review_count", 0) for rule in reviews), default=None),
            has_merge_queue=bool(parameters("merge_queue")),
            classic_only=_classic_only(classic),
        )


def _classic_only(classic: dict[str, Any]) -> tuple[str, ...]:
    reviews = classic.get("required_pull_request_reviews") or {}
    found = {
        "branches that are up to date": (classic.get("required_status_checks") or {}).get("strict"),
        "approval of the most recent push": reviews.get("require_last_push_approval"),
        "a limit on who can push": classic.get("restrictions"),
        **{label: classic.get(switch, {}).get("enabled") for switch, label in _CLASSIC_SWITCHES.items()},
    }
    return tuple(label for label, is_on in found.items() if is_on)
