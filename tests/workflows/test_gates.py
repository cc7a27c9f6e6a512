"""The gate that GitHub counts is green just when every required leg that is due has passed on that commit."""

import json
import random
from functools import cache

import pytest

from slipway.ci.plan import earlier, gate
from slipway.ci.plan.runs import Run as ListedRun
from tests.workflows.dry_run import Deployed, pulls
from tests.workflows.gate_model import World
from tests.workflows.hub import Hub
from tests.workflows.specs import FULL, stack_of

GPU = {"image": "a/b:1", "pool": "gpu", "run": "pytest"}
CPU = {"python": "3.12", "run": "pytest"}
LEGS = {
    "unit": {},
    "src": {"paths": "src/**", "after": "unit"},
    "slow": {"label": "slow"},
    "late": {"label": "late", "after": "src"},
    "soak": {"label": "soak", "required": False},
}
REPO = {"visibility": "public", "teams": {"infra": "admin"}, "protect": ["dev", "release/**"]}


@cache
def deployed(pipeline="pr-gpu", owner="grants"):
    tests = {name: (GPU if pipeline == "pr-gpu" else CPU) | keys for name, keys in LEGS.items()}
    return Deployed(stack_of(REPO | {"tests": tests, "skip_drafts": True}), owner=owner)


def changes(base):
    return ("README.md",) if base == "dev" else ("src/lib.py",)


def world(pipeline="pr-gpu", owner="grants", failing=(), **details):
    made = World(deployed(pipeline, owner), pipeline, changes, **details)
    made.failing |= set(failing)
    return made


def is_due(name, details):
    """What the manual says, written out again."""
    keys, labels = LEGS[name], [label["name"] for label in details["labels"]]
    return keys.get("label") in (None, *labels) and not ("paths" in keys and details["base"]["ref"] == "dev")


def results(made, details):
    """The results of each required leg that is due in this pull request, in their order."""
    where = details["number"], details["head"]["sha"], details["base"]["ref"]
    return {
        name: [each.result for each in made.endings if (each.leg, each.pull, each.head, each.base) == (name, *where)]
        for name, keys in LEGS.items()
        if keys.get("required", True) and is_due(name, details)
    }


def act(made, dice, commits):
    """Do one thing that people do, whatever is running."""
    number = dice.choice(list(made.hub.pulls))
    ended = [each for each in made.hub.runs.values() if each.status == "completed"]
    what = dice.choice(["label"] * 5 + ["edit", "retarget", "push", "second", "rerun", "rerun", "cancel", "flip"])
    if what == "label":
        made.label(dice.choice(["slow", "late", "soak", "bug"]), number)
    elif what in ("edit", "retarget"):
        made.edit(number, dice.choice(["main", "dev"]) if what == "retarget" else None)
    elif what == "push":
        made.push(next(commits))
    elif what == "second" and 8 not in made.hub.pulls:
        made.open(8, "dev", made.hub.pulls[7]["head"]["sha"])
    elif what == "rerun" and ended:
        listed = dice.choice(ended)
        made.rerun(listed.run, everything=listed.conclusion == "success" or dice.random() < 0.4)
    elif what == "cancel" and made.active:
        made.cancel(dice.choice(made.active))
        return True
    elif what == "flip":
        made.failing ^= {dice.choice(list(LEGS))}
    return False


def play(seed, made, *, can_rerun):
    dice, commits, was_cancelled = random.Random(seed), (f"c{n}" for n in range(2, 99)), False
    made.failing |= {name for name in LEGS if dice.random() < 0.15}
    made.open()
    for _ in range(dice.randint(2, 7)):
        was_cancelled |= act(made, dice, commits)
        for _ in range(dice.choice([0, 0, 1, 3, 8, 40])):
            if made.active:
                made.move(dice.choice(made.movable))
    made.settle(dice.choice)

    def have_passed(which):
        return all(which(found) for details in made.hub.pulls.values() for found in results(made, details).values())

    assert not made.is_green() or have_passed(lambda found: "success" in found), "green, though a leg has not passed"
    # Someone who cancels a run asks for no verdict, and a fork's token can re-run nothing.
    if (
        not made.is_green()
        and (was_cancelled or not can_rerun)
        and have_passed(lambda found: found[-1:] == ["success"])
    ):
        before = len(made.endings)
        made.rerun(made.newest().run, from_the_plan=True)
        assert made.settle().is_green() or len(made.endings) > before
        return
    assert made.is_green() or not have_passed(lambda found: found[-1:] == ["success"]), "red, though all have passed"
    if not was_cancelled and can_rerun and not any(each.result == "failure" for each in made.endings):
        assert made.is_green(), "a leg that is due never ran"
    repeats = [(e.leg, e.pull, e.head, e.base) for e in made.endings]
    if can_rerun and all(each.run.rerun_by != "ann" for each in made.attempts) and not was_cancelled:
        assert len(repeats) == len(set(repeats)), "a leg ran again, and nobody asked for that"


WORLDS = {
    "gpu": lambda: world(),
    "cpu": lambda: world("pr-cpu"),
    "stack": lambda: world(owner="tests"),
    "fork": lambda: world(repo="eve/lib"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", WORLDS)
@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 300), marks=pytest.mark.exhaustive)], ids=len)
def test_in_any_order_of_events_the_gate_is_green_just_when_all_that_is_due_has_passed(kind, seeds):
    for seed in seeds:
        try:
            play(f"{kind}{seed}", WORLDS[kind](), can_rerun=kind != "fork")
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("owner", "name", "planted", "caught"),
    [
        (ListedRun, "is_for", lambda run, pull: run.pull == pull.number, "green, though"),
        (gate, "_of_another_pull", lambda *_: None, "green, though"),
        (gate, "wake", lambda *_, **__: None, "red, though|never ran"),
        (earlier, "runs_on", lambda commit: [], "ran again"),
    ],
    ids=["another base counts", "another pull request does not", "no waking", "no memory"],
)
def test_the_generated_orders_catch_a_planted_bug(monkeypatch, owner, name, planted, caught):
    monkeypatch.setattr(owner, name, planted)
    with pytest.raises(AssertionError, match=caught):
        [play(f"gpu{seed}", world(), can_rerun=True) for seed in range(300)]


def test_a_label_starts_only_its_own_leg_and_an_edit_none():
    made = world()
    made.open()
    for change in (lambda: made.label("slow"), lambda: made.label("bug"), made.edit):
        made.settle()
        change()
    assert (made.settle().ran, made.is_green()) == (["unit", "src", "slow"], True)
    assert "- `unit` passed in [another run](https://github.com/55/1)." in made.newest().run.jobs["pr-gpu gate"].summary


def test_a_failure_stands_through_a_rerun_from_before_its_label_and_another_label():
    made = world(failing=["slow"])
    first = made.open()
    made.settle().label("slow")
    made.settle().rerun(first)
    made.settle().label("bug")
    assert (made.settle().ran.count("slow"), made.is_green()) == (1, False)
    assert made.message() == "`slow` failed: https://github.com/56/1 . To try it again, re-run this run's failed jobs."


def test_taking_off_the_label_of_a_failed_leg_turns_the_gate_green():
    made = world(failing=["slow"])
    made.open(labels=["slow"])
    made.settle().label("slow")
    assert (made.settle().is_green(), sorted(made.ran)) == (True, ["slow", "src", "unit"])


@pytest.mark.parametrize("edited", [7, 8])
def test_a_branch_with_two_pull_requests_is_green_only_if_both_are(edited):
    made = world(failing=["src"])
    made.open(7, "main")
    made.settle().open(8, "dev")
    made.settle().edit(edited)
    assert not made.settle().is_green()
    assert ("This commit is also the head of #7, where `src` failed" in made.message()) == (edited == 8)
    made.close(7)
    made.edit(8)
    assert made.settle().is_green(8)


def test_a_label_that_a_workflow_adds_counts_at_the_next_event():
    made = world(failing=["slow"])
    made.open()
    made.settle().label("slow", by_a_workflow=True)
    made.edit()
    assert (made.settle().ran, made.is_green()) == (["unit", "src", "slow"], False)


def test_a_label_that_a_workflow_adds_during_a_run_keeps_its_gate_red():
    made = world()
    made.open()
    while not made.endings:
        made.move(made.movable[0])
    made.label("slow", by_a_workflow=True)
    assert made.settle().message() == "These are due, and did not run: `slow`. Re-run the job Plan."


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0), (0, 2, 1)], ids=str)
@pytest.mark.parametrize("details", [{"author": "dependabot[bot]"}, {"repo": "eve/lib"}], ids=["dependabot", "fork"])
def test_events_that_arrive_together_end_green_whichever_run_starts_first(order, details):
    made = world(**details)
    made.open()
    made.label("slow")
    made.label("bug")
    first, *others = (made.attempts[index] for index in order)
    for attempt in (first, first, *others):
        made.move(attempt)
    assert (made.settle().is_green(), set(made.ran)) == (True, {"unit", "src", "slow"})


@pytest.mark.parametrize("again", [0, 1], ids=["the run that failed", "the newest run"])
def test_a_pass_counts_once_whichever_run_is_run_again(again):
    made = world(failing=["src"])
    runs = [made.open(), made.settle().label("slow")]
    assert not made.settle().is_green()
    made.failing.clear()
    made.rerun(runs[again])
    assert (made.settle().ran, made.is_green()) == (["unit", "src", "slow", "src"], True)


def test_a_rerun_of_an_optional_leg_that_cancels_the_newest_run_wakes_it():
    made = world(failing=["soak"])
    first = made.open(labels=["soak"])
    made.settle().edit()
    made.edit()
    made.rerun(first)
    *_, running, newest, again = made.attempts
    for attempt in (running, running, newest, again):
        made.move(attempt)
    assert made.newest().conclusion == "cancelled"
    while running.state != "ended":
        made.move(running)
    assert made.settle().is_green()


def test_a_forks_older_run_says_which_run_to_run_again():
    made = world(failing=["src"], repo="eve/lib")
    first, newest = made.open(), made.settle().label("slow")
    made.settle().failing.clear()
    made.rerun(first)
    assert not made.settle().is_green()
    assert f"which repeats nothing that has passed: https://github.com/{newest.id}" in first.jobs["pr-gpu gate"].log
    made.rerun(newest, from_the_plan=True)
    assert (made.settle().ran, made.is_green()) == (["unit", "src", "slow", "src"], True)


def test_re_running_all_jobs_and_reopening_both_test_again():
    made = world()
    run = made.open(base="dev")
    made.settle().rerun(run, everything=True)
    made.settle().failing.add("unit")
    made.close()
    made.reopen()
    assert (made.settle().ran, made.is_green()) == (["unit"] * 3, False)


@pytest.mark.parametrize("merged", [False, True])
def test_a_closed_pull_request_starts_nothing(merged):
    made = world()
    made.open()
    made.settle().close(merged=merged)
    made.label("slow")
    assert (made.settle().ran, made.is_green()) == (["unit", "src"], merged)


def test_a_push_stops_the_earlier_heads_legs():
    made = world()
    made.open()
    while not made.endings:
        made.move(made.movable[0])
    made.push("c2")
    made.settle(lambda movable: movable[-1])
    assert [(each.leg, each.head) for each in made.endings] == [("unit", "c1"), ("unit", "c2"), ("src", "c2")]


def test_a_drafts_gate_is_not_the_one_that_counts():
    made = world()
    made.open(draft=True)
    assert (made.settle().ran, made.is_green(), made.newest().conclusion) == ([], False, "success")
    made.mark_ready()
    assert (made.settle().ran, made.is_green()) == (["unit", "src"], True)


def test_a_leg_whose_definition_the_base_has_changed_runs_again():
    repo = Deployed(stack_of(REPO | {"tests": {"a": GPU, "b": GPU}}), owner="grants")
    (made := World(repo, "pr-gpu")).open()
    made.settle()
    repo.file = json.dumps({"tests": {"a": GPU, "b": GPU | {"run": "pytest -x"}}})
    made.edit()
    assert made.settle().ran == ["a", "b", "b"]


def test_coverage_takes_the_earlier_runs_data_and_a_leg_whose_data_has_expired_runs_again():
    made = world("pr-cpu")
    first = made.open()
    del made.settle().hub.runs[first.id].artifacts["results-src"]
    made.edit()
    made.settle().label("slow")
    assert (made.settle().ran[:2], sorted(made.ran[2:]), made.is_green()) == (["unit", "src"], ["slow", "src"], True)
    assert ("GET", f"/actions/runs/{first.id}/artifacts/results-unit") in made.hub.requests


@pytest.mark.parametrize("owner", ["grants", "tests"])
def test_a_new_base_that_the_images_differ_from_has_them_built(owner):
    tests = {"own": {"image": "app", "run": "pytest"}}
    repo = Deployed(stack_of(REPO | {"images": {"matrix": "m.yaml"}, "tests": tests}), owner=owner)
    made = World(repo, "pr-docker", lambda base: ("docker/Dockerfile",) if base == "main" else ("lib.py",))
    made.failing.add("app")
    made.open(base="dev")
    assert made.settle().is_green()
    made.edit(base="main")
    assert made.settle().message().startswith("`app` failed")


def test_a_labels_leg_has_its_image_staged_again_and_no_other():
    tests = {"own": {"image": "app", "run": "pytest", "label": "own", "when": "pr-docker"}}
    repo, hub = Deployed(stack_of(REPO | {"images": {"matrix": "m.yaml"}, "tests": tests})), Hub()
    first, second = (repo.walk(pulls(labels=labels), hub=hub) for labels in ([], ["own"]))
    assert (len(first.built), first.legs, second.built, second.legs, second.failures) == (4, [], ["app"], ["own"], {})


@pytest.mark.parametrize(("queues", "legs"), [(["main"], []), ([], ["a"])], ids=["with a queue", "without"])
def test_github_is_asked_whether_a_branch_has_a_queue(queues, legs):
    repo = Deployed(stack_of(REPO | {"merge_queue": True, "tests": {"a": GPU | {"when": "merge-queue"}}}))
    walked = repo.walk(pulls(base="main"), hub=Hub(queues))
    assert (walked.legs, walked.failures) == (legs, {})


@pytest.mark.parametrize(
    ("result", "verdict"), [("skipped", "success"), ("cancelled", "failure"), ("failure", "failure")]
)
@pytest.mark.parametrize("occasion", ["fork", "queue"])
def test_one_of_the_repos_jobs_that_skips_itself_is_not_due(result, verdict, occasion):
    repo = Deployed(stack_of(REPO | {"jobs": {"docs": {"uses": ".github/workflows/docs.yaml"}}}))
    walked = repo.walk(occasion, ending=lambda job: result if job.file == "docs.yaml" else "success")
    assert walked.checks["pr-cpu gate"] == verdict


@pytest.mark.parametrize(("first", "runs_again"), [("skipped", True), ("failure", True), ("success", False)])
def test_one_of_the_repos_jobs_runs_again_on_an_edit_unless_it_has_passed(first, runs_again):
    repo, hub = Deployed(stack_of(REPO | {"jobs": {"docs": {"uses": ".github/workflows/docs.yaml"}}})), Hub()
    repo.walk("pr", hub=hub, ending=lambda job: first if job.file == "docs.yaml" else "success")
    edited = repo.walk(
        pulls("edited"), hub=hub, ending=lambda job: "cancelled" if job.file == "docs.yaml" else "success"
    )
    assert edited.checks["pr-cpu gate"] == ("failure" if runs_again else "success")


def test_a_merge_with_the_old_base_is_not_tested_for_the_new_one():
    repo = Deployed(stack_of(REPO | {"tests": {"a": GPU}}), owner="grants")
    (made := World(repo, "pr-gpu")).open(base="dev")
    repo.old_merges.add("main")
    made.settle().edit(base="main")
    assert made.settle().ran == ["a"]
    assert made.message().endswith("old base. Push a commit, to test it on main.")


def test_a_forks_commit_that_a_maintainer_pushes_here_is_green_once_the_forks_pull_request_is_closed():
    made = world()
    made.open(7, repo="eve/lib")
    made.cancel(made.attempts[0])
    ours = made.open(8)
    assert made.settle().message(8).endswith("Get #7 green, or close it and re-run this job.")
    made.close(7)
    made.rerun(ours)
    assert made.settle().is_green(8)
    made.edit(7)
    assert made.settle().is_green(8)


def test_a_list_of_runs_that_lacks_this_one_is_not_believed(monkeypatch):
    made = world()
    monkeypatch.setattr(made.hub, "_run", lambda listed: Hub._run(made.hub, listed) | {"event": "push"})
    made.open()
    assert made.settle().message().endswith("list of this commit's runs is not up to date. Re-run this job.")


def test_a_push_costs_few_of_the_hours_requests():
    hub = Hub()
    Deployed(stack_of(FULL), owner="grants").walk("pr-without-docker", hub=hub)
    assert len(hub.requests) <= 14


def test_a_leg_that_needs_hides_is_still_seen_to_have_failed():
    """`needs` has said success for a matrix in which a job died in "Set up job"."""
    made = world()
    run = made.open(base="dev")
    while not made.endings:
        made.move(made.movable[0])
    next(job for job in made.hub.runs[run.id].jobs.values() if job["name"].endswith("/ unit"))["conclusion"] = "failure"
    assert made.settle().message().startswith("`unit` failed")


def test_a_gate_does_not_read_again_the_runs_that_ran_nothing():
    made = world()
    made.open()
    for _ in range(5):
        made.settle().hub.requests.clear()
        made.edit()
    assert sum(path.endswith("/jobs") for _, path in made.settle().hub.requests) == 5 + 2
