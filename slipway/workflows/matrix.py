"""Expands a job's matrix as GitHub does."""

import itertools
from dataclasses import dataclass
from typing import Any

from slipway.spec.evaluation import InvalidWorkflowError, equal, text

_MAX_MATRIX = 256


@dataclass(frozen=True)
class Combination:
    values: dict[str, Any]
    title: str
    """What GitHub adds to the job's name. It leaves out the keys that `include` adds to an existing combination."""

    @classmethod
    def of(cls, values: dict[str, Any]) -> "Combination":
        return cls(values, ", ".join(_scalars(values)))

    def contexts(self, index: int, total: int) -> dict[str, Any]:
        return {"matrix": self.values, "strategy": {"job-index": index, "job-total": total}}


def _scalars(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [each for item in (value.values() if isinstance(value, dict) else value) for each in _scalars(item)]
    return [text(value)] if text(value) else []


def _entries(matrix: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = matrix.get(key) or []
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InvalidWorkflowError(f"The matrix's {key} is not a list of maps")
    return entries


def _is_part(part: object, whole: object) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_part(value, whole[key]) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) <= len(whole) and all(map(_is_part, part, whole))
    return equal(part, whole)


def combinations(matrix: object) -> list[Combination]:
    if not isinstance(matrix, dict):
        raise InvalidWorkflowError("The matrix is not a map")
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude")}
    if empty := [key for key, values in axes.items() if not (isinstance(values, list) and values)]:
        raise InvalidWorkflowError(f'The matrix has no values for "{empty[0]}"')
    product = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())] if axes else []
    rows = [row for row in product if not any(_is_part(part, row) for part in _entries(matrix, "exclude"))]
    found = [Combination.of(row) for row in rows]
    for extra in _entries(matrix, "include"):
        fitting = [row for row in rows if _is_part({key: extra[key] for key in extra if key in axes}, row)]
        for row in fitting:
            row.update({key: extra[key] for key in extra if key not in axes})
        found += [] if fitting else [Combination.of(extra)]
    if not 0 < len(found) <= _MAX_MATRIX:
        raise InvalidWorkflowError(f"A matrix needs 1 to {_MAX_MATRIX} combinations, and this has {len(found)}")
    return found
