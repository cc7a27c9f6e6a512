"""The wheels that go into the controller's Lambda package. They are downloaded once, into the user's cache."""

import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import slipway.controller
from slipway.cache import cache_dir
from slipway.errors import UserError

LOCK = Path(slipway.controller.__file__).with_name("requirements.lock")
"""It has one hash for each library: that of its wheel for Lambda. So every machine gets the same files."""
LAMBDA_PYTHON = "3.13"
_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux2014_x86_64")


def controller_wheels() -> tuple[Path, ...]:
    folder = cache_dir() / "wheels"
    folder.mkdir(exist_ok=True)
    wheels = tuple(folder / digest for digest in re.findall(r"--hash=sha256:(\w+)", LOCK.read_text("utf-8")))
    if not all(wheel.exists() and sha256_of(wheel) == wheel.name for wheel in wheels):
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for wheel in download(LOCK, Path(scratch)):
                wheel.replace(folder / sha256_of(wheel))
    return wheels


def download(requirements: Path, folder: Path) -> list[Path]:
    """pip uses the index, proxy and certificates that the user has set up, and checks any hashes in the file."""
    for_lambda = ["--only-binary=:all:", f"--python-version={LAMBDA_PYTHON}", "--implementation=cp"]
    for_lambda += [f"--platform={platform}" for platform in _PLATFORMS]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *for_lambda]
    done = subprocess.run(
        [*command, f"--requirement={requirements}", f"--dest={folder}"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        raise UserError(
            f"pip could not download the runner controller's libraries:\n{done.stderr.strip()[-1000:]}\n"
            "Check that pip can reach PyPI or your mirror of it, and run this again."
        )
    return sorted(folder.iterdir())


def sha256_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


if __name__ == "__main__":
    # `make lock` passes the pinned versions, and gets them back with the hash of the wheel that pip chooses for each.
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in download(Path(sys.argv[1]), Path(scratch)):
            name, version = chosen.name.split("-")[:2]
            print(f"{name}=={version} --hash=sha256:{sha256_of(chosen)}")
