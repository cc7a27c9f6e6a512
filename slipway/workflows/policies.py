"""The workflows that a public repo does not run without an Actions policy: those on `pull_request_target`."""

from collections.abc import Mapping

import yaml

BLOCKED_EVENT = "pull_request_target"


def policies_for(files: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the events of each such workflow, by its path. A policy is an allow-list, so it must name them all."""
    # Parsing is slow, and few files hold the word at all.
    suspects = {path: text for path, text in files.items() if path.endswith(".yaml") and f"{BLOCKED_EVENT}:" in text}
    events = {path: sorted(yaml.load(text, yaml.BaseLoader)["on"]) for path, text in suspects.items()}
    return {path: listed for path, listed in events.items() if BLOCKED_EVENT in listed}
