"""The next step for each launch that is in the ledger. Pure.

If the controller is down for so long that EC2 forgets a machine, that machine is charged up to its deadline. So is a
launch whose answer from EC2 was never recorded, since it may have had machines.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..model.actions import Action, End, Record, SendConfig, Start
from ..model.launch import Launch, Stop
from ..model.runs import Job, Run, Runner
from ..model.state import Node, State
from ..model.times import ASKING, BOOT, EC2_LAG, EC2_REMEMBERS, GITHUB_LAG, HOUR, MINUTE
from .offers import remaining_offers

REAP_EARLY = 5 * MINUTE
"""This leaves several ticks in which to end a hung machine before its deadline."""
TIME_TO_FAIL = 2 * MINUTE
"""How long rank 0 has, after a node is lost, to fail the job with its logs."""
_POWERED_OFF = "Client.InstanceInitiatedShutdown"


@dataclass(frozen=True)
class Group:
    """An open launch, with what EC2 and GitHub show of it."""

    launch: Launch
    nodes: Sequence[Node]
    run: Run | None
    job: Job | None
    runner: Runner | None
    now: float

    def end(self, reason: str, *, suspect: str | None = None, unless_busy: Runner | None = None) -> End:
        launch = self.launch
        instances = launch.instances or tuple(node.id for node in self.nodes)
        # After a long time without a pass, machines that were never recorded can have come and gone unseen.
        may_have_gone = launch.may_have_machines and self.now >= launch.billed_from + EC2_REMEMBERS
        ended = replace(
            launch,
            reason=launch.reason if launch.interrupted_at else reason,
            suspect=suspect or launch.suspect or next(iter(instances), None),
            instances=instances,
            no_capacity=not instances or any(node.found_no_capacity for node in self.nodes),
            stops=self._stops() if instances or may_have_gone else (),
            ran_job=self._ran_job(),
        )
        return End(ended, tuple(node.id for node in self.nodes if node.live), unless_busy)

    def _ran_job(self) -> bool:
        if self.job:
            return self.job.status != "queued"
        return self.run is None and bool(self.nodes) and all(node.boot == "ok" for node in self.nodes)

    def _stops(self) -> tuple[Stop, ...]:
        """Only EC2 shows that billing has stopped: a machine can hang after GitHub has seen its job end."""
        launch, stops = self.launch, []
        for node in self.nodes:
            if not node.live:
                at = node.ended or self.now
                is_free = node.found_no_capacity or (node.interrupted and at < launch.started_at + HOUR)
                stops.append(Stop(at, is_billed=not is_free))
        # Machines that went while the controller was not looking did so by their deadline.
        return (*stops, *[Stop(min(self.now, launch.deadline))] * (launch.nodes - len(self.nodes)))


def is_safe_from_the_reaper(node: Node, now: float) -> bool:
    """Return whether there is time to give a machine's tag a later deadline, and for EC2's listing to show that."""
    return now + EC2_LAG < node.deadline - REAP_EARLY


def upkeep(state: State, jobs: Mapping[str, Job], now: float) -> Iterator[Action]:
    nodes: dict[str, list[Node]] = defaultdict(list)
    for node in state.nodes:
        nodes[node.launch].append(node)
    for launch in state.launches:
        if launch.ended is None:
            runners = state.runners.get(launch.repo)
            # Without the runners, the jobs alone could show a launch as idle just as it starts work.
            run = None if runners is None else state.runs.get(launch.run)
            group = Group(launch, nodes[launch.id], run, jobs.get(launch.id), (runners or {}).get(launch.id), now)
            if action := (_step_for_spare if launch.is_spare else _next_step)(group, state, now):
                yield action


def _next_step(group: Group, state: State, now: float) -> Action | None:
    launch = group.launch
    settled = len(group.nodes) == launch.nodes or now >= launch.listed_by
    wanted = group.job is not None and group.job.status == "queued" and launch.pool in state.config.pools
    if not launch.instances:
        if wanted and now < launch.created + ASKING:
            # The same client token again: EC2 answers with the same machines if it did start them.
            return Start(launch, remaining_offers(state, launch), stale=group.runner)
        if not launch.may_have_machines and now >= launch.created + ASKING:
            end = group.end("GitHub did not register its runner in time")
            # One failure can be chance. And if its run cannot be read either, GitHub may just be down.
            unanswered = launch.unanswered if launch.unanswered > 1 and wanted else 0
            return replace(end, launch=replace(end.launch, unanswered=unanswered, no_capacity=not unanswered))
        return group.end("EC2 did not confirm the launch") if settled else None
    if settled and (action := _step_for_machines(group, state, now) or _step_for_job(group, now)):
        return action
    if wanted and group.run and not launch.briefed and launch.lost_at is None:
        if group.runner and group.runner.online:
            return Record(replace(launch, briefed=True))
        if all(is_safe_from_the_reaper(node, now) for node in group.nodes):
            return SendConfig(launch, stale=group.runner)
    return None


def _step_for_spare(group: Group, state: State, now: float) -> Action | None:
    """Whether the pool still needs it is for `spares` to say."""
    launch = group.launch
    settled = bool(group.nodes) or now >= launch.listed_by
    if not launch.may_have_machines:
        return End(replace(launch, reason="EC2 was never asked", was_let_go=True), ())
    if not launch.instances:
        if launch.pool in state.config.pools and now < launch.created + ASKING:
            return Start(launch, remaining_offers(state, launch))
        return group.end("EC2 did not confirm the launch") if settled else None
    if (settled or launch.pool not in state.config.pools) and (action := _step_for_machines(group, state, now)):
        return action
    if now >= launch.started_at + BOOT and any(node.boot is None for node in group.nodes):
        return group.end("it did not get ready in time")
    return None if launch.briefed else SendConfig(launch)


def _step_for_machines(group: Group, state: State, now: float) -> End | Record | None:
    """Return the reasons to end a launch that hold while GitHub is down."""
    launch = group.launch
    if now >= launch.deadline - REAP_EARLY:
        return group.end("it reached its deadline")
    if launch.pool not in state.config.pools:
        return group.end(f"pool {launch.pool} was removed")
    if bad := next((node for node in group.nodes if node.boot not in (None, "ok")), None):
        return group.end(f"{bad.id} failed its checks: {bad.boot}", suspect=bad.id)
    live = {node.id for node in group.nodes if node.live}
    gone = [instance for instance in launch.instances if instance not in live]
    if not gone:
        return None
    suspect, reason = _cause_of_loss(group, gone)
    has_ended = group.job is not None and group.job.status == "completed"
    never_began = any(node.found_no_capacity for node in group.nodes)
    is_out_of_time = launch.lost_at is not None and now >= launch.lost_at + TIME_TO_FAIL
    if launch.instances[0] in gone or has_ended or never_began or is_out_of_time:
        return group.end(reason, suspect=suspect)
    return None if launch.lost_at else Record(replace(launch, lost_at=now, suspect=suspect))


def _cause_of_loss(group: Group, gone: Sequence[str]) -> tuple[str, str]:
    """Return an instance and what became of it. The others power off once one is lost, which explains nothing."""
    for node in group.nodes:
        if node.id in gone and node.state_reason and not node.state_reason.startswith(_POWERED_OFF):
            return node.id, f"EC2 ended {node.id}: {node.state_reason[:300]}"
    first = group.launch.suspect or gone[0]
    is_listed = any(node.id == first for node in group.nodes)
    return first, f"{first} powered itself off" if is_listed else f"EC2 no longer lists {first}"


def _step_for_job(group: Group, now: float) -> End | None:
    launch, job = group.launch, group.job
    if job and job.status == "completed":
        return group.end("its job ended")
    # GitHub can list a working runner as idle, or its job as queued, so either sign of work is enough.
    if group.run is None or (job and job.status != "queued") or (group.runner and group.runner.busy):
        return None
    if now >= launch.start_by + GITHUB_LAG:
        return group.end("its runner did not take the job in time", unless_busy=group.runner)
    listed = any(other.id == launch.job for other in group.run.jobs)
    if job is None and (listed or now >= launch.created + GITHUB_LAG):
        return group.end("its job no longer needs it", unless_busy=group.runner)
    return None
