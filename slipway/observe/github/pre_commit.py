"""The repo's own pre-commit hooks that would fail on the managed files."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from .live import LiveRepo

CONFIG = ".pre-commit-config.yaml"

# Each managed file switches off the linters that heed a comment. These heed none.
_SUFFIX_BY_HOOK = {
    "add-trailing-comma": ".py",
    "check-docstring-first": ".py",
    "docformatter": ".py",
    "double-quote-string-fixer": ".py",
    "pydocstyle": ".py",
    "reorder-python-imports": ".py",
    "pretty-format-yaml": ".yaml",
    "yamlfmt": ".yaml",
}


def exclusion_advice(live: LiveRepo, branch: str, paths: Iterable[str]) -> str | None:
    """Return what to add to the pre-commit config, if one of its hooks would object to any of these files."""
    try:
        config = yaml.load(live.file(branch, CONFIG) or "repos: []", yaml.BaseLoader)
        checked = [path for path in paths if _covers(config, path)]
        hooks = [hook for source in config["repos"] for hook in source["hooks"] if hook["id"] in _SUFFIX_BY_HOOK]
        hits = [
            (hook["id"], path)
            for hook in hooks
            for path in checked
            if path.endswith(_SUFFIX_BY_HOOK[hook["id"]]) and _covers(hook, path)
        ]
    except (yaml.YAMLError, re.error, TypeError, KeyError, AttributeError):
        return None  # pre-commit cannot run with this config either.
    if not hits:
        return None
    # Each folder or file directly in .github/. A backslash would not survive in a pattern in double quotes.
    within = "|".join(sorted({re.sub("/.*", "/", path.removeprefix(".github/")) for _, path in hits}))
    pattern = f".github/({within})" if "|" in within else f".github/{within}"
    pattern = f"^{pattern.replace('.', '[.]')}"
    change = f"add |{pattern} to the end of" if config.get("exclude") else f"set {pattern} as"
    names = ", ".join(sorted({hook for hook, _ in hits}))
    return f"{change} the top-level exclude pattern in {CONFIG}, or these hooks fail on Slipway's files: {names}"


def _covers(section: dict[str, Any], path: str) -> bool:
    return bool(re.search(section.get("files", ""), path)) and not re.search(section.get("exclude", "^$"), path)
