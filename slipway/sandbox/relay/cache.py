"""Facts about a pinned provider or SDK that are slow to work out and never change."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from slipway.cache import cache_dir


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """Return the cache's file of that name, made first if need be. It appears whole, so relays can share it."""
    path = cache_dir() / "relay" / name
    if not path.exists():
        content = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=path.parent)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(temporary).replace(path)
    return path.read_bytes()
