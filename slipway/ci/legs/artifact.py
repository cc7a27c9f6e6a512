"""Fills the folder that is uploaded as results-<leg>.

Nothing else is uploaded unasked, and the leg does not write here. So a step that dies uploads less, and no secret.
"""

import os
import re
import shutil
from pathlib import Path

from ..job import tell, temporary
from .masking import Masker

RESULTS = Path("test-results")
GLOBS = (f"{RESULTS}/**/*", "**/.coverage", "**/.coverage.*")
"""What a pool has to bring back from its other ranks."""

FOLDER = "leg-results"
"""In the runner's temporary folder."""
_REFUSED_IN_NAMES = re.compile(r'[":<>|*?\r\n]')
"""upload-artifact fails on these, and a mask has one."""
_COMPRESSED = (b"\x1f\x8b", b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"\x04\x22\x4d\x18")


def clear() -> None:
    shutil.rmtree(temporary(FOLDER), ignore_errors=True)


def write(path: Path, content: bytes) -> None:
    """The content must be masked already."""
    _made_room_for(str(path)).write_bytes(content)


def copy(file: Path, masker: Masker, path: Path) -> None:
    try:
        if not masker:
            shutil.copyfile(file, _made_room_for(str(path)))
        elif (content := file.read_bytes()).startswith(_COMPRESSED):
            advice = "To upload it as it is, name it in `artifacts`."
            tell("warning", f"{file} is left out of the results, since secrets cannot be masked in it. {advice}")
        else:
            write(Path(masker.text(str(path))), masker.content(content))
    except OSError as error:
        tell("warning", f"{file} is left out of the results: {error.strerror}.")


def _made_room_for(path: str) -> Path:
    (file := temporary(FOLDER, _REFUSED_IN_NAMES.sub("_", path))).parent.mkdir(parents=True, exist_ok=True)
    return file


def result_files() -> list[Path]:
    return sorted(filter(is_the_checkouts, RESULTS.rglob("*")))


def is_the_checkouts(file: Path) -> bool:
    """A link could lead to any file of the runner's."""
    real, checkout = Path(os.path.realpath(file)), Path.cwd().resolve()
    return os.path.isfile(real) and real.is_relative_to(checkout) and not real.is_relative_to(checkout / ".git")  # noqa: PTH113
