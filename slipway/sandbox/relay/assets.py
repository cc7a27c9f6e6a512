"""Pulumi's assets and archives, as the files that a Terraform provider reads in their place."""

import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from slipway.errors import UserError

SIGNATURE = "4dabf18193072939515e22adb298388d"
_ASSET = "c44067f5952c0a294b673a41bacd8c17"
_ARCHIVE = "0def7320c3a5731c473e5ecbe6d01bc7"


class Assets:
    """Those of one request. Each file is named for its content, so that a change of content is a change of path."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_path: dict[str, dict[str, Any]] = {}

    def path_of(self, value: Any) -> str | None:
        if not isinstance(value, dict) or value.get(SIGNATURE) not in (_ASSET, _ARCHIVE):
            return None
        path = str(self._folder / value["hash"])
        self._by_path[path] = value
        return path

    def at(self, value: Any) -> dict[str, Any] | None:
        return self._by_path.get(value) if isinstance(value, str) else None

    def write(self, config: dict[str, Any]) -> None:
        """Make the files that `config` names."""
        for value in config.values():
            if asset := self.at(value):
                with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as temporary:
                    if asset[SIGNATURE] == _ASSET or _is_zip(asset):
                        temporary.write(_content(asset))
                    else:
                        with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
                            for name, content in _members(asset):
                                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
                Path(temporary.name).replace(value)


def _is_zip(archive: dict[str, Any]) -> bool:
    return bool(archive.get("path")) and zipfile.is_zipfile(archive["path"])


def _content(asset: dict[str, Any]) -> bytes:
    if asset.get("uri"):
        raise UserError(f"The sandbox does not download assets: {asset['uri']}")
    return Path(asset["path"]).read_bytes() if asset.get("path") else str(asset.get("text", "")).encode()


def _members(archive: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
    if "assets" in archive:
        for name, member in sorted(archive["assets"].items()):
            if member[SIGNATURE] == _ASSET:
                yield name, _content(member)
            else:
                yield from ((str(Path(name, inner)), content) for inner, content in _members(member))
    elif _is_zip(archive):
        with zipfile.ZipFile(archive["path"]) as source:
            yield from ((entry.filename, source.read(entry)) for entry in source.infolist() if not entry.is_dir())
    elif archive.get("path") and (root := Path(archive["path"])).is_dir():
        yield from ((str(f.relative_to(root)), f.read_bytes()) for f in sorted(root.rglob("*")) if f.is_file())
    else:
        source_name = archive.get("path") or archive.get("uri")
        raise UserError(f"The sandbox takes a folder or a zip file as an archive, and {source_name} is neither.")
