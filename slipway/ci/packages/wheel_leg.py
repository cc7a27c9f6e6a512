"""Makes a release's leg test the wheels that this run built, and fails it if it tested anything else.

Before the command, slipway_wheels installs the wheels, puts their files in place of the checkout's, and answers every
build of the project with them. During it, each Python process records what it imported. Afterwards `judge` reads that.
"""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..job import StepError, summary, tell
from ..tasks import LegDefinition
from . import dist, wheel_imports
from .slipway_wheels import afterwards, contents

WHEEL_FOLDER = Path(".slipway-wheels")
SEEN = f"{WHEEL_FOLDER}/seen/*.json"

_ANOTHER_COPY = "which is not the file in"
_HELPERS = {"test", "tests", "testing", *contents.NOT_THE_PACKAGE}


def _offered(leg: LegDefinition) -> list[dist.Built]:
    """Return the wheels that this leg may test, with those that name it first."""
    wheels = [built for built in dist.load() if built.is_wheel]
    named = [built for built in wheels if {leg.name, leg.key}.intersection(built.tested_by or ())]
    return named + [built for built in wheels if built.tested_by is None]


def prepare(leg: LegDefinition) -> list[str]:
    """Put the wheels in the checkout, and return the shell lines that go before the leg's command."""
    offered = _offered(leg)
    for built in [*offered, *(built for built in dist.load() if not built.is_wheel)]:
        (WHEEL_FOLDER / "dist" / built.file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(built.location, WHEEL_FOLDER / "dist" / built.file)
    shutil.copytree(Path(contents.__file__).parent, WHEEL_FOLDER / "slipway_wheels")
    tops = {name.partition(".")[0] for built in offered for name in _modules(built.location)}
    files = {
        ".gitignore": "*\n",
        "__main__.py": "from slipway_wheels.placing import main\n\nmain()\n",
        "afterwards.py": "from slipway_wheels.afterwards import main\n\nmain()\n",
        "sitecustomize.py": "from slipway_wheels.witness import start_as_sitecustomize\n\nstart_as_sitecustomize()\n",
        "offered.json": json.dumps([asdict(built) | {"file": f"dist/{built.file}"} for built in offered]),
        "tops.json": json.dumps(sorted(tops)),
    }
    for name, text in files.items():
        (WHEEL_FOLDER / name).write_text(text)
    (WHEEL_FOLDER / "seen").mkdir()
    for folder in (WHEEL_FOLDER, WHEEL_FOLDER / "seen"):
        folder.chmod(0o777)  # The image may run as any user.
    return [
        f"python3 -B {WHEEL_FOLDER}",
        f'slipway_wheels="$PWD/{WHEEL_FOLDER}"',
        'export PYTHONPATH="$slipway_wheels${PYTHONPATH:+:$PYTHONPATH}"',
        # A trap sees the environment that the command has made, and leaves its exit status alone.
        """trap '[ $? != 0 ] || python3 -B "$slipway_wheels/afterwards.py" || true' EXIT""",
    ]


def _modules(wheel: Path) -> dict[str, set[int]]:
    """Return the checksums of each module's files. A module can be there both as source and compiled."""
    found: dict[str, set[int]] = {}
    with ZipFile(wheel) as archive:
        for path, info in contents.files(archive).items():
            if contents.module_name(path) and not contents.is_test(path):
                found.setdefault(contents.module_name(path), set()).add(info.CRC)
    return found


@dataclass(frozen=True, order=True)
class _Import:
    name: str
    file: str
    """Relative if the file is in the checkout."""
    checksum: int


def explain_failure() -> None:
    """Say how the command's surroundings differed from those on a pull request."""
    if not (WHEEL_FOLDER / "placed.json").exists():
        tell("error", "The wheel could not be put in place. In a release, the leg needs a `python3` of 3.6 or later.")
    elif lacking := json.loads((WHEEL_FOLDER / "placed.json").read_text())["lacking"]:
        names = ", ".join(lacking[:20]) + (f" and {len(lacking) - 20} more" if lacking[20:] else "")
        tell("notice", f"The wheel lacks these files of the package, so the leg ran without them: {names}")


def judge(leg: LegDefinition) -> None:
    placed = json.loads((WHEEL_FOLDER / "placed.json").read_text())
    rows = (row for file in Path().glob(SEEN) for row in json.loads(file.read_text()))
    seen = sorted({_Import(name, file, checksum or 0) for name, file, checksum in rows})
    in_wheels = {name for wheel in placed["wheels"] for name in _modules(WHEEL_FOLDER / wheel["file"])}
    others = [found for found in seen if found.name not in in_wheels]
    problems = [problem for wheel in placed["wheels"] for problem in _problems(wheel, seen, others)]
    for built in _offered(leg):
        if reason := placed["reasons"].get(built.package):
            modules = _modules(built.location)
            if found := next((found for found in others if found.name in modules), None):
                problems.append(
                    f"It imported {found.name} from {found.file}, because {reason}. "
                    "Name the legs for each wheel in the package's `tested_by`."
                )
    if problems:
        lines = list(dict.fromkeys(problems))[:10]
        if any(_ANOTHER_COPY in problem for problem in problems):
            lines.append("To run another version on purpose, give it a virtualenv, and start it without PYTHONPATH.")
        raise StepError("\n".join([f"The leg {leg.name} did not test what would be published.", *lines]))
    if problems := list(_problems_for_users()):
        raise StepError("\n".join([f"The leg {leg.name} passed, but a user's install would not work.", *problems]))
    for reason in placed["reasons"].values():
        tell("notice", f"The leg {leg.name} leaves a package untested, because {reason}.")
    for wheel in placed["wheels"]:
        name = Path(wheel["file"]).name
        if count := len(_modules(WHEEL_FOLDER / wheel["file"]).keys() & {found.name for found in seen}):
            summary(f"The leg imported {count} of the modules of `{name}`.")
        else:
            tell("warning", f"The leg {leg.name} was not seen to import anything of {name}.")


def _problems_for_users() -> Iterator[str]:
    if (WHEEL_FOLDER / afterwards.UNMET).exists():
        yield (
            "pip cannot install the wheel's dependencies, as its output above shows. "
            "Correct them, or have the leg's command install them for `python3`."
        )
    if (file := WHEEL_FOLDER / afterwards.UNIMPORTABLE).exists():
        for module, error in json.loads(file.read_text()).items():
            yield f"{module} can be imported only in the checkout. Put what it reads in the package. Elsewhere: {error}"


def _problems(wheel: dict[str, Any], seen: list[_Import], others: list[_Import]) -> Iterator[str]:
    """`others` are the imports that none of the leg's wheels has."""
    file = WHEEL_FOLDER / wheel["file"]
    modules = _modules(file)
    for found in seen:
        if found.name in modules and found.checksum not in modules[found.name]:
            yield f"It imported {found.name} from {found.file}, {_ANOTHER_COPY} {file.name}."
    others = [found for found in others if not _is_a_test(found.name)]
    for found in others:
        if found.name.rpartition(".")[0] in modules and f"{found.name.replace('.', '/')}." in _as_module(found.file):
            yield f"It imported {found.name} from {found.file}, and {file.name} lacks it. Add it to the package."
    with ZipFile(file) as archive:
        required, paths = wheel_imports.requirements(archive), contents.modules(archive)
        strays = [found for found in others if _is_stray(found, wheel, required)]
        loaded = {paths[found.name] for found in seen if strays and found.name in modules}
        importers = {name: path for path in loaded for name, _ in wheel_imports.imports(archive, path)}
        library = [found for found in strays if _is_the_library(found, archive, wheel["path"], required)]
    for found in strays:
        if found.name in importers or found in library or _belongs_to_package(found, wheel["sources"]):
            who = importers.get(found.name, "It")
            yield f"{who} imported {found.name} from the checkout, and {file.name} lacks it. Add it to the package."


def _is_a_test(module: str) -> bool:
    path = module.replace(".", "/")
    return contents.is_test(path) or contents.is_test(f"{path}.py")


def _as_module(file: str) -> str:
    return file.replace("/__init__.", ".")


def _is_stray(found: _Import, wheel: dict[str, Any], required: set[str]) -> bool:
    """Return whether it came from the checkout, and is neither a test, a dependency, nor another project's."""
    is_declared = wheel_imports.normalized(found.name.partition(".")[0]) in required
    if Path(found.file).is_absolute() or contents.is_test(found.file) or is_declared:
        return False
    projects = {built.path for built in dist.load() if Path(found.file).is_relative_to(built.path)}
    # A setup.py inside a package, as numpy.distutils has them, makes no project.
    above = Path(_as_module(found.file)).parents[found.name.count(".") :]
    projects |= {str(folder) for folder in above if _is_project(folder)}
    return not any(len(Path(path).parts) > len(Path(wheel["path"]).parts) for path in projects)


def _is_project(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("pyproject.toml", "setup.py"))


def _is_the_library(found: _Import, wheel: ZipFile, path: str, required: set[str]) -> bool:
    """Return whether it has the project's own name, or is the project's code and the wheel has none."""
    top, project = found.name.partition(".")[0], wheel_imports.project_of(wheel)
    if _HELPERS.intersection(top.split("_")) or not Path(found.file).is_relative_to(path):
        return False
    if any(other.path == path and other.project in required - {project} for other in dist.load()):
        return False  # It may be that package's.
    return wheel_imports.normalized(top) == project or not wheel_imports.holds_a_library(wheel)


def _belongs_to_package(found: _Import, sources: dict[str, str]) -> bool:
    """Return whether it lies beside the package in a folder such as src/, or is named after the package."""
    top = found.name.partition(".")[0]
    if _HELPERS.intersection(top.split("_")):
        return False
    for own, folder in sources.items():
        is_beside = _as_module(found.file).startswith(
            os.path.normpath(f"{folder}/{found.name.replace('.', '/')}") + "."
        )
        if is_beside and (not _is_project(Path(folder)) or Path(own).stem in (top, *top.split("_"))):
            return True
    return False
