"""Spot, with the real controller in the simulated world."""

from functools import partial

import pytest

from tests.controller.sim.billing import spot_price
from tests.controller.sim.simulation import REPO, Simulation, asking, config
from tests.controller.sim.workload import APPROVED
from tests.controller.test_fleet import HOUR, MINUTE, until_running


def markets(sim):
    return [machine.launch.market for machine in sim.machines.all]


def interrupted(sim, text=None, rank=0, **run_facts):
    """Returns a job that EC2 has just interrupted."""
    job = sim.job(text, seconds=20 * MINUTE, **run_facts)
    until_running(sim, job)
    sim.machines.interrupt(job.machines[rank])
    return job


@pytest.fixture
def sim():
    return Simulation(config(spot=True))


def test_a_pool_uses_spot_only_if_it_says_so(sim):
    plain = Simulation(config())
    for each in (sim, plain):
        each.job()
        assert each.settle() == []
    assert (markets(sim), markets(plain)) == (["spot"], ["on-demand"])


@pytest.mark.parametrize("code", ["InsufficientInstanceCapacity", "AuthFailure.ServiceLinkedRoleCreationNotPermitted"])
def test_every_spot_offer_is_tried_and_then_on_demand_with_all_nodes_in_one_market(sim, code):
    sim.machines.refusals = {("p4d.24xlarge", zone, "spot"): code for zone in "ab"}
    job = sim.job(asking("efa", 2))
    assert sim.settle() == []
    asked = [(launch.market, launch.option.zone, launch.nodes) for launch in sim.machines.requests]
    assert asked == [("spot", "a", 2), ("spot", "b", 2), ("on-demand", "a", 2)]
    assert job.conclusion == "success"


def test_no_spot_capacity_does_not_hide_that_on_demand_is_broken(sim):
    for zone in "ab":
        sim.machines.refusals["p4d.24xlarge", zone, "spot"] = "InsufficientInstanceCapacity"
        sim.machines.refusals["p4d.24xlarge", zone, "on-demand"] = "UnauthorizedOperation"
    job = sim.job(asking("efa"))
    assert sim.settle() == []
    assert "3 launches failed. The last: UnauthorizedOperation" in job.explanation


def test_a_job_falls_back_to_on_demand_when_ec2_accepts_each_spot_launch_and_then_ends_it(sim):
    """That happens when the account's own EBS key does not admit spot's service-linked role."""
    places = [(kind, zone, "spot") for kind in ("g6.12xlarge", "g5.12xlarge") for zone in "ab"]
    sim.machines.late_failures = dict.fromkeys(places, "Client.InternalError: Client error on launch")
    job = sim.job()
    assert sim.settle() == []
    assert (job.conclusion, markets(sim)) == ("success", ["spot", "on-demand"])


@pytest.mark.parametrize("event", ["merge_group", "release"])
def test_a_run_that_cannot_be_run_again_gets_no_spot(sim, event):
    sim.job(event=event)
    assert sim.settle() == []
    assert markets(sim) == ["on-demand"]


@pytest.mark.parametrize(("rank", "seed"), [(0, 0), (0, 2), (0, 3), (1, 0)])
def test_an_interrupted_job_is_run_again_on_on_demand_and_its_check_says_why(rank, seed):
    sim = Simulation(config(spot=True), seed=seed)
    job = interrupted(sim, asking("efa", 2), rank)
    assert sim.settle() == []
    (again,) = job.run.jobs
    assert (again.conclusion, markets(sim)) == ("success", ["spot"] * 2 + ["on-demand"] * 2)
    assert again.queued_at - job.machines[rank].ended < 8 * MINUTE
    (check,) = job.run.checks
    assert (check["name"], check["conclusion"]) == ("Spot interruption: pr-gpu", "neutral")
    assert f"EC2 took back the spot instance {job.machines[rank].id}, spot p4d.24xlarge in a" in job.interruption


def test_a_job_is_run_again_only_once(sim):
    job = interrupted(sim)
    sim.run_for(HOUR, until=lambda: job.run.attempt == 2)
    (again,) = job.run.jobs
    until_running(sim, again)
    again.machines[0].lose()
    assert sim.settle() == []
    assert (job.run.attempt, again.conclusion) == (2, "cancelled")


def test_the_runs_other_jobs_finish_first_and_one_attempt_covers_two_interruptions(sim):
    run = sim.github.start_run(REPO)
    first, second, healthy = (sim.github.queue(run, asking(leg=leg), 25 * MINUTE) for leg in "abc")
    sim.run_for(10 * MINUTE)
    for job in (first, second):
        sim.machines.interrupt(job.machines[0])
    assert sim.settle() == []
    assert (run.attempt, [job.conclusion for job in run.jobs]) == (2, ["success"] * 3)
    assert healthy in run.jobs


def test_an_interruption_during_boot_needs_no_second_attempt(sim):
    job = sim.job()
    sim.run_for(MINUTE)
    sim.machines.interrupt(sim.machines.all[0])
    assert sim.settle() == []
    assert (job.conclusion, job.run.checks, markets(sim)) == ("success", [], ["spot", "on-demand"])


def test_an_interruption_that_ec2_lists_after_the_job_has_failed_is_not_missed(sim):
    job = sim.job(seconds=20 * MINUTE)
    until_running(sim, job)
    listing, before = sim.machines.nodes, sim.machines.nodes()
    sim.machines.nodes = lambda: before
    sim.machines.interrupt(job.machines[0])
    sim.github.finish(job, "failure")
    sim.run_for(3 * MINUTE)
    sim.machines.nodes = listing
    assert sim.settle() == []
    assert [each.conclusion for each in job.run.every_job] == ["failure", "success"]


def test_a_job_that_fails_by_itself_is_not_run_again(sim):
    job = sim.job()
    until_running(sim, job)
    sim.github.finish(job, "failure")
    assert sim.settle() == []
    assert (job.run.attempt, job.run.checks) == (1, [])


def test_a_run_that_a_person_has_cancelled_stays_cancelled(sim):
    job = interrupted(sim, asking("efa", 2), rank=1)
    sim.github.give_up(job.run)
    assert sim.settle() == []
    assert job.run.attempt == 1


def test_a_forks_approval_covers_the_rerun_and_not_its_next_commit(sim):
    job = interrupted(sim, head="fork", approvals=[APPROVED], branch="fix")
    sim.run_for(HOUR, until=lambda: job.run.attempt == 2 and job.run.jobs[0].status == "in_progress")
    assert markets(sim) == ["spot", "on-demand"]
    pushed = sim.job(head="fork", branch="fix")
    sim.run_for(20 * MINUTE)
    assert (pushed.groups, "no maintainer has approved" in pushed.explanation) == ([], True)


def test_a_forks_approval_covers_a_rerun_that_has_no_jobs_at_first(sim):
    """An attempt that waits for its concurrency group lists none."""
    job, queue = interrupted(sim, head="fork", approvals=[APPROVED]), sim.github.queue

    def queue_later(run, *args, **facts):
        sim.github._publish(run)
        sim.world.after(5 * MINUTE, partial(queue, run, *args, **facts))

    sim.github.queue = queue_later
    sim.run_for(HOUR)
    assert sim.settle() == []
    assert [(each.attempt, each.conclusion) for each in job.run.jobs] == [(2, "success")]


def test_an_old_commit_is_not_run_again_once_its_branch_has_moved_on(sim):
    job = interrupted(sim, branch="fix")
    sim.github.finish(job, "failure")
    pushed = sim.job(branch="fix")
    assert sim.settle() == []
    assert (job.run.attempt, pushed.conclusion) == (1, "success")


@pytest.mark.parametrize("required", [True, False])
def test_a_leg_that_the_interruption_failed_is_run_again_once_the_commits_later_runs_have_ended(sim, required):
    job = interrupted(sim)
    job.required = required
    newer = sim.github.add_unrelated_label(job.run)
    assert sim.settle() == []
    (again,) = job.run.jobs
    assert (job.conclusion, again.conclusion, markets(sim)) == ("failure", "success", ["spot", "on-demand"])
    assert (newer.attempt, again.queued_at > newer.jobs[0].ended_at) == (1, True)


def test_a_label_that_starts_another_leg_does_not_cost_the_interrupted_one_its_second_try(sim):
    job = interrupted(sim)
    newer = sim.github.add_unrelated_label(job.run)
    sim.run_for(HOUR, until=lambda: newer.jobs)
    sim.github.queue(newer, asking(leg="labelled"))
    assert sim.settle() == []
    assert [each.conclusion for each in job.run.every_job] == ["failure", "success"]


def test_a_leg_that_was_cancelled_is_left_to_the_later_run_which_gets_no_spot_for_it():
    sim = Simulation(config(spot=True), seed=1)
    job = interrupted(sim)
    newer = sim.github.add_unrelated_label(job.run)
    sim.github.add_unrelated_label(newer)
    assert sim.settle() == []
    assert (job.conclusion, newer.jobs[0].conclusion, markets(sim)) == ("cancelled", "success", ["spot", "on-demand"])
    assert {run.attempt for run in sim.github.runs.values()} == {1}


def test_for_a_fork_the_newest_run_is_run_again_since_no_older_gate_can_wake_it(sim):
    job = interrupted(sim, head="fork", approvals=[APPROVED])
    newer = sim.github.add_unrelated_label(job.run)
    assert sim.settle() == []
    assert (job.conclusion, job.run.attempt, newer.attempt) == ("failure", 1, 2)
    assert ({each.conclusion for each in newer.jobs}, markets(sim)) == ({"success"}, ["spot", "on-demand"])


def test_a_newer_run_of_the_commit_that_fails_its_own_tests_is_not_run_again():
    sim = Simulation(config(spot=True), seed=1)
    job = interrupted(sim)
    newer = sim.github.add_unrelated_label(job.run)
    sim.run_for(HOUR, until=lambda: newer.jobs and newer.jobs[0].status == "in_progress")
    sim.github.finish(newer.jobs[0], "failure")
    assert sim.settle() == []
    assert (job.run.attempt, newer.attempt) == (1, 1)


def test_two_interruptions_pause_spot_for_half_an_hour_in_that_pool_alone(sim):
    def market_of(job):
        sim.run_for(10)
        return job.groups[0][0].launch.market

    interrupted(sim)
    sim.run_for(2 * MINUTE)
    assert market_of(sim.job()) == "spot"
    interrupted(sim)
    sim.run_for(28 * MINUTE)
    sim._clients = None  # The pause outlives the function's memory.
    assert (market_of(sim.job()), market_of(sim.job(asking("efa")))) == ("on-demand", "spot")
    sim.run_for(4 * MINUTE)
    assert market_of(sim.job()) == "spot"


def test_the_budget_reserves_on_demand_and_charges_each_hour_at_its_spot_price():
    sim = Simulation(config(spot=True, budget=100))  # The worst case is 3.5 hours at $22.
    first = sim.job(asking("efa", minutes=180), seconds=150 * MINUTE)
    sim.run_for(10)
    second = sim.job(asking("efa", minutes=180))
    sim.run_for(MINUTE)
    assert (len(first.groups), second.groups) == (1, [])
    sim.run_for(3 * HOUR, until=lambda: sim.charged("2027-01"))
    assert sim.charged("2027-01") == pytest.approx(sim.cost_by_month()["2027-01"], rel=0.01)
    assert len(set(next(iter(sim.ledger.rows.values())).spot_usd)) == 3


def test_a_machine_that_ec2_takes_back_in_its_first_hour_is_free_and_the_rest_of_its_group_is_not(sim):
    job = interrupted(sim, asking("efa", 2), rank=1)
    sim.run_for(HOUR, until=lambda: sim.charged("2027-01"))
    leader = job.machines[0]
    paid = (leader.ended - leader.started) / HOUR * spot_price("p4d.24xlarge", leader.started)
    assert sim.charged("2027-01") == pytest.approx(paid, rel=0.05)


def test_an_hour_whose_spot_price_cannot_be_read_is_charged_as_on_demand(sim):
    sim.world.down["prices"] = sim.world.now + HOUR
    job = sim.job()
    assert sim.settle() == []
    (machine,) = job.machines
    assert sim.charged("2027-01") == pytest.approx((machine.ended - machine.started) / HOUR * 4.6, rel=0.02)


def test_a_node_is_told_its_market_its_price_and_its_times(sim):
    job = sim.job(asking(leg="unit"))
    assert sim.settle() == []
    (machine,) = job.machines
    told = machine.config
    assert (told["leg"], told["market"], told["trust"]) == ("unit", "spot", "branch")
    assert told["hourly_usd"] == spot_price("g6.12xlarge", machine.started)
    assert (told["queued_at"], told["launched_at"]) == pytest.approx((job.queued_at, machine.started), abs=2)


@pytest.mark.slow
def test_a_crash_at_any_call_after_an_interruption_still_gives_one_rerun():
    def story(crash_after):
        sim = Simulation(config(spot=True), seed=2)
        job = interrupted(sim)
        before = sim.world.calls
        sim.world.crash_at = crash_after and before + crash_after
        sim.run_for(HOUR, until=lambda: job.run.attempt == 2)
        calls = sim.world.calls - before
        sim.run_for(HOUR, until=lambda: job.run.jobs[0].conclusion == "success")
        assert (sim.world.violations, job.run.attempt, job.run.jobs[0].conclusion) == ([], 2, "success"), crash_after
        return calls

    for call in range(1, story(None) + 1):
        story(call)
