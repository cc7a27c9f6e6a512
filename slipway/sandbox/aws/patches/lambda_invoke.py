"""Lambda's Invoke runs the deployed package, in a local interpreter of its own."""

import importlib.util
import io
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from moto.awslambda.models import LambdaFunction
from moto.awslambda_simple.models import LambdaSimpleBackend

from ..patching import Function, replaces

RUNTIME = Path(__file__).parent.parent / "lambda_runtime.py"
_COMPILED = ("cryptography", "_cffi_backend")


def _invoke(
    _original: Function,
    self: LambdaSimpleBackend,
    function_name: str,
    qualifier: str | None,
    body: str | bytes | None,
    headers: Any,
    response_headers: dict[str, str],
) -> bytes:
    function = self.get_function(function_name, qualifier)
    with tempfile.TemporaryDirectory(prefix="slipway-lambda-") as folder:
        package, result = Path(folder, "task"), Path(folder, "result.json")
        _unpack(zipfile.ZipFile(io.BytesIO(function.code_bytes)), package)
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-B", RUNTIME, package, str(function.handler), result],
            input=body.decode() if isinstance(body, bytes) else body or "{}",
            env=_environment(function),
            cwd=package,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        function.logs_backend.ensure_log_group(function.logs_group_name)
        function.save_logs(done.stdout)
        if done.returncode == 0:
            return result.read_bytes()
    response_headers["x-amz-function-error"] = "Unhandled"
    return json.dumps({"errorMessage": done.stdout[-2000:]}).encode()


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    """Compiled libraries were built for Lambda, so this interpreter's builds of those in the package stand in."""
    archive.extractall(folder, [name for name in archive.namelist() if not name.startswith(_COMPILED)])
    for module in _COMPILED:
        spec = importlib.util.find_spec(module)
        if spec and spec.origin and any(name.startswith(module) for name in archive.namelist()):
            installed = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
            (folder / installed.name).symlink_to(installed)


def _environment(function: LambdaFunction) -> dict[str, str]:
    """Without both endpoints this raises, so that a function can never reach the real services."""
    return {
        **function.environment_vars,
        **{name: os.environ[name] for name in ("AWS_ENDPOINT_URL", "GITHUB_BASE_URL")},
        **dict.fromkeys(("AWS_REGION", "AWS_DEFAULT_REGION"), function.region),
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "sandbox"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def apply() -> None:
    replaces(LambdaSimpleBackend, "invoke")(_invoke)
