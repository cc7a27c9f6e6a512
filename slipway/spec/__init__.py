"""The stack format: models, loading and cross-checks."""

from .legs import Leg
from .load import load_stack
from .repo import Repo
from .runners import Pool
from .stack import Stack

__all__ = ["Leg", "Pool", "Repo", "Stack", "load_stack"]
