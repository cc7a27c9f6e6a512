"""The files of a release, in the folder dist/ under the runner's temporary one.

pypi/PACKAGE/  what goes to the index, and to the GitHub release
github/        what goes to the GitHub release alone
sdists/        a wheel from each sdist whose published wheels are built otherwise, only to be checked and tried
release.json   what is known of each file
"""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..job import StepError, temporary


@dataclass(frozen=True)
class Built:
    file: str
    """The path in the folder."""
    project: str
    """The name of the project on an index."""
    version: str
    package: str = ""
    """The key under `release.packages`, or "" if the stack lists none."""
    path: str = "."
    env: dict[str, str] = field(default_factory=dict)
    build: str = ""
    """The job that built a wheel with the repo's own command."""
    tested_by: list[str] | None = None
    """The names or keys of the legs that test it, or None for all."""
    fits_a_tester: bool = False
    """For a wheel of the repo's own command, whether any of the legs in `tested_by` can get it."""
    max_file_mb: int = 100
    fits_a_hosted_runner: bool = True
    """If not, each leg that it fits tries it."""
    tried_on: list[str] = field(default_factory=list)
    """For a wheel of another system, the label of a standard runner that can try it, and the version of Python."""

    @property
    def location(self) -> Path:
        return temporary("dist", self.file)

    @property
    def name(self) -> str:
        return Path(self.file).name

    @property
    def public_version(self) -> str:
        return self.version.partition("+")[0]

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")

    @property
    def is_for_index(self) -> bool:
        return self.file.startswith("pypi/")

    @property
    def is_left_to_legs(self) -> bool:
        """Whether it may fail on a plain machine. A named leg fails by itself if it cannot get a package's one file."""
        return bool(self.tested_by) and (self.fits_a_tester or not self.build)

    @property
    def stands_for_sdist(self) -> bool:
        return self.file.startswith("sdists/")

    def __str__(self) -> str:
        return f"{self.name} (built from the sdist)" if self.stands_for_sdist else self.name


def load() -> list[Built]:
    """Return the files that are to be published."""
    return [built for built in load_all() if not built.stands_for_sdist]


def load_all() -> list[Built]:
    if not (file := temporary("dist", "release.json")).exists():
        raise StepError(
            "This job has no files that the pipeline `release` built. If they have expired, re-run all jobs."
        )
    return [Built(**entry) for entry in json.loads(file.read_text())]


def save(files: list[Built]) -> None:
    temporary("dist").mkdir(exist_ok=True)
    temporary("dist", "release.json").write_text(json.dumps([asdict(built) for built in files], indent=1))


def move(file: Path, built: Built) -> Built:
    """Put the file in its place."""
    built.location.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(file, built.location)
    return built


def some(names: list[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")
