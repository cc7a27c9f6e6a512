"""Reads the ledger's rows in format 1, which the first release wrote.

The totals need nothing here: format 1 kept them by repo and pool as format 2 does, and kept none by day or leg.
"""

from typing import Any


def in_format_2(kind: str, body: dict[str, Any]) -> dict[str, Any]:
    """Return a row's JSON as format 2 would hold it. A field that format 1 lacks takes its default."""
    if kind == "launch":
        # It recorded a launch just before it asked EC2, so each of its launches may have machines.
        return {**body, "launched_at": body["created"]}
    if kind == "queue":
        # Each pass now works out which jobs wait for the budget.
        waiting = [{key: value for key, value in entry.items() if key != "for_budget"} for entry in body["waiting"]]
        return {**body, "waiting": waiting}
    return body
