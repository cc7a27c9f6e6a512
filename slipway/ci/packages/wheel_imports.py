"""What a wheel's code imports, read from its source."""

import ast
import configparser
import re
import sys
import warnings
from collections.abc import Iterator
from email import message_from_bytes
from pathlib import Path
from zipfile import ZipFile

from .slipway_wheels import contents


def normalized(name: str) -> str:
    """A leg installs nothing, so it has no packaging.utils.canonicalize_name."""
    return re.sub(r"[-_.]+", "-", name).lower()


def requirements(wheel: ZipFile) -> set[str]:
    """Return the names of the packages that the wheel depends on, with any extra."""
    lines = message_from_bytes(contents.metadata_file(wheel, "METADATA")).get_all("Requires-Dist", [])
    return {normalized(re.split(r"[^\w.-]", line)[0]) for line in lines}


def imports(wheel: ZipFile, path: str) -> Iterator[tuple[str, bool]]:
    """Yield each name that the file may import, and whether importing the file always does."""
    if not path.endswith(".py"):
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(wheel.read(contents.files(wheel)[path]))
    except (SyntaxError, ValueError):  # It may be a template, or for a newer Python.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            names = [".".join([*package, *filter(None, [node.module])])]
            yield from ((f"{names[0]}.{alias.name}", False) for alias in node.names)
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from ((".".join(parts[:length]), node in tree.body) for length in range(1, len(parts) + 1))


def _command_modules(wheel: ZipFile) -> list[str]:
    parser = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
    parser.read_string(contents.metadata_file(wheel, "entry_points.txt").decode())
    commands = parser["console_scripts"].values() if "console_scripts" in parser else []
    return [command.partition(":")[0].strip() for command in commands]


def project_of(wheel: ZipFile) -> str:
    return normalized(Path(str(wheel.filename)).name.partition("-")[0])


def holds_a_library(wheel: ZipFile) -> bool:
    """Return whether the wheel has any module but tests and the scripts that a build takes along by accident."""
    tops = {name.partition(".")[0] for name, path in contents.modules(wheel).items() if not contents.is_test(path)}
    return any(top not in contents.NOT_THE_PACKAGE or normalized(top) == project_of(wheel) for top in tops)


def left_behind(wheel: ZipFile, project: Path, provided: set[str]) -> Iterator[str]:
    """Yield a sentence for each module of the project that the wheel cannot start without, and lacks.

    `provided` holds the names of modules that another package of the release has.
    """
    modules, required = contents.modules(wheel), requirements(wheel)
    own = project_of(wheel)
    if not holds_a_library(wheel) and (package := own.replace("-", "_")) not in provided:
        sources = [root / package / "__init__.py" for root in (project, project / "src")]
        yield from (f"it holds no library, and lacks {source}" for source in sources if source.is_file())
    tops = {name: path for name, path in modules.items() if "." not in name and not contents.is_test(path)}
    # Of a stray top-level name such as `examples`, users import nothing.
    only_one = len(likely := tops.keys() - contents.NOT_THE_PACKAGE) == 1
    tops = {name: path for name, path in tops.items() if normalized(name) in own or (only_one and name in likely)}
    roots = [root for root in (project, *project.glob("*/")) if any((root / path).is_file() for path in tops.values())]
    waiting = [*((name, "") for name in tops), *((name, "a command") for name in _command_modules(wheel))]
    visited = set(provided) - modules.keys()
    while waiting:
        name, importer = waiting.pop()
        if name in visited:
            continue
        visited.add(name)
        top = name.partition(".")[0]
        if name in modules:
            waiting += [(found, modules[name]) for found, always in imports(wheel, modules[name]) if always]
        elif normalized(top) not in required - {own} and top not in sys.stdlib_module_names:
            stems = [root.joinpath(*name.split(".")) for root in roots]
            sources = [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")]
            if source := next(filter(Path.is_file, sources), None):
                yield f"{importer} imports {name}, but the wheel lacks {source}"
