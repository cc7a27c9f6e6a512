"""A repo's `grants`: what the legs in the library's own file may use."""

from collections.abc import Iterable

from .fields import Count, Minutes, Named, SecretName, Section, Several, Slug
from .legs import Leg

STAGES = 4
"""How many legs of a library's own can run one after another."""


class PoolGrant(Section):
    """The most that one leg may take of a pool. The controller refuses a job that asks for more."""

    nodes: Count = 1
    """The most `nodes`."""
    minutes: Minutes = 60
    """The highest `timeout_minutes`."""


class Grants(Section):
    """What the legs in the library's `.github/slipway.yaml` may use, besides standard GitHub-hosted runners."""

    pools: Named[Slug, PoolGrant] = {}
    """The runner pools, by name."""
    secrets: Several[SecretName] = ()
    """Secrets from the stack's Pulumi config. Anyone who can push a branch to the repo can read them."""
    runners: bool = False
    """Allow a `runner` other than GitHub's standard ones: machines that the organization has already."""


def covering(legs: Iterable[Leg], granted: Grants | None = None) -> Grants:
    """Return the least grants that allow these legs, and all that `granted` does."""
    granted = granted or Grants()
    pools, secrets, runners = dict(granted.pools), set(granted.secrets), granted.runners
    for leg in legs:
        secrets.update(leg.secrets)
        runners = runners or leg.on_own_runner
        if leg.pool:
            had = pools.get(leg.pool) or PoolGrant(minutes=1)
            pools[leg.pool] = PoolGrant(nodes=max(had.nodes, leg.nodes), minutes=max(had.minutes, leg.timeout_minutes))
    return Grants(pools=dict(sorted(pools.items())), secrets=tuple(sorted(secrets)), runners=runners)
