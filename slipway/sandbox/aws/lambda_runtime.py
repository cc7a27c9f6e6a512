"""A script that calls one Lambda handler, in an interpreter that sees only the standard library and the package.

Usage: python -I -S lambda_runtime.py PACKAGE_DIR MODULE.FUNCTION RESULT_FILE < event.json
"""

import importlib
import json
import logging
import sys
from pathlib import Path
from typing import Any


def _log_call(params: dict[str, Any], event_name: str, **_: object) -> None:
    """So that a test can hold each call against the function's policy."""
    _event, service, operation = event_name.split(".")
    shown = {key: value for key, value in params.items() if key != "Value"}
    print(json.dumps({"aws_call": f"{service}:{operation}", "params": shown}, default=str))


def main(package: str, handler: str, result: str) -> None:
    sys.path.insert(0, package)
    logging.basicConfig(stream=sys.stdout, format="%(levelname)s %(message)s")
    importlib.import_module("botocore.handlers").BUILTIN_HANDLERS.append(("provide-client-params", _log_call))
    module, _, function = handler.rpartition(".")
    reply = getattr(importlib.import_module(module), function)(json.load(sys.stdin), None)
    Path(result).write_text(json.dumps(reply))


if __name__ == "__main__":
    main(*sys.argv[1:])
