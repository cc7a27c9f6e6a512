"""Makes a release's leg test the wheels that this run built, and fails it if it tested anything else.

Before the command, slipway_wheels installs the wheels, puts their files in place of the checkout's, and answers every
build of the project with them. After it, it tries each wheel that a hosted runner may have been unable to.
"""

import json
import shlex
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..changes import hide_from_status, tracked
from ..job import StepError, tell
from ..packages import dist
from ..packages.content_checks import importers_in
from ..packages.slipway_wheels import contents
from ..packages.sources import PROJECT_FILES, Sources
from ..tasks import LegDefinition
from . import carrier, shell
from .copies import ON_PURPOSE, Copies, Import
from .inside.copies import fingerprint

_FOLDER = Path(".slipway-wheels")
_MAIN = "import importlib, sys\n\nimportlib.import_module(f'slipway_wheels.{sys.argv[1]}').main()\n"
_PYTHON = "python" if sys.platform == "win32" else "python3"
_BEFORE = f"{_PYTHON} -B {_FOLDER} placing\n. {_FOLDER}/variables.sh"
# The command may have activated another environment, and that is the one with the torch that the wheel needs.
_AFTERWARDS = f"""\
slipway_python=$(cat "$SLIPWAY_INSIDE/python" 2>/dev/null) && [ -x "$slipway_python" ] || slipway_python={_PYTHON}
"$slipway_python" -B {_FOLDER} afterwards"""


class Wheels:
    def __init__(self, leg: LegDefinition) -> None:
        """Put the wheels that the leg may test in the checkout, with those that name it first."""
        self._leg, files = leg, dist.load()
        named = [built for built in files if {leg.name, leg.key} & {*(built.tested_by or ())}]
        offered = [built for built in [*named, *(each for each in files if each.tested_by is None)] if built.is_wheel]
        lone_sdists = [built for built in named if [each.package for each in files].count(built.package) == 1]
        for built in [*offered, *(built for built in files if not built.is_wheel)]:
            (_FOLDER / "dist" / built.file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(built.location, _FOLDER / "dist" / built.file)
        self.fingerprints: dict[str, set[str]] = defaultdict(set)
        self._offers = [self._offer(built) for built in offered]
        shutil.copytree(Path(contents.__file__).parent, _FOLDER / "slipway_wheels")
        (_FOLDER / ".gitignore").write_text("*\n")
        (_FOLDER / "__main__.py").write_text(_MAIN)
        (_FOLDER / "offered.json").write_text(json.dumps(self._offers))
        (_FOLDER / "sdists.json").write_text(json.dumps([asdict(each) for each in lone_sdists if not each.is_wheel]))
        _FOLDER.chmod(0o777)  # The image may run as any user.

    def _offer(self, built: dist.Built) -> dict[str, Any]:
        with ZipFile(built.location) as wheel:
            modules = {name for name, path in contents.modules(wheel).items() if not contents.is_shared(wheel, path)}
            for path, info in contents.files(wheel).items():
                if (name := contents.module_name(path)) in modules:
                    self.fingerprints[name].add(fingerprint(path, wheel.read(info)))
            lacking, imported = list((sources := Sources(built, wheel)).lacking()), importers_in(wheel)
            brought = list(_brought(sources, wheel)) if self._leg.downloads or self._leg.hooks else []
        left_out = [
            file.as_posix() for path, file, is_own in lacking if is_own or contents.module_name(path) in imported
        ]
        own_files = [file for path, file, is_own in lacking if is_own and path.split("/")[0] in sources.folders]
        # A command that asks whether the checkout is clean gets the answer that it gets on a pull request.
        places = [folder / top for top, folder in sources.folders.items()]
        hide_from_status([*places, *(Path(built.path, name) for name in PROJECT_FILES)])
        return asdict(built) | {
            "file": f"dist/{built.file}",
            "modules": list(modules),
            "sources": {top: folder.as_posix() for top, folder in sources.folders.items()},
            "lacking": [file.as_posix() for file in dict.fromkeys([*own_files, *brought])],
            "left_out": left_out,
        }

    def around_the_command(self) -> str:
        """The command has a shell of its own, so that nothing it does can skip what follows."""
        return "\n".join([_BEFORE, shlex.join(shell.in_any_image(self._leg.command)), _AFTERWARDS])

    def explain_failure(self) -> None:
        """Say how the command's surroundings differed from those on a pull request."""
        if not (_FOLDER / "placed.json").exists():
            tell("error", "The wheel could not be put in place. For that, the leg needs a `python3` of 3.6 or later.")
        elif lacking := [file for wheel in self._placed()["wheels"] for file in wheel["lacking"]]:
            tell("notice", f"The leg ran without the package's files that the wheel lacks: {dist.some(lacking)}")

    def _placed(self) -> dict[str, Any]:
        return dict(json.loads((_FOLDER / "placed.json").read_text()))

    def judge(self, copies: Copies) -> None:
        placed, imports, leg = self._placed(), copies.imports, self._leg.name
        if problems := list(dict.fromkeys(line for found in imports for line in self._problems(found, placed, copies))):
            raise StepError("\n".join([f"The leg {leg} did not test what would be published.", *problems[:10]]))
        if failures := sorted({file.read_text("utf-8") for file in carrier.records("trial*")}):
            raise StepError("\n".join([f"The leg {leg} passed, but a user's install would not work.", *failures]))
        for package, reason in placed["reasons"].items():
            if any(offer["package"] == package and offer["tested_by"] for offer in self._offers):
                raise StepError(f"The package's `tested_by` names the leg {leg}, but {reason}. Name another leg.")
            tell("notice", f"The leg {leg} leaves a package untested, because {reason}.")
        for wheel in placed["wheels"]:
            if not {found.name for found in imports}.intersection(wheel["modules"]):
                tell("warning", f"The leg {leg} was not seen to import anything of {Path(wheel['file']).name}.")

    def _problems(self, found: Import, placed: dict[str, Any], copies: Copies) -> Iterator[str]:
        said, parent = f"It imported {found.name} from {found.file}", found.name.rpartition(".")[0]
        if wheel := next((wheel for wheel in placed["wheels"] if found.name in wheel["modules"]), None):
            if not copies.is_expected(found):
                yield from (f"{said}, which is not the file in {Path(wheel['file']).name}.", ON_PURPOSE)
        elif offer := next((offer for offer in self._offers if found.name in offer["modules"]), None):
            if reason := placed["reasons"].get(offer["package"]):
                yield f"{said}, because {reason}. Name the legs for each wheel in the package's `tested_by`."
        elif not contents.is_test(found.name.replace(".", "/") + ".py") and not contents.is_test(found.file):
            for wheel in placed["wheels"]:
                if parent in wheel["modules"] or found.file in wheel["left_out"]:
                    yield f"{said}, and {Path(wheel['file']).name} lacks it. Add it to the package."


def _brought(sources: Sources, wheel: ZipFile) -> Iterator[Path]:
    """Yield what a download or a hook has put in the package and the wheel lacks, such as a compiled library."""
    known, shipped = set(tracked()), contents.files(wheel)
    for top, folder in sources.folders.items():
        for file in (file for file in (folder / top).rglob("*") if file.is_file() and file.as_posix() not in known):
            path = file.relative_to(folder).as_posix()
            if not (path in shipped or contents.is_test(path) or "__pycache__" in file.parts):
                yield file
