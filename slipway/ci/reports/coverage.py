"""Combines the legs' coverage data, and writes the report to the job summary."""

import io
import sqlite3
from functools import cache, partial
from pathlib import Path, PurePosixPath

from coverage import Coverage, CoverageData
from coverage.exceptions import CoverageException, NoDataError, NoSource

from ..job import StepError, inputs, summary, tell, temporary
from ..tasks import RunPlan
from .records import read_records


def _installed(measured: str) -> tuple[str, ...]:
    """Return the part of the path below site-packages, if there is one."""
    parts = PurePosixPath(measured).parts
    starts = [index + 1 for index, part in enumerate(parts) if part in ("site-packages", "dist-packages")]
    return parts[starts[-1] :] if starts else ()


def _source_roots() -> list[Path]:
    """Return each folder from which a package could be installed, the likeliest first."""
    folders = {folder for file in Path().rglob("*.py") for folder in file.parents}
    roots = [folder for folder in folders if not (folder / "__init__.py").exists()]
    return [Path(), Path("src"), *sorted(roots, key=lambda root: (len(root.parts), root))]


def _in_checkout(roots: list[Path], measured: str) -> str:
    """Each leg saw the code at a path of its own: in the mounted checkout, or installed in its image."""
    parts = PurePosixPath(measured).parts
    if installed := _installed(measured):
        candidates = [Path(root, *installed) for root in roots]
    else:
        tails = [parts[index:] for index in range(measured.startswith("/"), len(parts))]
        # A file's name alone says too little to look for it in every folder.
        candidates = [Path(root, *tail) for tail in tails for root in (roots if tail[1:] else roots[:2])]
    return next((str(path.resolve()) for path in candidates if path.is_file()), measured)


def _data_files(legs: list[str] | None) -> list[Path]:
    """Return the files of the legs that count. Without a plan, those are all that the run's jobs have uploaded."""
    folders = [temporary("results")] if legs is None else [each.folder for each in read_records() if each.leg in legs]
    files = (file for folder in folders for glob in (".coverage", ".coverage.*") for file in folder.rglob(glob))
    return sorted(file for file in files if file.is_file())


def _read(files: list[Path]) -> list[CoverageData]:
    found, results = [], temporary("results")
    for file in files:
        try:
            (data := CoverageData(str(file))).read()
            # A file that was cut off can open well, and fail only on its last rows.
            if [data.lines(measured) for measured in data.measured_files()]:
                found.append(data)
        except (CoverageException, sqlite3.Error):
            tell("warning", f"{file.relative_to(results)} is cut off, or is not coverage data, so it is left out.")
    return found


def _combine(found: list[CoverageData]) -> Coverage:
    coverage = Coverage(data_file=None)
    # The repo's report settings apply, but its plugins are installed only in the legs' images.
    coverage.set_option("run:plugins", [])
    coverage.set_option("run:relative_files", False)
    branches = all(data.has_arcs() for data in found)
    if not branches and any(data.has_arcs() for data in found):
        tell("warning", "Only some of the legs measured branches, so the total counts lines alone.")
    in_checkout = cache(partial(_in_checkout, _source_roots()))
    for data in found:
        for measured in data.measured_files():
            if branches:
                coverage.get_data().add_arcs({in_checkout(measured): data.arcs(measured) or []})
                coverage.get_data().touch_file(in_checkout(measured))
            else:
                coverage.get_data().add_lines({in_checkout(measured): data.lines(measured) or []})
    return coverage


def _without_source(coverage: Coverage) -> list[str]:
    """Return the measured files that the report would count if the checkout had them."""
    missing = []
    for file in sorted(file for file in coverage.get_data().measured_files() if not Path(file).exists()):
        try:
            coverage.report([file], file=io.StringIO(), ignore_errors=False)
        except NoSource:
            missing.append(file)
        except NoDataError:
            continue  # The repo's settings omit it.
    return missing


def _check_sources(coverage: Coverage, found: list[CoverageData], floor: float) -> None:
    """A file that is made at build time has no source here. A whole package without one would falsify the total."""
    if not (missing := _without_source(coverage)):
        return
    tell("warning", f"The total leaves out measured files that the checkout lacks: {', '.join(missing[:5])}.")
    measured = {file for data in found for file in data.measured_files()}
    counted = {_installed(file)[:1] for file in measured - set(missing)}
    lost = sorted({package[0] for file in missing if (package := _installed(file)[:1]) and package not in counted})
    if floor and lost:
        raise StepError(
            f"The floor cannot be checked: the legs measured {', '.join(lost)}, and the checkout has no such package. "
            "In coverage's settings, map it to its source with `paths`, or leave it out with `omit`."
        )


def main() -> None:
    given = inputs()
    definition = RunPlan.load(given["plan"]).definition("coverage") if given.get("plan") else given
    floor, table = float(definition.get("floor") or 0), io.StringIO()
    try:
        coverage = _combine(found := _read(_data_files(definition.get("legs"))))
        total = coverage.report(file=table, output_format="markdown", ignore_errors=True)
        # After the report, which applies the repo's `paths` to the data.
        _check_sources(coverage, found, floor)
    except NoDataError:
        summary("No leg wrote coverage data. To get some, run `coverage run -m pytest` or `pytest --cov`.")
        if floor:
            raise StepError(f"Coverage must be at least {floor:g}%, and no leg measured it.") from None
        return
    except CoverageException as error:
        raise StepError(f"The legs' coverage cannot be combined: {error}") from None
    summary(f"## Coverage: {total:.2f}%\n\n<details><summary>By file</summary>\n\n{table.getvalue()}\n</details>")
    if total < floor:
        raise StepError(f"Coverage is {total:.2f}%, under the floor of {floor:g}%.")
