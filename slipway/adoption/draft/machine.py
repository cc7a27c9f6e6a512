"""Where a job runs: its `runs-on` and its `container`."""

import re
import shlex

from slipway.spec.evaluation import text
from slipway.spec.image_names import is_reference
from slipway.spec.runs_on import is_standard, system_of

from .source import LeftOutError, Map, Notes, as_list, refuse_other_keys
from .values import Values

DEFAULT_RUNNERS = ("ubuntu-latest", "ubuntu-24.04")
_ON_ARM = re.compile(r"(?i).*-arm|macos-(?!1[0-3]|.*-intel).*")


def runner_keys(runs_on: object, values: Values, notes: Notes) -> Map:
    """Also tell `values` what is known of the runner."""
    given = values.plain(runs_on)
    group = text(given.get("group")) if isinstance(given, dict) else ""
    labels = [text(label) for label in as_list(given.get("labels") if isinstance(given, dict) else given)]
    if not (group or labels):
        raise LeftOutError("It has no `runs-on`.")
    values.contexts["runner"]["os"] = system_of((*labels, group))
    if not group and is_standard(tuple(labels)):
        arch = "ARM64" if _ON_ARM.fullmatch(labels[0]) else "X64"
        values.contexts["runner"] |= {"arch": arch, "environment": "github-hosted"}
    else:
        notes.changed.append("On a `runner` of your own, a fork's pull request waits for an admin's approval.")
    if group:
        return {"runner": {"group": values.hole("group", group)} | ({"labels": labels} if labels else {})}
    return {"runner": labels if labels[1:] else values.hole("runner", labels[0])}


def container_keys(container: Map, values: Values) -> Map:
    """Its `env` is left to the caller."""
    refuse_other_keys(container, {"image", "options", "env", "volumes", "ports"}, "Its container")
    if not (image := text(values.plain(container.get("image"))).removeprefix("docker://")):
        return {}
    try:
        words = shlex.split(text(values.plain(container.get("options"))))
    except ValueError:
        raise LeftOutError("Its container's options have a quote that is never closed.") from None
    options: list[str] = []
    for word in words:
        options += [f"{options.pop()}={word}" if options and not word.startswith("-") else word]
    for key, flag in (("volumes", "--volume"), ("ports", "--publish")):
        options += [f"{flag}={text(each)}" for each in as_list(values.plain(container.get(key)))]
    keys = {"image": values.hole("image", image if is_reference(image) else f"{image}:latest")}
    return keys | ({"docker_options": options} if options else {})
