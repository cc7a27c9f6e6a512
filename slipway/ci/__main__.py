"""The entry point of every step: `python3 -I -B slipway/ci/__main__.py COMMAND [ARGUMENT]`."""

import os
import sys
from pathlib import Path

_KEPT = "SLIPWAY_KEPT_"

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036 A runner of the team's own can have any Python.
        sys.exit(f"::error::Slipway needs Python 3.10 or later, and this runner's python3 is {sys.version.split()[0]}.")
    # The launcher has changed these for this Python alone. What it starts gets the job's values.
    for kept in [name for name in os.environ if name.startswith(_KEPT)]:
        name = kept.removeprefix(_KEPT)
        os.environ.pop(name, None)
        if os.environ[kept]:
            os.environ[name] = os.environ[kept]
        del os.environ[kept]
    # With -I, Python imports from neither the checkout nor this folder.
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from slipway.ci.commands import main

    main(sys.argv[1:])
