"""The jobs of one workflow, and what each waits for."""

from collections.abc import Mapping, Sequence

from .emit import Folded, Node, Tree, expr
from .renderer import READ, Renderer

RUNNER = "ubuntu-24.04"
_LONGEST_CONDITION = 100


def hosted(steps: Sequence[Node], *, minutes: int = 10, permissions: Tree = READ, **more: Node) -> Tree:
    """Return the part of a job that runs steps on a GitHub-hosted runner."""
    return {"runs-on": RUNNER, "timeout-minutes": minutes, "permissions": permissions, **more, "steps": steps}


def outputs(step: str, *names: str) -> Tree:
    return {name: expr(f"steps.{step}.outputs.{name}") for name in names}


def _all_of(conditions: Sequence[str]) -> Node:
    if len(whole := " && ".join(conditions)) > _LONGEST_CONDITION:
        return Folded(whole.replace(" && ", "\n&& ").splitlines())
    return expr(whole) if whole.startswith("!") else whole


class Jobs:
    def __init__(self, renderer: Renderer, *, only_ours: bool = False) -> None:
        """With `only_ours`, nothing runs in a copy of the repo under another owner."""
        self.renderer = renderer
        self.all: dict[str, Tree] = {}
        self._guard = [renderer.ours] if only_ours else []
        self._after_a_possible_skip: set[str] = set()

    def add(
        self,
        id: str,
        name: str,
        body: Mapping[str, Node],
        *,
        needs: Sequence[str] = (),
        unless_failed: Sequence[str] = (),
        after: Sequence[str] = (),
        when: str | None = None,
        if_cancelled: bool = False,
    ) -> str:
        """Add a job that runs if all of `needs` passed, `unless_failed` passed or were skipped, and `when` holds.

        It also waits for `after`, however those end.
        """
        conditions = []
        # GitHub skips everything downstream of a skipped job, however far, unless the condition has a status function.
        if after or unless_failed or self._after_a_possible_skip.intersection(needs):
            self._after_a_possible_skip.add(id)
            conditions.append("always()" if if_cancelled else "!cancelled()")
            conditions += [f"needs.{job}.result == 'success'" for job in needs]
        conditions += [f"needs.{job}.result != '{bad}'" for job in unless_failed for bad in ("failure", "cancelled")]
        if not (needs or after):
            conditions += self._guard
        return self._put(id, name, [*needs, *after, *unless_failed], [*conditions, *filter(None, [when])], body)

    def last(
        self, id: str, name: str, body: Mapping[str, Node], *conditions: str, apart_from: Sequence[str] = ()
    ) -> str:
        """Add a job that runs after all the others so far, however they ended, and even if the run is cancelled."""
        self._after_a_possible_skip.add(id)
        needs = [job for job in self.all if not job.startswith(tuple(apart_from))]
        return self._put(id, name, needs, ["always()", *self._guard, *conditions], body)

    def _put(self, id: str, name: str, needs: list[str], conditions: list[str], body: Mapping[str, Node]) -> str:
        head: Tree = {"name": name, "needs": list(dict.fromkeys(needs)), "if": _all_of(conditions)}
        self.all[id] = {key: value for key, value in head.items() if value} | dict(body)
        return id
