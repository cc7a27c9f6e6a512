"""Takes the folder inside/ to each Python process of a leg, and brings back what those record.

It travels in the checkout, which every container and every node has. Under .git, no tool takes it for the project's.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER = Path(".git", "slipway")
RECORDS = FOLDER / "records"
"""Any user can write here. A pool brings back each file at its top: rank 1's a.json arrives as a.rank1.json."""
_SUMMARY = RECORDS / "summary.md"

_IF_UNSET = re.compile(r"\$\{PYTHONPATH:?[-=][^}]|PYTHONPATH *\?=")
_JOINED = re.compile(r'\$[{(]?PYTHONPATH(:?-)?[})]?"?:(?![-+=}])|(?<!:\+):"?\$[{(]?PYTHONPATH(?!:?\+)')


def commands(command: str) -> list[str]:
    """Return the shell lines that go before the leg's command."""
    return [
        "slipway_checkout=$(pwd -W 2>/dev/null || pwd)",  # Only Git Bash has that option, for a path as Windows has it.
        f'export SLIPWAY_INSIDE="$slipway_checkout/{FOLDER.as_posix()}"',
        f'export GITHUB_STEP_SUMMARY="$slipway_checkout/{_SUMMARY.as_posix()}"',
        "unset SLIPWAY_INSIDE_PYTEST",
        # So these two have their .pth file before the command can change PYTHONPATH.
        'for slipway_python in python python3; do PYTHONPATH="$SLIPWAY_INSIDE" $slipway_python -c pass >/dev/null 2>&1 '
        "|| true; done",
        f'if [ -n "${{PYTHONPATH:-}}" ]; then export PYTHONPATH="$SLIPWAY_INSIDE{os.pathsep}$PYTHONPATH"',
        f"else {_in_place_of_no_path(command)}; fi",
    ]


def _in_place_of_no_path(command: str) -> str:
    """The command, or a script or Makefile that it names, may rely on PYTHONPATH being unset."""
    words = {"Makefile" if word == "make" else word for word in re.findall(r"[\w./-]+", command)}
    scripts = (Path(word) for word in words if word.endswith((".sh", ".bash", "Makefile")) and os.path.isfile(word))  # noqa: PTH113
    text = "\n".join([command, *(file.read_text("utf-8", "replace") for file in scripts)])
    if _IF_UNSET.search(text):
        return "true"
    # Unset, it leaves an empty entry in $PYTHONPATH:src, which is the current folder. The slash tells start.py so.
    return f'export PYTHONPATH="$SLIPWAY_INSIDE{"/" if _JOINED.search(text) else ""}"'


@contextmanager
def in_checkout() -> Iterator[None]:
    """The records can hold secrets, so they are gone afterwards."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    RECORDS.mkdir(parents=True)
    for file in Path(__file__).with_name("inside").glob("[!_]*.py"):
        shutil.copyfile(file, FOLDER / file.name)
    _SUMMARY.touch()
    for path in (FOLDER, RECORDS, _SUMMARY):
        path.chmod(0o777)
    try:
        yield
    finally:
        shutil.rmtree(FOLDER, ignore_errors=True)


def records(glob: str) -> list[Path]:
    """Return rank 0's first. A link could lead to any file of the runner's."""
    inside = Path.cwd().resolve() / RECORDS
    files = [file for file in RECORDS.glob(glob) if file.is_file() and file.resolve().parent == inside]
    return sorted(files, key=lambda file: (len(file.name), file.name))


def summaries() -> list[str]:
    """Return what the ranks wrote to GITHUB_STEP_SUMMARY. What several wrote alike is there once."""
    return list(dict.fromkeys(filter(None, (file.read_text("utf-8", "replace") for file in records("summary*.md")))))


def remove_pth_files() -> None:
    """For a leg on the runner, whose Pythons outlive the job. A container's paths mean nothing here."""
    with suppress(OSError):
        for path in (FOLDER / "left").read_bytes().split(b"\0")[:-1]:
            Path(os.fsdecode(path)).unlink(missing_ok=True)
