"""A repo's own owner rules. GitHub reads one CODEOWNERS file, so the one that Slipway writes must carry them."""

import re
from dataclasses import dataclass

from slipway.workflows import is_managed

from .live import LiveRepo

PATH = ".github/CODEOWNERS"
_SEARCH_ORDER = (PATH, "CODEOWNERS", "docs/CODEOWNERS")


@dataclass(frozen=True)
class CodeOwners:
    path: str
    text: str

    @classmethod
    def read(cls, live: LiveRepo, branch: str) -> "CodeOwners | None":
        """Return the file that GitHub reads on the branch, unless Slipway wrote it."""
        for path in _SEARCH_ORDER:
            if (text := live.file(branch, path)) is not None:
                return None if is_managed(text) else cls(path, text)
        return None

    @property
    def rules(self) -> dict[str, list[str]]:
        """The owners of each pattern."""
        lines = (_words(re.sub(r"(^|\s)#.*", "", line)) for line in self.text.splitlines())
        return {words[0]: words[1:] for words in lines if words}

    def patterns_missing_from(self, text: str) -> list[str]:
        """A pattern on a line that is commented out is not missing: that is how an admin drops a rule."""
        lines = (_words(line.strip().removeprefix("#")) for line in text.splitlines())
        mentioned = {words[0] for words in lines if words}
        return [pattern for pattern in self.rules if pattern not in mentioned]

    def patterns_overruled_by(self, owners: list[str]) -> list[str]:
        """Return the patterns within .github/ that would go to these other owners."""
        wanted = {owner.lower() for owner in owners}
        within = {pattern: own for pattern, own in self.rules.items() if re.match(r"/?\.github(/|$)", pattern)}
        return [pattern for pattern, own in within.items() if {owner.lower() for owner in own} != wanted]


def _words(line: str) -> list[str]:
    """Split at each space that has no backslash before it."""
    return re.findall(r"(?:\\.|\S)+", line)
