"""Packs the node program, and writes the user data that fetches it and checks its hash."""

import functools
import hashlib
import io
import json
import re
import shlex
import zipfile
from dataclasses import asdict
from pathlib import Path

from .config import Settings

PROGRAMS = "programs"

_HERE = Path(__file__).parent
_NOT_ON_NODES = {"bundle.py", "local.py"}
_MAIN = "import sys\nfrom node.command import main\nsys.exit(main())\n"


@functools.cache
def program() -> bytes:
    """Return a zip file that Python can run. Its bytes depend only on the sources, so no two machines see a change."""
    paths = [path for path in _HERE.glob("*.py") if path.name not in _NOT_ON_NODES]
    sources = {f"node/{path.name}": path.read_text("utf-8") for path in paths}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in sorted({**sources, "__main__.py": _MAIN}.items()):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            archive.writestr(entry, text)
    return packed.getvalue()


def key_of(packed: bytes) -> str:
    """Return where the bucket holds this version of the program."""
    return f"{PROGRAMS}/{hashlib.sha256(packed).hexdigest()}"


def user_data(settings: Settings) -> str:
    values = {
        "ROOT": settings.root.rstrip("/"),
        "REGION": settings.region,
        "BUCKET": settings.bucket,
        "KEY": key_of(program()),
        "SHA256": hashlib.sha256(program()).hexdigest(),
        "USER": settings.user,
        "SETTINGS": json.dumps(asdict(settings), sort_keys=True, separators=(",", ":")),
    }
    template = (_HERE / "user_data.sh").read_text("utf-8")
    return re.sub(r"@([A-Z0-9]+)@", lambda found: shlex.quote(values[found[1]]), template)
