"""Combines the legs' coverage data, and writes the report to the job summary."""

import json
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from coverage import Coverage, CoverageData
from coverage.exceptions import CoverageException, NotPython
from coverage.files import GlobMatcher, PathAliases, prep_patterns

from ..job import StepError, summary, tell, temporary
from . import coverage_data, outlines
from .coverage_data import Artifact
from .locating import Locator, installed, portable

_OUR_OWN = "/.git/slipway/"
_SCRATCH = {"tmp", ".cache"}
"""Libraries such as torch write modules in these folders, and then import them."""


class Project:
    """The coverage settings of one folder of the checkout."""

    def __init__(self, folder: Path) -> None:
        checkout = Path.cwd()
        os.chdir(folder)
        try:
            self.folder, self.coverage = Path.cwd(), Coverage(data_file=None)
            # The repo's report settings apply, but its plugins are installed only in the legs' images.
            self.coverage.set_option("run:plugins", [])
            self.coverage.set_option("run:relative_files", False)
            self.data, config = self.coverage.get_data(), self.coverage.config
            self.has_settings = config.config_file is not None
            self.aliases = PathAliases()
            for source, *patterns in config.paths.values():
                for pattern in patterns:
                    self.aliases.add(pattern, str(self.folder / source))
            self._included = GlobMatcher(prep_patterns(config.report_include or ["*"]))
            self._omitted = GlobMatcher(prep_patterns(config.report_omit or []))
        finally:
            os.chdir(checkout)

    def reports(self, file: Path) -> bool:
        return self._included.match(str(file)) and not self._omitted.match(str(file))


@dataclass
class Measured:
    """What all the legs ran of one file."""

    project: Project
    outline: outlines.Outline | None
    """From a leg, if git lacks the file."""
    lines: set[int] = field(default_factory=set)
    arcs: set[tuple[int, int]] = field(default_factory=set)
    homes: set[Path] = field(default_factory=set)
    """Where legs ran it from: a name under site-packages, or else its folder."""
    kinds: set[bool] = field(default_factory=set)
    """Whether it was measured with branches, without, or both."""

    @property
    def has_branches(self) -> bool:
        return self.kinds == {True}


class Combination:
    def __init__(self) -> None:
        self.files: dict[Path, Measured] = {}
        self.doubts: list[str] = []
        """Why the total may be too high, which no floor accepts."""
        self._locator, self._projects = Locator(), dict[Path, Project]()

    def add(self, artifact: Artifact) -> None:
        file = artifact.folder / "test-results" / outlines.FILE
        made = json.loads(file.read_bytes()) if file.exists() else {}
        for folder, data in self._read(artifact):
            project = self._project(folder)
            names = sorted((portable(as_saved), as_saved) for as_saved in data.measured_files())
            for name, as_saved in (pair for pair in names if _OUR_OWN not in f"/{pair[0]}"):
                path, outline = made.get(str(folder / name), (name, None))
                mapped = Path(project.aliases.map(str(project.folder / name)))
                if mapped == (project.folder / name) or not mapped.is_file():
                    found = self._locator.find(name, folder, by_name=outline is None)
                    mapped = found or Path(path if outline is not None else project.folder / name).absolute()
                # A template engine passes its files off as Python. Without a plugin, their lines mean nothing.
                is_code = mapped.suffix.startswith(".py") or not mapped.suffix or data.file_tracer(as_saved)
                if is_code and project.reports(mapped):
                    measured = self.files.setdefault(mapped, Measured(project, outline))
                    measured.lines.update(data.lines(as_saved) or ())
                    measured.arcs.update(data.arcs(as_saved) or ())
                    measured.homes.add(Path(*installed(name)[:1] or [(folder / name).parent]))
                    measured.kinds.add(data.has_arcs())

    def _project(self, folder: Path) -> Project:
        """Data can be written below the folder that has the settings, as in .tox."""
        if folder not in self._projects:
            own = Project(folder) if folder.is_dir() else None
            is_own = own and (own.has_settings or folder == Path())
            self._projects[folder] = own if own and is_own else self._project(folder.parent)
        return self._projects[folder]

    def _read(self, artifact: Artifact) -> Iterator[tuple[Path, CoverageData]]:
        """A worker that was killed leaves a broken file beside a whole one, which names the same sources."""
        whole, broken = set(), {}
        for name in artifact.files:
            data, file = CoverageData(str(artifact.folder / name)), artifact.folder / name
            try:
                data.read()
                # A file that was cut off can open well, and fail only on its last rows.
                is_empty = not [data.lines(measured) for measured in data.measured_files()]
            except (CoverageException, sqlite3.Error):
                shown = file.relative_to(temporary("results"))
                tell("warning", f"{shown} is cut off, or is not coverage data, so it is left out.")
                if file.read_bytes().startswith(b"SQLite"):
                    broken[name.parent] = shown
                continue
            if not is_empty:
                whole.add(name.parent)
                yield name.parent, data
            data.close(force=True)
        for folder in broken.keys() - whole:
            self.doubts.append(f"{broken[folder]} cannot be read. Re-run its leg")

    def drop_files_without_source(self) -> None:
        """A file that was gone when the leg saved its data has no outline. A whole package must have a source."""
        missing = {file: each for file, each in self.files.items() if each.outline is None and not file.is_file()}
        if not missing:
            return
        tell("warning", f"The total leaves out measured files that the checkout lacks: {_some(list(missing))}.")
        self.files = {file: each for file, each in self.files.items() if file not in missing}
        counted = {home for each in self.files.values() for home in each.homes} - {Path()}
        homes = {home for each in missing.values() for home in each.homes if not _SCRATCH & {*home.parts}}
        if lost := sorted(home for home in homes - {Path()} if not counted & {home, *home.parents}):
            self.doubts.append(
                f"the legs measured {_some(lost)}, and the checkout has no such package. "
                "In coverage's settings, map it to its source with `paths`, or leave it out with `omit`"
            )


def _count(file: Path, measured: Measured) -> tuple[int, int]:
    """Return how many statements and branches the file has, and how many of those ran."""
    if not file.is_file():
        return _estimate(measured.outline or [], measured)
    # Data holds arcs or lines, never both, so a line is given as an arc into it.
    project = measured.project
    project.data.add_arcs({str(file): measured.arcs if measured.has_branches else {(-1, n) for n in measured.lines}})
    project.data.touch_file(str(file))
    try:
        _, statements, _, missing, _ = project.coverage.analysis2(str(file))
        branches = project.coverage.branch_stats(str(file)).values() if measured.has_branches else ()
    except (NotPython, SyntaxError, ValueError):
        tell("warning", f"{_shown(file)} cannot be parsed here, so its statements are counted from its lines.")
        return _estimate(outlines.outline(file.read_bytes()), measured)
    return (
        len(statements) + sum(exits for exits, _ in branches),
        len(statements) - len(missing) + sum(taken for _, taken in branches),
    )


def _estimate(outline: outlines.Outline, measured: Measured) -> tuple[int, int]:
    total = ran = 0
    for first, last, branches in outline:
        lines = range(first, last + 1)
        total, ran = total + 1, ran + any(line in measured.lines for line in lines)
        if branches and measured.has_branches:
            exits = {end for start, end in measured.arcs if start in lines and end not in lines}
            total, ran = total + 2, ran + min(2, len(exits))
    return total, ran


def _shown(file: Path) -> Path:
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def _some(files: list[Path]) -> str:
    return ", ".join(str(_shown(file)) for file in files[:5])


def _table(counts: dict[Path, tuple[int, int]]) -> str:
    rows = (
        f"| `{_shown(file)}` | {total} | {total - ran} | {100 * ran // total}% |"
        for file, (total, ran) in sorted(counts.items())
    )
    return "\n".join(["| File | Statements and branches | Missed | Cover |", "|---|--:|--:|--:|", *rows])


def main() -> None:
    definition, combination = coverage_data.definition(), Combination()
    floor = float(definition.get("floor") or 0)
    try:
        for artifact in coverage_data.artifacts(definition.get("legs")):
            combination.add(artifact)
        combination.drop_files_without_source()
        counts = {file: count for file, each in combination.files.items() if (count := _count(file, each))[0]}
    except CoverageException as error:
        raise StepError(f"The legs' coverage cannot be combined: {error}") from None
    if mixed := [file for file, each in combination.files.items() if len(each.kinds) > 1]:
        tell("warning", f"Only some of the legs measured branches, so lines alone count in files like {_some(mixed)}.")
    if counts:
        percent = 100 * sum(ran for _, ran in counts.values()) / sum(total for total, _ in counts.values())
        summary(f"## Coverage: {percent:.2f}%\n\n<details><summary>By file</summary>\n\n{_table(counts)}\n\n</details>")
    else:
        summary("No leg wrote coverage data. To get some, run `coverage run -m pytest` or `pytest --cov`.")
    if floor and combination.doubts:
        raise StepError("\n".join(f"The floor cannot be checked: {doubt}." for doubt in combination.doubts))
    if floor and not counts:
        raise StepError(f"Coverage must be at least {floor:g}%, and no leg measured it.")
    if floor and percent < floor:
        raise StepError(f"Coverage is {percent:.2f}%, under the floor of {floor:g}%.")
