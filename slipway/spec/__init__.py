"""The stack format: models, loading and cross-checks.

A new key is a field of its section's model. A refusal that needs only the stack file is a rule in a `*_checks` module.
"""

from .legs import Leg
from .load import load_stack
from .repo import Repo
from .runners import Pool
from .stack import Stack

__all__ = ["Leg", "Pool", "Repo", "Stack", "load_stack"]
