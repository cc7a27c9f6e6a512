"""What a check reports."""

from dataclasses import dataclass
from typing import Literal

from slipway.spec.problems import Problem


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "FAIL"]
    text: str
    fix: str = ""


Result = Finding | Problem
"""A Problem is a failure that the Pulumi program would report too. Its message holds its fix."""


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, fix: str) -> Finding:
    """Report something that will not stop `pulumi up`, or that could not be checked."""
    return Finding("warn", text, fix)


def failure(text: str, fix: str) -> Finding:
    return Finding("FAIL", text, fix)
