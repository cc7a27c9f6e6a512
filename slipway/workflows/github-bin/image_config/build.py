"""An entry's BUILD map, which holds what is not a build argument."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from posixpath import normpath

from .document import ConfigError, Node, fields_of, place_of, text_of, texts_of

_KEYS = ("dockerfile", "context", "secrets")
_PATH = re.compile(r"(?![/-])(?!(.*/)?\.\.(/|$))[\w .@+/-]+")
_SECRET = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True)
class Build:
    """An empty path stands for the one that the stack gives."""

    dockerfile: str = ""
    context: str = ""
    secrets: tuple[str, ...] = ()


def read_build(node: Node, label: str) -> Build:
    fields = fields_of(node, label)
    for key, value in fields.items():
        if key not in _KEYS:
            close = get_close_matches(key.lower(), _KEYS, n=1)
            hint = f'Did you mean "{close[0]}"?' if close else f"It can hold: {', '.join(_KEYS)}."
            raise ConfigError(f'{place_of(value)}: {label}: BUILD has no key "{key}". {hint}')
    paths = {key: _path(value, label, f"BUILD.{key}") for key, value in fields.items() if key != "secrets"}
    return Build(**paths, secrets=_secrets(fields["secrets"], label) if "secrets" in fields else ())


def _path(node: Node, label: str, key: str) -> str:
    path = text_of(node, label, key)
    if path and not _PATH.fullmatch(path):
        raise ConfigError(f"{place_of(node)}: {label}: {key} must be a path from the repo's root, such as docker/gpu.")
    return path and normpath(path)


def _secrets(node: Node, label: str) -> tuple[str, ...]:
    names = texts_of(node, label, "BUILD.secrets")
    # The message leaves out what was typed, which may be the secret itself.
    if not all(map(_SECRET.fullmatch, names)):
        raise ConfigError(f"{place_of(node)}: {label}: BUILD.secrets must list names, such as [HF_TOKEN].")
    return tuple(dict.fromkeys(names))
