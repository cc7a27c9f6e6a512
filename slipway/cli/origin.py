"""Where this copy of Slipway was installed from. It is on no package index, so its name alone is never enough."""

import json
from importlib.metadata import distribution

NAME = "slipway-ci"
UNKNOWN = "PATH_OR_GIT_URL"


def requirement(extra: str = "") -> str:
    """Return a line for pip that installs this very copy. It holds UNKNOWN if the installer kept no record."""
    origin = json.loads(distribution(NAME).read_text("direct_url.json") or "{}")
    url = origin.get("url", UNKNOWN)
    if vcs := origin.get("vcs_info"):
        # The pip that comes with Python 3.11 refuses a git URL that has no host.
        url = url.replace("file:///", "file://localhost/", 1)
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return f"{NAME}[{extra}] @ {url}" if extra else f"{NAME} @ {url}"
