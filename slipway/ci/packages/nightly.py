"""The steps that a nightly has and a release does not."""

import re
from collections.abc import Callable
from dataclasses import replace
from email import message_from_bytes
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from ..job import StepError, output, setting, summary, temporary
from ..settings import Settings
from ..web import github, github_list
from . import dist, index, nightly_release, nightly_version, stamping

STATUS = "slipway/nightly"
"""The commit status that says that all of a commit's nightly is out."""

_MOST_GIB = 5
"""Half of what PyPI gives a project. No API deletes a file there."""
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")


def _decide() -> None:
    """Output `new` unless users have this commit already."""
    settings, commit = Settings.load(), setting("GITHUB_SHA")
    statuses = github_list(f"/commits/{commit}/statuses")
    if any(each["context"] == STATUS and each["state"] == "success" for each in statuses):
        summary("There is no nightly today, because this commit has one already.")
    elif later := nightly_version.releases(settings)[1]:
        summary(f"There is no nightly today, because the release {min(later)} has this commit.")
    else:
        if settings.nightly == "github" or any(build["to"] == "github" for build in settings.builds.values()):
            nightly_release.front_page()
        output("new", "true")


def _stamp() -> None:
    """Keep only the wheels, since an sdist would rebuild with its old version, and give them the nightly's."""
    settings, wheels = Settings.load(), []
    for built in dist.load_all():
        if not built.is_wheel or built.stands_for_sdist:
            built.location.unlink()
        elif settings.nightly == "github":
            wheels.append(dist.move(built.location, replace(built, file=f"github/{built.name}")))
        else:
            wheels.append(built)
    (earlier, later), number = nightly_version.releases(settings), nightly_version.number()
    stamps = {}
    for project in {built.project for built in wheels}:
        own = [built for built in wheels if built.project == project]
        listed = index.by_version(project) if any(built.is_for_index for built in own) else []
        _refuse_to_fill_the_index(project, listed)
        served = {version for version, file in listed if not file.get("yanked")}
        source = max(Version(built.public_version) for built in own)
        stamps[project] = str(nightly_version.of(source, (earlier | served) - later, number))
    dist.save(stamping.stamp(wheels, stamps))


def _refuse_to_fill_the_index(project: str, listed: list[tuple[Version, dict[str, Any]]]) -> None:
    if sum(int(file["size"]) for version, file in listed if version.is_devrelease) > _MOST_GIB * 2**30:
        raise StepError(
            f"The dev versions of {project} take over {_MOST_GIB} GiB of the index, and more could leave no room for a "
            "release. Delete old ones in the project's settings there, or set the stack's release.nightly to github."
        )


def _dev_version(file: Path) -> Version:
    """The job that wrote the file ran the library's code, so nothing that it says of the file is taken on trust."""
    try:
        version = parse_wheel_filename(file.name)[1]
        with ZipFile(file) as wheel:
            described = [wheel.read(path) for path in wheel.namelist() if _METADATA.fullmatch(path)]
    except (ValueError, OSError, BadZipFile):
        raise StepError(f"{file.name} is no wheel, and a nightly publishes only wheels.") from None
    inside = {str(each).strip() for data in described for each in message_from_bytes(data).get_all("Version", ())}
    if not version.is_devrelease or inside != {str(version)}:
        raise StepError(f"{file.name} is no dev version, and a nightly publishes nothing else.")
    return version


def _check() -> None:
    """Refuse an upload of anything but dev versions. The files are in dist/ of the current folder."""
    for file in Path("dist/pypi").rglob("*"):
        if not file.is_dir():
            _dev_version(file)


def _publish_on_github() -> None:
    files = sorted(temporary("dist", "github").iterdir())
    nightly_release.publish(max(_dev_version(file).dev or 0 for file in files), files)


def _record() -> None:
    names = ", ".join(dict.fromkeys(f"{built.project} {built.public_version}" for built in dist.load()))
    run = f"{setting('GITHUB_SERVER_URL')}/{setting('GITHUB_REPOSITORY')}/actions/runs/{setting('GITHUB_RUN_ID')}"
    status = {"context": STATUS, "state": "success", "description": names[:140], "target_url": run}
    github("POST", f"/statuses/{setting('GITHUB_SHA')}", status)
    summary(f"Published {names}.")


_STEPS: dict[str, Callable[[], None]] = {
    "decide": _decide,
    "stamp": _stamp,
    "reuse": lambda: index.reuse(names_its_commit=True),
    "check": _check,
    "github": _publish_on_github,
    "record": _record,
}


def main(step: str) -> None:
    _STEPS[step]()
