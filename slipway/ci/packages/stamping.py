"""Gives wheels a dev version: a nightly's, or in a manual run one that only this run and attempt has.

It rewrites the finished wheels, so it works with any build backend.
"""

import re
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from wheel.wheelfile import WheelFile  # type: ignore[import-untyped]

from ..job import StepError, setting, temporary
from . import dist


def _stamped(version: str) -> str:
    base = re.sub(r"(\.dev\d+)?(\+.*)?$", "", version)
    return f"{base}.dev{setting('GITHUB_RUN_ID')}{int(setting('GITHUB_RUN_ATTEMPT')):03}"


def _metadata(text: str, version: str, stamped: dict[str, str]) -> str:
    """A dependency on another package of this run follows it to its new version."""

    def follow(found: re.Match[str]) -> str:
        other = stamped.get(canonicalize_name(found["name"]))
        return f"{found['start']}=={other}" if other else found[0]

    head, gap, description = re.split(r"(\r?\n\r?\n|\Z)", text, maxsplit=1)
    head = re.sub(r"(?m)^Version: [^\r\n]*", f"Version: {version}", head, count=1)
    head = re.sub(r"(?m)^(?P<start>Requires-Dist: (?P<name>[\w.-]+)( ?\[[^]]*\])?)[^;\r\n]*", follow, head)
    return head + gap + description


def _rewrite(wheel: Path, version: str, stamped: dict[str, str]) -> Path:
    name, _, *rest = wheel.name.split("-")
    target = wheel.with_name("-".join([name, version, *rest]))
    wheel = wheel.rename(wheel.with_suffix(".old"))
    if target.exists():
        raise StepError(f"Two wheels would be called {target.name}. Give each a name of its own.")
    with zipfile.ZipFile(wheel) as old, WheelFile(target, "w") as new:
        for member in old.infolist():
            if member.is_dir() or re.fullmatch(r"[^/]+\.dist-info/RECORD(\.jws|\.p7s)?", member.filename):
                continue
            data = old.read(member)
            member.filename = re.sub(r"^[^/]+-[^/]+\.(dist-info|data)/", rf"{name}-{version}.\1/", member.filename)
            if member.filename == f"{name}-{version}.dist-info/METADATA":
                data = _metadata(data.decode(), version, stamped).encode()
            new.writestr(member, data)
    wheel.unlink()
    return target


def stamp(wheels: Sequence[dist.Built], versions: dict[str, str]) -> list[dist.Built]:
    """Give each wheel its project's version. On GitHub, a local one such as +cu128 still tells a project's apart."""
    on_the_index = {built.project: versions[built.project] for built in wheels if built.is_for_index}
    stamped = []
    for built in wheels:
        local = built.version.removeprefix(built.public_version) if built.build and not built.is_for_index else ""
        version = versions[built.project] + local
        wheel = _rewrite(built.location, version, on_the_index if built.is_for_index else versions)
        stamped.append(replace(built, file=Path(built.file).with_name(wheel.name).as_posix(), version=version))
        print(f"{built.name} is now {wheel.name}")
    return stamped


def undo() -> bool:
    """Put back a manual run's files as built, in which every package fits the others' versions. Say if it is one."""
    if is_stamped := temporary("unstamped").exists():
        shutil.rmtree(temporary("dist"))
        temporary("unstamped").rename(temporary("dist"))
    return is_stamped


def main() -> None:
    shutil.copytree(temporary("dist"), temporary("unstamped"))
    files = dist.load_all()
    wheels = [built for built in files if built.is_for_index and built.is_wheel]
    stamped = iter(stamp(wheels, {built.project: _stamped(built.version) for built in wheels}))
    for number, built in enumerate(files):
        if built in wheels:
            files[number] = next(stamped)
        elif built.is_for_index:
            # An sdist takes its version from its source when it is installed, so it cannot be given another.
            files[number] = dist.move(built.location, replace(built, file=f"github/{built.name}"))
    dist.save(files)
