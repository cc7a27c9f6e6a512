"""Finds a measured file in the checkout. Each leg saw it at a path of its own: mounted, or installed in its image."""

import re
from functools import cache
from pathlib import Path, PurePosixPath


def portable(measured: str) -> str:
    """Return a path that Windows may have written in the form of the others: D:\\a\\b.py becomes /D:/a/b.py."""
    return re.sub(r"^(?=[A-Za-z]:/)", "/", measured.replace("\\", "/"))


def installed(measured: str) -> tuple[str, ...]:
    """Return the part of the path below site-packages, if there is one."""
    parts = PurePosixPath(portable(measured)).parts
    starts = [index + 1 for index, part in enumerate(parts) if part in ("site-packages", "dist-packages")]
    return parts[starts[-1] :] if starts else ()


class Locator:
    def __init__(self) -> None:
        self._importable: dict[tuple[Path, tuple[str, ...]], Path] = {}
        """Each file by a folder above it and a path that it could be installed at. The least deep file wins."""
        is_package = cache(lambda folder: (folder / "__init__.py").exists())
        for file in sorted(Path().rglob("*.py"), key=lambda file: (len(file.parts), file)):
            folders = list(file.parents)
            # A file's name alone says too little to look for it in every folder.
            for depth, root in enumerate(folders[1:], 2):
                for scope in () if is_package(root) else folders[depth - 1 :]:
                    self._importable.setdefault((scope, file.parts[-depth:]), file)

    def find(self, measured: str, folder: Path, *, by_name: bool = True) -> Path | None:
        """The longest end of the path decides, and then the nearness to `folder`, where the data was written."""
        parts = PurePosixPath(measured).parts[measured.startswith("/") :]
        tails = [installed(measured)] if installed(measured) else [parts[index:] for index in range(len(parts))]
        for tail in (tail for tail in tails if by_name or tail[1:]):
            for scope in (folder, *folder.parents):
                for file in (Path(scope, *tail), Path(scope, "src", *tail), self._importable.get((scope, tail))):
                    if file and file.is_file():
                        return file.resolve()
        return None
