"""Keeps each pool's spares in what the jobs leave of its nodes and of the budgets. Pure.

A spare is a launch of one machine and no job, whose deadline is never more than LEASE away. That is sooner than any
new job's, so a deadline only ever moves later: in the ledger, then in the tag, and last on the machine. To keep a
spare for longer, or at another repo's cost, a new launch takes its machine over, just as a job's would.

A spare holds no job's keys or caches, and serves only one job. Its waiting is charged as `idle`.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

from ..label import parse
from ..model.actions import Action, End, Offer, Start
from ..model.launch import Launch
from ..model.state import State, Waiting
from ..model.times import BOOT, GRACE
from . import claims, keepers, offers
from .interruptions import spot_paused_until
from .lifecycle import Group
from .room import Room, room_left, usd_if_ended_now
from .rules import BLOCK_CLOSES_EARLY

LEASE = BOOT + GRACE


class Spares:
    def __init__(self, state: State, ending: Container[str], now: float) -> None:
        """`ending` holds the launches that this plan ends anyway."""
        self._state, self._now, self._ending = state, now, ending
        self._nodes = {node.launch: node for node in state.nodes}
        self._keepers = {pool: keepers.keeper_of(state, pool, now) for pool in state.config.pools}
        self._standing = [each for each in state.launches if each.gives_way and each.id not in ending]
        self._actions: list[Action] = []
        self.room = room_left(state, ending, now)
        """What is left once the starts and the spares have had theirs."""

    def around(self, resumed: Sequence[Start], admitted: Sequence[Start], waiting: Sequence[Waiting]) -> list[Action]:
        """Return the jobs' starts, each with any spares that it claims, and what becomes of the other spares."""
        for start in admitted:
            launch = start.launch
            self.room.set_aside(self._account(launch), launch.pool, launch.nodes, launch.worst_usd)
        starts = list(claims.with_spares([*resumed, *admitted], self._standing, self._state, self._now))
        claimed = {spare.id for start in starts for spare in start.spares}
        starting = {start.launch.job for start in starts}
        in_line = [each for each in waiting if each.stage == "queued" and each.in_line and each.job not in starting]
        short = self._short_of_capacity({each.job for each in in_line} | {s.launch.job for s in starts if not s.spares})

        kept: dict[str, list[Launch]] = {pool: [] for pool in self._keepers}
        for spare in sorted(self._standing, key=lambda spare: (spare.started_at, spare.id)):
            if spare.id not in claimed and self._keep(spare, len(kept[spare.pool]), short):
                kept[spare.pool].append(spare)
        # A spare stays beside a job that waits, since it gives way when that can start. But none is launched.
        for pool in sorted(kept.keys() - short - {each.pool for each in in_line}):
            self._top_up(pool, kept[pool])
        return [*starts, *self._actions]

    def _short_of_capacity(self, jobs: Container[int]) -> set[str]:
        """Return the pools whose spares may hold the very machines, or the quota, that EC2 has refused to a job."""
        pools, short = self._state.config.pools, set()
        for launch in self._state.launches:
            if launch.no_capacity and not launch.is_spare and launch.job in jobs and launch.pool in pools:
                types = {option.instance_type for option in pools[launch.pool].options}
                for name, pool in pools.items():
                    if "LimitExceeded" in launch.reason or any(each.instance_type in types for each in pool.options):
                        short.add(name)
        return short

    def _keep(self, spare: Launch, others: int, short: Container[str]) -> bool:
        pool, keeper = self._state.config.pools[spare.pool], self._keepers[spare.pool]
        if not (pool.spares and keeper) or others >= pool.spares.nodes:
            return self._let_go(spare, "its pool no longer needs it")
        if spare.option not in pool.options or (spare.market == "spot" and not self._uses_spot(spare.pool)):
            return self._let_go(spare, "its pool now launches other machines")
        if spare.pool in short or self.room.nodes[spare.pool] < 1:
            return self._let_go(spare, "a job needs its place")
        rest_usd = max(spare.worst_usd - usd_if_ended_now(spare, self._now), 0)
        if not _affords(self.room, self._account(spare), rest_usd):
            return self._let_go(spare, "jobs need the budget", frees_money=True)

        is_due = spare.deadline < self._now + LEASE / 2 or self._account(spare) != self._account(keeper)
        if is_due and claims.can_be_taken_over(spare, self._nodes.get(spare.id), self._now):
            same = Offer(spare.option, spare.market, spare.placement_group, spare.hourly_usd)
            if not self._start(keeper, [same], (spare,)):
                return self._let_go(spare, "the budget or its Capacity Block leaves no time for it")
        else:
            self.room.set_aside(self._account(spare), spare.pool, 1, rest_usd)
        return True

    def _top_up(self, name: str, kept: Sequence[Launch]) -> None:
        state, pool, keeper = self._state, self._state.config.pools[name], self._keepers[name]
        if not (pool.spares and keeper and keepers.may_launch(state, keeper, self._now)):
            return
        # Only spares of one type, zone and placement group can serve a job together.
        groups = offers.PlacementGroups(state)
        numbers = [number for spare in kept if (number := groups.number_of(spare)) is not None]
        number = numbers[0] if numbers else groups.least_used(name, pool.spares.nodes)
        gpus = request.gpus if (request := parse(keeper.label)) else 0
        choices = offers.offers_for(state, pool, spot=self._uses_spot(name), group_number=number, gpus=gpus)
        failures = [each for each in state.launches if each.is_spare and each.ended and not each.was_let_go]
        choices = offers.failed_ones_last(choices, failures)
        unconfirmed = [each for each in state.launches if each.is_spare and not (each.ended or each.instances)]
        missing = pool.spares.nodes - len(kept) - sum(each.pool == name for each in unconfirmed)
        for _ in range(min(missing, self.room.nodes[name]) if choices else 0):
            self._start(keeper, choices, ())

    def _start(self, keeper: Launch, choices: Sequence[Offer], spares: tuple[Launch, ...]) -> bool:
        """It must leave the budget for a job like the keeper's, or the spare could get the next one refused."""
        state, now = self._state, self._now
        launch = Launch(
            id=f"{state.prefix}.spare-{len(self._actions)}.{int(now * 1000)}",
            repo=keeper.repo,
            run=0,
            job=0,
            label="",
            pool=keeper.pool,
            nodes=1,
            option=choices[0].option,
            hourly_usd=max(offer.hourly_usd for offer in choices),
            created=int(now),
            deadline=int(now) + LEASE,
            max_spot_usd=state.config.pools[keeper.pool].hourly_usd,
            repo_id=keeper.repo_id,
            image_of=keeper.leg,
        )
        account = self._account(launch)
        if not (_affords(self.room, account, launch.worst_usd + keeper.worst_usd) and self._is_in_its_block(launch)):
            return False
        self.room.set_aside(account, launch.pool, 1, launch.worst_usd)
        self._actions.append(Start(choices[0].applied_to(launch), tuple(choices), spares=spares))
        return True

    def _let_go(self, spare: Launch, reason: str, *, frees_money: bool = False) -> bool:
        spare = replace(spare, was_let_go=True, reason=reason)
        node = self._nodes.get(spare.id)
        end = Group(spare, [node], None, None, None, self._now).end(reason) if node else End(spare, spare.instances)
        self._actions.append(replace(end, frees_money=frees_money))
        return False

    def _is_in_its_block(self, launch: Launch) -> bool:
        if not (block := self._state.config.pools[launch.pool].capacity_block):
            return True
        opens, closes = self._state.blocks.get(block) or (0, 0)
        return opens <= launch.created and launch.deadline <= closes - BLOCK_CLOSES_EARLY

    def _uses_spot(self, pool: str) -> bool:
        return self._state.config.pools[pool].spot and self._now >= spot_paused_until(self._state.launches, pool)

    def _account(self, launch: Launch) -> str:
        return self._state.config.account_of(launch.repo, launch.repo_id)


def _affords(room: Room, account: str, usd: float) -> bool:
    return usd <= min(room.usd, room.repos_usd.get(account, room.usd))
