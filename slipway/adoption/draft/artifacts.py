"""Turns upload-artifact into `artifacts`, and download-artifact into `downloads` if the files come back in place."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from slipway.spec.legs import Artifact

from .source import LeftOutError

_PATHS = TypeAdapter(list[Artifact])


class Upload(NamedTuple):
    name: str
    paths: tuple[str, ...]

    @classmethod
    def of(cls, given: dict[str, str]) -> "Upload":
        paths = [line.strip().removeprefix("./") for line in given.get("path", "").splitlines() if line.strip()]
        try:
            return cls(given.get("name") or "artifact", tuple(_PATHS.validate_python(paths)))
        except ValidationError:
            raise LeftOutError("A leg's `artifacts` are plain paths and globs inside the checkout.") from None

    @property
    def root(self) -> str:
        """The folder that the artifact's paths start in. A last name with no glob and no suffix is a folder's."""
        folders = []
        for path in self.paths:
            parts = list(takewhile(lambda part: not re.search(r"[*?]", part), path.split("/")))
            is_a_file = parts == path.split("/") and posixpath.splitext(path)[1]
            folders.append("/".join(parts[:-1] if is_a_file else parts))
        return posixpath.normpath(posixpath.commonpath(folders or [""]))


class Offer(NamedTuple):
    """An artifact of a job that this one needs."""

    upload: Upload
    leg: str


def sources(given: dict[str, str], offers: Iterable[Offer]) -> list[str]:
    """Return the legs that have what a step downloads."""
    if others := sorted(given.keys() - {"name", "pattern", "path", "merge-multiple"}):
        raise LeftOutError(f"It gives actions/download-artifact `{others[0]}`.")
    wanted, folder = given.get("name") or given.get("pattern") or "*", posixpath.normpath(given.get("path", ""))
    found = [offer for offer in offers if fnmatchcase(offer.upload.name, wanted)]
    if not found:
        raise LeftOutError(f'No drafted job that it needs uploads "{wanted}".')
    is_merged = given.get("name") or given.get("merge-multiple") == "true"
    if not is_merged or any(offer.upload.root != folder for offer in found):
        raise LeftOutError(
            f'It moves the files of "{wanted}", and `downloads` puts them back in {found[0].upload.root}/.'
        )
    return list(dict.fromkeys(offer.leg for offer in found))
