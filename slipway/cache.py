"""The folder in which Slipway keeps what it has downloaded, and its sandboxes."""

import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from slipway.errors import UserError


def cache_dir() -> Path:
    """Return Slipway's folder in the user's cache, or the one that SLIPWAY_CACHE_DIR names."""
    folder = Path(os.environ.get("SLIPWAY_CACHE_DIR") or platformdirs.user_cache_dir("slipway")).resolve()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"Cannot write to the cache at {folder}. Set SLIPWAY_CACHE_DIR to a folder of your own.")
    return folder
