"""Makes a release's leg test the wheel, and not the checkout's code.

DIST  the folder that holds the wheel
"""

import re
import shlex
import shutil
import zipfile
from pathlib import Path

from job import setting

_TEST_FILE = re.compile(r"(.*/)?(tests?/.*|conftest\.py|test_[^/]*\.py|[^/]*_test\.py)")


def prepare() -> list[str]:
    """Return the shell lines that install the wheel. They run in the checkout, just before the leg's command."""
    wheel = Path(shutil.copy(next(Path(setting("DIST")).glob("*.whl")), "."))
    with zipfile.ZipFile(wheel) as archive:
        _replace_sources(archive)
    install = f"PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install {shlex.quote(wheel.name)}"
    return [install, f"{install} --force-reinstall --no-deps"]


def _replace_sources(wheel: zipfile.ZipFile) -> None:
    """The checkout's copy of a package can shadow the installed one, so it becomes the wheel's, tests aside."""
    for top in {name.partition("/")[0] for name in wheel.namelist()}:
        for root in (root for root in (Path(), Path("src")) if (root / top).exists()):
            for file in (root / top).rglob("*"):
                if file.is_file() and not _TEST_FILE.fullmatch(file.relative_to(root).as_posix()):
                    file.unlink()
            wheel.extractall(root, [name for name in wheel.namelist() if name.partition("/")[0] == top])
