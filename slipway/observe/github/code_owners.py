"""Slipway's marked lines among a repo's own in CODEOWNERS. Everything outside the marks is kept byte for byte."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from slipway.marks import BEGIN, CODE_OWNERS, END

from ..older_state import is_whole_code_owners

PLACES = (CODE_OWNERS, "CODEOWNERS", "docs/CODEOWNERS")
"""GitHub reads only the first of these that exists."""

Files = Mapping[str, bytes]
"""Those of the places that a branch has."""

# A beginning whose end was deleted marks nothing, so that it cannot swallow the repo's lines below it.
_MARKED = re.compile(
    rf"(?m)(?:^|(?<=\xef\xbb\xbf)){re.escape(BEGIN)}.*\n(?:(?!{re.escape(BEGIN)}).*\n)*?{re.escape(END)}\r?$\n?".encode()
)
_OF_ADMINS = (".github/workflows/release.yaml", ".github/slipway.lock", CODE_OWNERS)


def lines_in_force(files: Files) -> bytes | None:
    """Return our lines, if they are where they belong."""
    path = place_for_lines(files)
    if any(_ours(data) for other, data in files.items() if other != path):
        return None
    found = _ours(files.get(path, b""))
    if len(found) != 1 or _is_overruled(found[0], files[path].partition(found[0])[2], path):
        return None
    return found[0].replace(b"\r\n", b"\n").removesuffix(b"\n") + b"\n"


def with_lines(files: Files, lines: bytes) -> dict[str, bytes | None]:
    """Return the files that must change for these to be our lines. A file with nothing else in it becomes None."""
    path, old = place_for_lines(files), lines_in_force(files)
    if lines == old:
        return {}
    changed = {each: _theirs(data) or None for each, data in files.items() if _ours(data)}
    if lines and old:
        [ours] = _ours(files[path])
        changed[path] = files[path].replace(ours, lines if ours.endswith(b"\n") else lines[:-1])
    elif lines and (path not in files or _is_only_ours(files[path])):
        changed[path] = lines
    elif lines:
        theirs = _theirs(files[path])
        # A file that ends without a line break still does, so that taking our lines out gives it back as it was.
        changed[path] = theirs + lines if theirs.endswith(b"\n") else theirs + b"\n" + lines[:-1]
    return changed


def place_for_lines(files: Files) -> str:
    """Return the file that GitHub would read if we had written nothing."""
    present = [path for path in PLACES if path in files]
    return min(present, key=lambda path: _is_only_ours(files[path]), default=CODE_OWNERS)


def own_rules(data: bytes) -> dict[str, list[str]]:
    """Return the owners of each pattern outside our lines."""
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in _theirs(data).decode("utf-8-sig", "replace").splitlines())
    return {words[0]: words[1:] for line in lines if (words := re.findall(r"(?:\\.|\S)+", line))}


def _covers(pattern: str, path: str) -> bool:
    """Return whether a rule may match the path or a folder above it. One with a slash inside starts at the root."""
    names, glob = path.split("/"), pattern.strip("/").removeprefix("**/")
    if "/" in pattern.removeprefix("**/").rstrip("/"):
        names = ["/".join(names[:depth]) for depth in range(1, len(names) + 1)]
    return any(fnmatchcase(name, glob) for name in names)


def _ours(data: bytes) -> list[bytes]:
    return _MARKED.findall(data) or ([data] if is_whole_code_owners(data) else [])


def _theirs(data: bytes) -> bytes:
    for ours in _ours(data):
        data = data.replace(ours, b"", 1) if ours.endswith(b"\n") else data.removesuffix(ours).removesuffix(b"\n")
    return data


def _is_only_ours(data: bytes) -> bool:
    return _ours(data) == [data]


def _is_overruled(ours: bytes, below: bytes, path: str) -> bool:
    """The last match wins, so a rule such as `*` below our lines would take the workflows from the admins."""
    of_admins = (*_OF_ADMINS, path) if b"\n/CODEOWNERS @" in ours else ()
    return any(_covers(pattern, each) for pattern in own_rules(below) for each in of_admins)
