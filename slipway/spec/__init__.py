"""The formats of a stack and of a library's own file: models, loading and cross-checks.

It runs wherever one of those is read: in the Pulumi program, in the `slipway` command, and in a library's jobs.
A new key is a field of its section's model. A refusal that needs only those files is a rule in a `*_checks` module.
Nothing is imported until it is asked for, so a job that has installed nothing can use `filters` and `refs`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .legs import Leg
    from .load import load_stack
    from .repo import Repo
    from .runners import Pool
    from .stack import Stack

__all__ = ["Leg", "Pool", "Repo", "Stack", "load_stack"]

_HOMES = {"Leg": ".legs", "Pool": ".runners", "Repo": ".repo", "Stack": ".stack", "load_stack": ".load"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
