"""AWS for the sandbox: moto, extended by the modules in patches/."""

import functools
import importlib
import os
import pkgutil
import re
import threading
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from . import patches
from .retries import answering_retries


@functools.cache
def extend() -> None:
    """Apply every patch to this process's moto."""
    from moto.core.config import default_user_config

    # Otherwise a message on a function's queue would make moto pull a runtime image from the internet.
    default_user_config["lambda"] = {"use_docker": False}
    for module in pkgutil.iter_modules(patches.__path__):
        importlib.import_module(f"{patches.__name__}.{module.name}").apply()


def application(account_file: Path) -> WSGIApplication:
    """Return every AWS service, for the account whose id is in `account_file`."""
    os.environ["MOTO_IAM_LOAD_MANAGED_POLICIES"] = "true"
    os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

    extend()
    moto = DomainDispatcherApplication(create_backend_app)
    lock = threading.Lock()

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if account_file.exists():
            environ["HTTP_X_MOTO_ACCOUNT_ID"] = account_file.read_text()
        # moto is not thread-safe, but a long poll or a running function waits for other requests.
        waits = re.search(r"/(sqs|lambda)/aws4_request", environ.get("HTTP_AUTHORIZATION", ""))
        with nullcontext() if waits else lock:
            reply: Iterable[bytes] = moto(environ, start_response)
        return reply

    return answering_retries(serve)
