"""A plan, as the engine wants to hear of it."""

from pulumi.runtime.proto.provider_pb2 import DiffResponse, PropertyDiff

from .changes import Change, changes
from .package import Kind
from .resource import PlannedChange


def diff_of(kind: Kind, plan: PlannedChange) -> DiffResponse:
    assert plan.prior
    shown = _worth_showing(kind, plan, changes(kind.shape, plan.prior.values, plan.planned.values))
    changed = {change.attribute for change in shown}
    replacing = changed & plan.replaces
    return DiffResponse(
        changes=DiffResponse.DIFF_SOME if shown else DiffResponse.DIFF_NONE,
        diffs=sorted(kind.shape.fields[name].name for name in changed),
        replaces=sorted(kind.shape.fields[name].name for name in replacing),
        deleteBeforeReplace=bool(replacing) and _deletes_first(kind, plan),
        detailedDiff={
            change.path: PropertyDiff(
                kind=PropertyDiff.Kind.Value(change.kind + ("_REPLACE" if change.attribute in replacing else ""))
            )
            for change in shown
        },
        hasDetailedDiff=True,
    )


def _worth_showing(kind: Kind, plan: PlannedChange, found: list[Change]) -> list[Change]:
    """What the provider fills in is left out, unless it is the only reason for the update or the replacement."""
    asked = [c for c in found if plan.config[c.attribute] is not None or not kind.shape.fields[c.attribute].computed]
    if not any(change.attribute in plan.replaces for change in asked):
        asked += [change for change in found if change.attribute in plan.replaces]
    return asked or found


def _deletes_first(kind: Kind, plan: PlannedChange) -> bool:
    """The official plugins create first, but for a few types, and where the program chose a name that could clash."""
    explicitly_named = kind.auto_named is not None and plan.config[kind.auto_named] is not None
    return kind.always_deletes_first or (plan.legacy and explicitly_named)
