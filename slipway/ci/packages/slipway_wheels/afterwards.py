"""Once the leg's command has passed, tries what a user of the wheels would do: install them, and import them.

What fails is written to files, from which wheel_leg.py gives its verdict.
"""

import json
import subprocess
import tempfile
from pathlib import Path
from zipfile import ZipFile

from . import backend, contents

FOLDER = Path(__file__).resolve().parents[1]
UNMET, UNIMPORTABLE = "unmet-dependencies", "unimportable.json"

_IMPORT = "import sys; sys.path.insert(0, sys.argv[1]); __import__(sys.argv[2])"


def _import_error(python: str, folder: Path, module: str) -> str:
    """Return the last line of the error, or "" if the module can be imported from this folder."""
    argv = [python, "-B", "-c", _IMPORT, str(folder), module]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return (done.stderr.decode(errors="replace").splitlines() or ["it crashed"])[-1] if done.returncode else ""


def _top_packages(wheel: ZipFile) -> "set[str]":
    """Return the top-level modules and packages. For a namespace, these are the outermost packages in it."""
    modules = {name: path for name, path in contents.modules(wheel).items() if not contents.is_test(path)}
    found = {name for name, path in modules.items() if "." not in name or path.endswith("/__init__.py")}
    return {name for name in found if not any(name.startswith(f"{other}.") for other in found)}


def _unimportable(file: Path, sources: "dict[str, str]", python_of: "dict[str, str]") -> "dict[str, str]":
    """Return the error of each module that imports only in the checkout, where it can read the files around it."""
    errors = {}
    with ZipFile(file) as wheel, tempfile.TemporaryDirectory() as elsewhere:
        for path, info in contents.files(wheel).items():
            contents.unpack(wheel, info, Path(elsewhere, path))
        for module in sorted(_top_packages(wheel) & python_of.keys()):
            python = python_of[module]
            error = _import_error(python, Path(elsewhere), module)
            # If it fails in the checkout too, it needs something that the command had set up for itself.
            if error and not _import_error(python, FOLDER.parent / sources[module.partition(".")[0]], module):
                errors[module] = error
    return errors


def main() -> None:
    wheels = json.loads((FOLDER / "placed.json").read_text())["wheels"]
    if (FOLDER / UNMET).exists() and backend.has_pip():
        with backend.installer(wheels) as install:
            if install() == 0:
                (FOLDER / UNMET).unlink()
    records = [json.loads(file.read_text()) for file in sorted(FOLDER.glob("seen/*.python"))]
    python_of = {module: python for python, modules in records if Path(python).exists() for module in modules}
    errors = {}
    for wheel in wheels:
        own = {module: python for module, python in python_of.items() if module.partition(".")[0] in wheel["sources"]}
        if own:
            errors.update(_unimportable(FOLDER / wheel["file"], wheel["sources"], own))
    (FOLDER / UNIMPORTABLE).write_text(json.dumps(errors))
