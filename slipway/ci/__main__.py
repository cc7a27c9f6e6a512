"""The entry point of every step: `python3 -I -B slipway/ci/__main__.py COMMAND [ARGUMENT]`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036 A runner of the team's own can have any Python.
        sys.exit(f"::error::Slipway needs Python 3.10 or later, and this runner's python3 is {sys.version.split()[0]}.")
    # With -I, Python imports from neither the checkout nor this folder.
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    from slipway.ci.commands import main

    main(sys.argv[1:])
