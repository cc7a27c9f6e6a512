"""Makes room for large images."""

import os
import shutil

from .job import run

_UNUSED_TOOLS = ("/usr/local/lib/android", "/usr/share/dotnet", "/usr/local/.ghcup", "/opt/hostedtoolcache/CodeQL")
_ROOMY = 60 * 2**30


def free_disk() -> None:
    """CUDA images do not fit beside a hosted runner's toolchains. No other machine is touched."""
    if os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted" and shutil.disk_usage("/").free < _ROOMY:
        run("sudo", "rm", "-rf", *_UNUSED_TOOLS)
