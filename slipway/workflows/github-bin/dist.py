"""The files of a release, in the folder DIST.

pypi/PACKAGE/  what goes to the index, and to the GitHub release
github/        what goes to the GitHub release alone
release.json   what is known of each file
"""

import json
import re
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from job import setting


@dataclass(frozen=True)
class Built:
    file: str
    """The path in DIST."""
    package: str = ""
    """The key under `release.packages`, or "" if the stack lists none."""
    path: str = "."
    env: dict[str, str] = field(default_factory=dict)
    build: str = ""
    """The job that built a wheel with the repo's own command."""
    tested_by: list[str] | None = None
    max_file_mb: int = 100

    @property
    def location(self) -> Path:
        return Path(setting("DIST"), self.file)

    @property
    def name(self) -> str:
        return Path(self.file).name

    @property
    def is_wheel(self) -> bool:
        return self.file.endswith(".whl")

    @property
    def is_for_index(self) -> bool:
        return self.file.startswith("pypi/")

    @property
    def project(self) -> str:
        """The name of the project on an index."""
        return normalized(self._name_and_version()[0])

    @property
    def version(self) -> str:
        return self._name_and_version()[1]

    def _name_and_version(self) -> list[str]:
        return self.name.split("-")[:2] if self.is_wheel else self.name.removesuffix(".tar.gz").rsplit("-", 1)


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def load() -> list[Built]:
    folder = Path(setting("DIST"))
    if not (folder / "release.json").exists():  # A workflow of the repo's own has built them.
        return [Built(file.name) for file in sorted(folder.glob("*.whl"))]
    return [Built(**entry) for entry in json.loads((folder / "release.json").read_text())]


def save(files: list[Built]) -> None:
    Path(setting("DIST"), "release.json").write_text(json.dumps([asdict(built) for built in files], indent=1))


def move(file: Path, built: Built) -> Built:
    """Put the file in its place."""
    built.location.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(file, built.location)
    return built
