"""Where the checkout has a wheel's code, and what of that the wheel lacks. It needs only the standard library."""

import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from ..changes import tracked
from . import dist
from .slipway_wheels import contents

PROJECT_FILES = ("pyproject.toml", "setup.py")


def _checksums(data: bytes) -> set[int]:
    """Git on Windows checks text out with CRLF, so a wheel and a checkout may end their lines differently."""
    plain = data.replace(b"\r\n", b"\n")
    return set(map(zlib.crc32, (data, plain, plain.replace(b"\n", b"\r\n"))))


class Sources:
    def __init__(self, built: dist.Built, wheel: ZipFile) -> None:
        self._built, self._wheel, self._project = built, wheel, Path(built.path)
        self._tracked = dict.fromkeys(map(Path, tracked()))
        tops = sorted({path.partition("/")[0] for path in contents.modules(wheel).values()})
        self._places = {top: place for top in tops if (place := self._place_of(top))}
        self.folders = {top: place.parent for top, place in self._places.items() if place.name == top}
        """The folder that holds each top-level package or module of the wheel, unless the build renames it."""

    def _place_of(self, top: str) -> Path | None:
        """Return the folder, or the module, with the most files that are the same as the wheel's."""
        members, same, named = contents.files(self._wheel), Counter[Path](), set[Path]()
        for file in (file for file in self._tracked if file.is_file()):
            for depth in range(len(file.parts) + (file.name == top)):
                if member := members.get("/".join([top, *file.parts[depth:]])):
                    is_same = member.CRC in _checksums(file.read_bytes())
                    same[place := Path(*file.parts[:depth])] += is_same and member.file_size > 0
                    is_inner = place.parent != self._project and place.parent / "__init__.py" in self._tracked
                    named |= {place} if place.name == top and not is_inner and (is_same or place != file) else set()
        places = [place for place in same if (place in named or same[place]) and not contents.is_test(place.as_posix())]
        places.sort(key=lambda place: (not place.is_relative_to(self._project), len(place.parts)))
        return max(places, key=lambda place: (same[place], place in named), default=None)

    def _installable(self) -> Iterator[tuple[str, Path, bool]]:
        """Yield each tracked file with a path at which it could be installed, and whether it is the package's."""
        beside = {place.parent for place in self._places.values()} or {self._project, self._project / "src"}
        for file in self._tracked:
            inside = {top: place for top, place in self._places.items() if file.is_relative_to(place)}
            yield from (((top / file.relative_to(place)).as_posix(), file, True) for top, place in inside.items())
            for folder in {*beside, self._project, Path()}.intersection(file.parents):
                top = (path := file.relative_to(folder)).parts[0]
                if top not in inside and not any(folder / top / name in self._tracked for name in PROJECT_FILES):
                    yield path.as_posix(), file, not inside and folder in beside and self._belongs(top, folder)

    def lacking(self) -> Iterator[tuple[str, Path, bool]]:
        """Yield those of these that neither the wheel nor a dependency provides. Tests are left out."""
        required = contents.requirements(self._wheel) - {self._built.project}
        others = [other for other in dist.load_all() if other.project in required]
        wheels = [self._wheel, *(ZipFile(other.location) for other in others if other.is_wheel)]
        provided = {contents.module_name(path) or path for wheel in wheels for path in contents.files(wheel)}
        # What lies beside the package may belong to a dependency that has only an sdist.
        is_shared = any(other.path == self._built.path for other in others) and len(wheels) == 1
        for path, file, is_own in self._installable():
            parts = path.removesuffix(".py").split("/")
            is_required = required & {contents.normalized("-".join(parts[:end])) for end in (1, 2, 3)}
            is_provided = (contents.module_name(path) or path) in provided or (
                is_shared and parts[0] not in self._places
            )
            if not (is_required or is_provided or contents.is_test(path)):
                yield path, file, is_own

    def _belongs(self, top: str, folder: Path) -> bool:
        """A module beside the package does if that is in a folder such as src/, or if it is named after the package."""
        words = top.removesuffix(".py").split("_")
        is_module = top.endswith(".py") or (folder / top / "__init__.py").exists()
        is_named_after = "-".join(words) == self._built.project or any(Path(own).stem in words for own in self._places)
        is_beside = is_named_after or folder != self._project or not self._places
        return is_module and is_beside and not any(map(contents.is_helper, words))
